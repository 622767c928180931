"""Tables and columns by clicking: each is real DDL, and one change that can be undone."""

from datetime import date
from decimal import Decimal

import pytest

from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.errors import InvalidInput, NotAllowed, Outdated, Refusal
from apps.tables import kinds, labels, queries, screening
from apps.tables.design import actions
from apps.tables.design.columns import ColumnDesign
from apps.tables.kinds import Kind
from apps.tables.names import ColumnName, TableName
from tests.grid.conftest import DEALS, FIRMS, LIMITED, MEMBER, read, save
from tests.tables.labelling import decide
from tests.tables.shop import confirmed, undo

pytestmark = pytest.mark.usefixtures("crm")
NOTES = TableName("crm", "notes")


def shape(name=DEALS):
    table = queries.describe_table(name, by=OPERATOR)
    return {c.name: (c.type, c.members, c.comment, table.reference(c.name)) for c in table.columns}


def change(column, name=DEALS, *, by=MEMBER, style="", confirm=agreed, **design):
    design = ColumnDesign(
        **{"name": column} | {k.removeprefix("new_"): v for k, v in design.items()}
    )
    return actions.change_column(name, column, design, style, by=by, confirm=confirm)


@pytest.fixture
def notes(run):
    """`notes(*texts)` makes a table with those in its column `said`."""

    def make(*texts):
        run("CREATE TABLE crm.notes (id serial PRIMARY KEY, said text)")
        save(*({"values": {"said": text}} for text in texts), name=NOTES)

    return make


@pytest.mark.parametrize("by", [OPERATOR, LIMITED], ids=lambda by: by.name)
def test_a_table_gets_a_column_of_every_kind(run, by):
    decide("crm.firms.motto", "restricted")
    name = actions.create_table("CRM", "Site visits", by=by).table
    facts = {"currency": "usd", "choices": ("B", "A"), "target": FIRMS, "formula": "money * 2"}
    wanted = [kind for kind in Kind if kind is not Kind.OTHER]
    made = [
        actions.add_column(
            name, ColumnDesign(name=kind.name, kind=kind, description="It's", **facts), by=by
        )
        for kind in wanted
    ]
    table = queries.describe_table(name, by=by)
    assert [ColumnDesign.of(table, column).kind for column in table.columns[2:]] == wanted
    assert kinds.currency_of(table.column("formula")) == "USD"
    added = save({"typed": {"money": "$1.5", "link": "acme", "choice": "a"}}, name=name, by=by)
    assert run("SELECT formula, link, choice FROM crm.site_visits") == [(3, 7, "A")]
    for done in reversed([*made, added]):
        undo(done.change)
    assert list(shape(name)) == ["id", "name"]


def test_a_pasted_table_has_types_and_a_key_and_is_one_change(run):
    pasted = "Full name\tSince\tFee\r\nAna\t01/02/2026\t1.200,50\r\nBo\t03/04/2026\t7,00\r\n"
    with pytest.raises(Refusal, match="01/02/2026"):
        actions.create_table("team", "Members", pasted, by=MEMBER)
    done = actions.create_table("team", "Members", pasted, "dmy", by=MEMBER)
    added = save({"typed": {"fee": "1"}}, name=done.table)
    assert run("TABLE team.members")[::2] == [
        ("Ana", date(2026, 2, 1), Decimal("1200.50"), 1),
        (None, None, 1, 3),
    ]
    undo(added.change)
    undo(done.change)
    assert run("SELECT to_regclass('team.members')") == [(None,)]


def test_retyping_previews_what_would_not_fit_and_can_be_undone(notes, run, rows):
    notes("1,200.50", " 7 ", "about ten", "about ten", None, "01569")
    before, asked = (rows("crm.notes"), shape(NOTES)), []
    done = change(
        "said",
        NOTES,
        kind=Kind.MONEY,
        currency="EUR",
        new_name="Fee",
        confirm=lambda q, _: asked.append(q),
    )
    assert asked[0].splitlines()[1:] == [
        "3 rows would be emptied, because their values do not fit:",
        "• “about ten” is not a number, such as 1234.5. (2 rows)",
        "• “01569” would lose its leading 0. (1 row)",
        "“1,200.50” becomes 1200.50.",
    ]
    assert run("SELECT fee FROM crm.notes ORDER BY id") == [
        (Decimal("1200.50"),),
        (7,),
        *[(None,)] * 4,
    ]
    assert run("SELECT FROM bulkhead.change WHERE summary ~ 'about ten'") == []
    undo(done.change)
    assert (rows("crm.notes"), shape(NOTES)) == before


