"""The next day's file: what a table remembers, columns that widen, and several sheets."""

import io
import json
from datetime import date
from inspect import signature

import pytest
from django.db import connections

from apps.analytics.management.commands.analytics import Command as AnalyticsCommand
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import NotAllowed, Refusal
from apps.tables import importing, labels, proposals, trash
from apps.tables.catalog import Label
from apps.tables.management.commands._importing import ImportCommand
from apps.tables.names import ColumnName, TableName
from apps.tables.reading import ReadOptions
from apps.tables.tools import importing as tools
from apps.tables.undo import undo
from apps.tables.views.import_forms import TableForm
from tests.tables.undo.dumps import dump
from tests.tables.workbooks import workbook

FIRST = "Nr,Tag,Zip,Note\n1,05/02/2026,80331,x\n"
HOW = ReadOptions(date_order="dmy", rename={"Tag": "day"}, skip=("Note",), types={"Nr": "text"})


def day_of(run, table, number, column="day"):
    return run(f"SELECT {column} FROM {table} WHERE nr = '{number}'")[0][0]


def test_a_table_remembers_through_renames_the_trash_and_replacing(load, run, as_agent):
    load(FIRST, key=("Nr",), reading=HOW, by=AGENT)
    run("ALTER TABLE crm.leads RENAME TO people; ALTER TABLE crm.people RENAME day TO seen")
    people = TableName("crm", "people")
    trash.drop_table(people, by=AGENT)
    trash.restore_table(people, by=AGENT)

    done = load(FIRST + "2,01/03/2026,80331,y\n", "crm.people", by=AGENT)
    assert (done.added, done.changed) == (1, 0)
    assert day_of(run, people, 2, "seen") == date(2026, 3, 1)

    load(FIRST, "crm.people", replace=True, by=AGENT)
    done = load(FIRST + "3,02/04/2026,80331,z\n", "crm.people", by=AGENT)
    assert [column.name for column in done.columns] == ["nr", "seen", "zip"]
    assert day_of(run, people, 3, "seen") == date(2026, 4, 2)


def test_a_renamed_column_keeps_its_label_and_a_name_its_column(load, run):
    load("id,pin,n\n1,7,1\n", key=("id",))
    labels.raise_to(ColumnName.parse("crm.leads.pin"), Label.RESTRICTED, by=OPERATOR)

    load("id,pin,n\n1,8,1\n", replace=True, reading=ReadOptions(rename={"pin": "code"}))
    run("ALTER TABLE crm.leads RENAME n TO old_n; ALTER TABLE crm.leads ADD n int")
    load("id,pin,n\n1,9,2\n")

    assert labels.current(ColumnName.parse("crm.leads.code")) is Label.RESTRICTED
    assert run("SELECT code, old_n, n FROM crm.leads") == [(9, 1, 2)]


@pytest.mark.parametrize("way", [{}, {"replace": True}])
def test_an_opened_column_closes_once_when_a_personal_one_is_matched_to_it(load, way):
    amount, pay = ColumnName.parse("crm.leads.amount"), "id,salary\n2,71234\n"
    load("id,amount\n1,5\n", key=("id",))
    labels.set_to(amount, Label.PUBLIC, by=OPERATOR)

    load(pay, reading=ReadOptions(rename={"salary": "amount"}), by=AGENT, **way)
    assert labels.current(amount) is Label.CONFIDENTIAL

    labels.set_to(amount, Label.INTERNAL, by=OPERATOR)
    load(pay)
    assert labels.current(amount) is Label.INTERNAL


def test_an_account_above_the_table_does_not_become_a_column_name_for_the_agent(load):
    report = "IBAN,DE89370400440532013000,Giro\n\nday,text,amount\n2026-01-05,Rent,5\n"
    with pytest.raises(Refusal, match="header has personal data") as refusal:
        load(report, reading=ReadOptions(header_line=1, last_line=1), by=AGENT)
    assert "DE89" not in str(refusal.value)


def test_a_file_with_no_rows_does_not_delete_every_row(load, run):
    load("id,n\n1,2\n", key=("id",))
    with pytest.raises(Refusal, match="a header and no rows"):
        load("id,n\n", delete_missing=True)
    assert run("TABLE crm.leads") == [(1, 2)]


def test_the_agents_dry_run_names_the_rows_that_stay(load):
    load("id,n\n1,2\n7,2\n", key=("id",))
    tried = tools.import_file("a.csv", "crm.leads", "id,n\n1,3\n", dry_run=True)
    assert "Not in the file, and left as they are: 7." in " ".join(tried.notes)


def test_an_undone_import_is_forgotten_and_so_is_all_on_request(load, run):
    load(FIRST, key=("Nr",), reading=HOW)
    mistake = load(FIRST, key=("zip",), reading=ReadOptions(date_order="mdy"))
    undo(mistake.change, by=OPERATOR)
    with connections["default"].cursor() as cursor:  # It outlasts the grace period.
        cursor.execute("SELECT bulkhead.expire(now())")

    load("Nr,Tag,Zip\n2,01/03/2026,80331\n")

    assert run("SELECT day FROM crm.leads ORDER BY nr") == [
        (date(2026, 2, 5),),
        (date(2026, 3, 1),),
    ]
    with pytest.raises(Refusal, match="--date-order"):
        load(FIRST, forget=True)
    with pytest.raises(Refusal, match=r"updated by nr, but the file has no column nr"):
        load("zip\n10115\n")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (("100", "7"), ("100", "100.50"), ["100", "100.50", "7"]),
        (("Yes", "No"), ("Yes", "Pending"), ["Yes", "Pending", "No"]),
        (("25.02.2026", "01.03.2026"), ("25.02.2026", "tbd"), ["25.02.2026", "tbd", "01.03.2026"]),
        (('"1,234.50"', "0.5"), ('"1,234.50"', "ask"), ["1,234.50", "ask", "0.5"]),
    ],
)
def test_a_column_widens_in_the_same_change_and_only_real_changes_count(
    load, run, rows, old, new, expected
):
    load(f"id,v\n1,{old[0]}\n2,{old[0]}\n3,{old[1]}\n", key=("id",))
    before, text = rows("crm.leads"), f"id,v\n1,{new[0]}\n2,{new[1]}\n"
    with pytest.raises(Refusal, match="--widen"):
        load(text)

    done = load(text, widen=True)

    assert (done.added, done.changed, done.missing) == (0, 1, 1)
    assert [v for (v,) in run("SELECT v::text FROM crm.leads ORDER BY id")] == expected
    assert labels.current(ColumnName.parse("crm.leads.v")) is Label.INTERNAL
    undo(done.change, by=OPERATOR)
    assert rows("crm.leads") == before


def test_old_booleans_keep_their_words_when_the_next_file_has_none(load, run):
    load("id,paid\n1,Y\n2,N\n", key=("id",))
    load("id,paid\n3,Pending\n", widen=True)
    assert run("SELECT paid FROM crm.leads ORDER BY id") == [("Y",), ("N",), ("Pending",)]


def test_views_defaults_and_keys_survive_widening_and_its_undo(load, run, db):
    run("""
        CREATE TABLE crm.leads (id int PRIMARY KEY, n int CHECK (n > 0), paid bool DEFAULT false);
        INSERT INTO crm.leads VALUES (1, 1, true);
        CREATE VIEW crm.sums AS SELECT paid, sum(n) AS total FROM crm.leads GROUP BY 1;
        COMMENT ON VIEW crm.sums IS 'By state';
        CREATE MATERIALIZED VIEW crm.kept AS SELECT paid FROM crm.sums;
        CREATE INDEX ON crm.kept (paid)
    """)
    before = dump()

    done = load("id,n,paid\nA2,0.5,Pending\n3,1,No\n", widen=True)

    assert run("SELECT paid, total::text FROM crm.sums ORDER BY 1") == [
        ("No", "1"),
        ("Pending", "0.5"),
        ("Yes", "1"),
    ]
    assert run("TABLE crm.kept") == [("Yes",)]
    assert run("BEGIN; INSERT INTO crm.leads (id) VALUES (9) RETURNING paid") == [("No",)]
    run("ROLLBACK")
    undo(done.change, by=OPERATOR)
    dump().assert_is(before)


def test_a_column_that_must_keep_its_type_is_not_widened(load, run, rows):
    run("""
        CREATE TABLE crm.leads (id int PRIMARY KEY, paid bool, pay int);
        INSERT INTO crm.leads VALUES (1, true, 5);
        CREATE TABLE crm.calls (lead int REFERENCES crm.leads);
        CREATE VIEW crm.payers AS SELECT id FROM crm.leads WHERE paid
    """)
    labels.raise_to(ColumnName.parse("crm.leads.pay"), Label.CONFIDENTIAL, by=OPERATOR)

    with pytest.raises(Refusal, match=r"a view, check or the like .* stay boolean"):
        load("id,paid\n1,Pending\n", widen=True)
    with pytest.raises(Refusal, match=r"links these rows to crm\.calls"):
        load("id,paid\nA1,Yes\n", widen=True)
    with pytest.raises(NotAllowed, match="masked for you"):
        load("id,pay\n1,5.5\n", widen=True, by=AGENT)
    assert rows("crm.leads", "crm.payers") == [["(1,t,5)"], ["(1)"]]