def test_ambiguous_dates_are_asked_about(notes, run):
    notes("01/02/2026")
    with pytest.raises(InvalidInput, match="could be 2026-02-01 or 2026-01-02"):
        change("said", NOTES, kind=Kind.DATE)
    change("said", NOTES, kind=Kind.DATE, style="mdy")
    assert run("SELECT said FROM crm.notes") == [(date(2026, 1, 2),)]


def test_a_value_that_arrives_after_the_preview_stops_the_retyping(notes, run):
    notes("1")
    with pytest.raises(Outdated):
        change(
            "said",
            NOTES,
            kind=Kind.NUMBER,
            confirm=lambda *_: run("INSERT INTO crm.notes (said) VALUES ('2.5')"),
        )
    assert shape(NOTES)["said"][0] == "text"


@pytest.mark.parametrize("by", [OPERATOR, LIMITED], ids=lambda by: by.name)
def test_kinds_turn_into_text_as_they_were_shown_and_back(run, rows, by):
    decide("crm.firms.motto", "restricted")
    before = rows("crm.deals")
    columns = {
        "firm_id": {"kind": Kind.LINK, "target": FIRMS},
        "stage": {"kind": Kind.CHOICE},
        "signed": {"kind": Kind.YES_NO},
        "due": {"kind": Kind.DATE},
    }
    for column in columns:
        change(column, kind=Kind.TEXT, by=by)
    assert run("SELECT firm_id, stage, signed, due FROM crm.deals WHERE id = 1") == [
        ("García Tiles", "Won", "Yes", "2026-01-31")
    ]
    for column, design in columns.items():
        change(column, **design, by=by)
    assert rows("crm.deals") == before
    assert read(by=by).rows[0].names == {"firm_id": "García Tiles"}


def test_a_name_that_is_another_rows_key_is_not_linked_twice(notes, run):
    run("INSERT INTO crm.firms VALUES (1, '7')")
    notes("acme", "7", "85")
    change("said", NOTES, kind=Kind.LINK, target=FIRMS)
    assert run("SELECT said FROM crm.notes ORDER BY id") == [(7,), (1,), (85,)]


def test_choices_are_renamed_added_and_removed(run, rows):
    before = rows("crm.deals"), shape()
    first = change("stage", kind=Kind.CHOICE, choices=("New", "Offer", "Talks", "Won", "Lost"))
    assert shape()["stage"][1] == ["New", "Offer", "Talks", "Won", "Lost"]
    second = change("stage", kind=Kind.CHOICE, choices=("Won", "New"))
    assert run("SELECT stage FROM crm.deals ORDER BY id") == [("Won",), ("New",), ("Won",), (None,)]
    undo(second.change)
    undo(first.change)
    assert (rows("crm.deals"), shape()) == before


@pytest.mark.parametrize("by", [MEMBER, LIMITED], ids=lambda by: by.name)
def test_repeated_text_becomes_a_linked_table_that_is_as_closed(notes, run, rows, by):
    notes("Acme", "acme ", "Bolt", None, "Acme", " ")
    decide("crm.notes.said", "confidential")
    before = rows("crm.notes"), shape(NOTES)
    done = actions.split_column(NOTES, "said", "Makers", by=by, confirm=agreed)
    assert [row.names["said"] for row in read(name=NOTES).rows] == [
        "Acme",
        "Acme",
        "Bolt",
        None,
        "Acme",
        None,
    ]
    screening.screen()
    assert labels.current(ColumnName.parse("crm.makers.name")) == "confidential"
    undo(done.change)
    assert (rows("crm.notes"), shape(NOTES)) == before
    assert run("SELECT to_regclass('crm.makers')") == [(None,)]