def sheets(content, *chosen, by=OPERATOR, **options):
    file = io.BytesIO(content)
    orders = importing.options_for_sheets(file, "shop.xlsx", "crm", chosen, options)
    return importing.import_tables("shop.xlsx", orders, file=file, by=by)


def test_sheets_become_tables_in_one_change_or_none_does(run, rows):
    first = workbook(Orders="no,who\n1,1", Buyers="id,town\n1,Lund", Notes="text\nhi")
    done = sheets(first, "Orders", "buyers=customers", key=("orders.no", "customers.id"))
    assert [each.table for each in done] == ["crm.orders", "crm.customers"]
    run("ALTER TABLE crm.orders ADD FOREIGN KEY (who) REFERENCES crm.customers")
    before = rows("crm.orders", "crm.customers")

    with pytest.raises(Refusal, match=r"Sheet Orders: Line 2: .*foreign key"):
        sheets(workbook(Orders="no,who\n2,3", Customers="id,town\n2,Oslo"))
    assert rows("crm.orders", "crm.customers") == before

    with pytest.raises(Refusal, match=r"crm\.orders refers to rows that the file lacks"):
        sheets(workbook(Customers="id,town\n2,Oslo"), delete_missing=True)

    orders, customers = sheets(
        workbook(Orders="no,who\n2,2", Customers="id,town\n2,Oslo"), delete_missing=True
    )
    assert (orders.added, customers.deleted, orders.change) == (1, 1, customers.change)
    undo(orders.change, by=OPERATOR)
    assert rows("crm.orders", "crm.customers") == before


@pytest.mark.parametrize("by", [OPERATOR, AGENT])
def test_a_closed_column_does_not_close_its_neighbours_or_other_sheets(run, by):
    people = "id,email,paid\n1,ana@example.com,Yes\n2,bo@example.org,{}"
    sheets(workbook(People=people.format("No"), Towns="id,town\n1,Lund"), key=("id",), by=by)
    run("CREATE VIEW crm.paid AS SELECT email, paid FROM crm.people")
    book = workbook(People=people.format("Soon"), Towns="id,town\n1,Oslo\n2,Ulm", Cars="make\nVW")

    done = sheets(book, widen=True, by=by)

    closed = [c.name for each in done for c in each.columns if c.label is not Label.INTERNAL]
    assert closed == ["email"]


def test_the_agents_tool_proposes_several_sheets_that_lose_much(load, run, tmp_path, monkeypatch):
    wait = workflow._await_verdict
    monkeypatch.setattr(workflow, "_await_verdict", lambda n, _: workflow.check(n) or wait(n, 0))
    load("id,n\n" + "".join(f"{n},1\n" for n in range(100)), key=("id",))
    (file := tmp_path / "b.xlsx").write_bytes(workbook(Leads="Nr,n,x\n1,1.5,x", Towns="town\nUlm"))
    options = {"rename": {"leads.Nr": "id"}, "skip": ("leads.x",), "widen": True}

    held = tools.import_file(str(file), app="crm", delete_missing=True, **options)

    assert (held.change, held.table) == (None, "crm.leads, crm.towns")
    workflow.approve_request(held.request, by=OPERATOR, digest=Request.objects.get().digest)
    assert run("SELECT n::text, town FROM crm.leads, crm.towns") == [("1.5", "Ulm")]
    done = tools.import_file(str(file), app="crm", sheets=("Leads",))
    assert (done.tables[0]["changed"], done.tables[0]["added"]) == (0, 0)


@pytest.mark.parametrize(
    "edge", [tools.import_file, ImportCommand.import_file, AnalyticsCommand.import_file]
)
def test_every_reading_option_is_offered(edge):
    assert signature(edge).parameters.keys() >= ReadOptions.model_fields.keys()
    form = TableForm(None, importing.ImportOptions(table=TableName("crm", "leads")))
    assert form.fields.keys() >= ReadOptions.model_fields.keys() - {"types", "rename", "skip"}


def test_a_proposal_of_the_first_release_still_runs(load, run):
    packed = proposals.ProposedImport.of(
        io.BytesIO(b"id\n1\n"),
        "a.csv",
        [importing.ImportOptions(table=TableName("crm", "a"))],
        is_open=True,
    ).packed
    order = {"table": {"app": "crm", "name": "a"}, "key": ["id"], "reading": {"types": {}}}
    stored = {"kind": "import", "name": "a.csv", "order": order, "packed": packed, "is_open": True}

    proposals.ProposedImport.model_validate_json(json.dumps(stored)).run(OPERATOR)

    assert run("TABLE crm.a") == [(1,)]