def test_closed_values_reach_no_choice_no_preview_and_no_open_formula():
    decide("crm.firms.motto", "confidential")
    with pytest.raises(Refusal, match="everyone sees a column's choices"):
        change("motto", FIRMS, kind=Kind.CHOICE)
    actions.add_column(
        FIRMS, ColumnDesign(name="loud", kind=Kind.FORMULA, formula="UPPER(motto)"), by=MEMBER
    )
    screening.screen()
    assert labels.current(ColumnName(FIRMS, "loud")) != "internal"
    decide("crm.firms.motto", "restricted")
    with pytest.raises(NotAllowed, match="masked for you"):
        change("motto", FIRMS, kind=Kind.NUMBER)
    with pytest.raises(NotAllowed, match="only as placeholders"):
        actions.add_column(
            FIRMS, ColumnDesign(name="n", kind=Kind.FORMULA, formula="LEN(motto)"), by=MEMBER
        )


def test_a_link_that_becomes_text_is_as_closed_as_the_names_it_then_holds():
    decide("crm.firms.name", "confidential")
    with pytest.raises(Refusal, match="everyone sees a column's choices"):
        change("firm_id", kind=Kind.CHOICE)
    change("firm_id", kind=Kind.TEXT)
    assert labels.current(ColumnName(DEALS, "firm_id")) == "confidential"


def test_a_formula_follows_a_renamed_column_and_holds_it(run):
    actions.add_column(
        DEALS, ColumnDesign(name="Tax", kind=Kind.FORMULA, formula="Amount * 10%"), by=MEMBER
    )
    change("amount", kind=Kind.MONEY, currency="EUR", new_name="Net price")
    assert shape()["tax"][2] == "= {net_price} * 10%"
    with pytest.raises(Refusal, match="The formula of tax uses net_price"):
        actions.drop_column(DEALS, "net_price", by=MEMBER, confirm=agreed)
    change("tax", kind=Kind.FORMULA, formula="net_price * 20%")
    assert run("SELECT tax FROM crm.deals WHERE id = 1") == [(Decimal("240.10"),)]


def test_formulas_compute_what_a_spreadsheet_would(run):
    formulas = {
        "=amount + 1": ["1201.50", "1.00"],
        "amount / 0": [None, None],
        "ROUND(id / 3; 2)": ["0.33", "1.33"],
        '{Title} & " #" & id & " " & due': ["Roof #1 2026-01-31", "Wall #4 "],
        "due + 1": ["2026-02-01", None],
        'if(AND(stage = "Won", due < "2026-02-01"), "it\'s", "")': ["it's", None],
        'OR(signed, amount = "")': ["t", "t"],
        "MONTH(due) <> 1": ["f", "t"],
    }
    for number, formula in enumerate(formulas):
        actions.add_column(
            DEALS, ColumnDesign(name=f"f{number}", kind=Kind.FORMULA, formula=formula), by=MEMBER
        )
    roof, *_, wall = (list(row.texts.values())[-len(formulas) :] for row in read().rows)
    assert dict(zip(formulas, map(list, zip(roof, wall, strict=True)), strict=True)) == formulas


def test_a_formula_that_makes_no_sense_says_why():
    for formula, message in {
        "close date + 1": "There is no column close",
        "title + 1": "to join texts, use &",
        "amount *": "That is no formula",
        "TODAY()": "There is no TODAY",
        "amount); DROP TABLE crm.firms; --": "no column DROP",
        "amount.real": "cannot hold .",
        "amount ** 2": "That is no formula",
        "IF(signed, 1, title)": "Both results of IF",
        "(" * 300: "at most 200 parts",
        "": "That is no formula",
    }.items():
        with pytest.raises(InvalidInput, match=message):
            actions.add_column(
                DEALS, ColumnDesign(name="f", kind=Kind.FORMULA, formula=formula), by=MEMBER
            )


def test_a_page_from_before_a_colleagues_change_does_not_take_it_back(console):
    member, url = console("member"), "/tables/crm.deals/column/?name=title"
    form = {
        "name": "title",
        "kind": "text",
        "seen": member.get(url).context["form"].initial["seen"],
    }
    change("title", description="Theirs")
    assert "Someone has changed title" in member.post(url, form | {"name": "Job"}).text
    dropped = confirmed(member, "/tables/crm.deals/column/drop/?name=title", {}, follow=True)
    assert "Dropped title from crm.deals." in dropped.text
