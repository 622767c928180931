"""What the grid reads: names in place of keys, searches, orders, pages and totals."""

import csv
import io

import pytest
from django.urls import reverse

from apps.core.actors import OPERATOR
from apps.core.errors import NotAllowed
from apps.tables import versions
from apps.tables.names import TableName
from apps.tables.rows import edits, grid, matches
from apps.tables.rows.selection import RowSelection
from tests.grid.conftest import DEALS, LIMITED, MEMBER, VIEWER, at, read, save, titles
from tests.tables.labelling import decide

pytestmark = pytest.mark.usefixtures("crm")


def names(by):
    return [row.names.get("firm_id") for row in read(by=by).rows]


@pytest.mark.parametrize("by", [OPERATOR, VIEWER, LIMITED], ids=lambda by: by.name)
def test_a_search_finds_what_the_grid_shows(by):
    for words, found in {
        "garcia": "Roof",
        "  GARCÍA \xa0 tiles\u200b ": "Roof",
        "garci\u0301a": "Roof",
        "etage": "étage",
        "won zebra": "Door",
        "€1,200.50": "Roof",
        "-€20": "Door",
        "2026-02": "étage Door",
        "yes": "Roof",
        "85": "",
        "quince": "",
    }.items():
        assert titles(f"q={words}", by) == found, words


def test_filters_join_with_and_and_or():
    for query, found in {
        "is:stage=Won&or:is:stage=Offer": "Roof Door Wall",
        "is:stage=Won&or:is:stage=Lead&above:amount=0": "Roof étage",
        "above:amount=0&is:stage=Won&or:is:stage=Lead": "Roof étage",
        "from:due=2026-02-01&to:due=2026-02-01": "étage",
        "contains:firm_id=garcia&or:empty:firm_id=yes": "Roof Wall",
        "lacks:firm_id=e": "Wall",
        "or:is:stage=Lead": "étage",
    }.items():
        assert titles(query) == found, query


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("sort=title", "Door étage Roof Wall"),
        ("sort=firm_id", "étage Roof Door Wall"),
        ("sort=-firm_id", "Door Roof étage Wall"),
        ("sort=-stage,amount", "Door Roof Wall étage"),
        ("group=stage&sort=-amount", "étage Wall Roof Door"),
    ],
)
def test_rows_come_as_a_person_would_order_them_on_every_page(order, expected):
    pages = [read(order, limit=1)]
    while pages[-1].after:
        pages.append(read(order, limit=1, after=pages[-1].after))
    assert " ".join(page.rows[0].texts["title"] for page in pages) == titles(order) == expected


def test_a_view_keeps_its_own_order(run):
    run("CREATE VIEW crm.best AS SELECT id, amount FROM crm.deals ORDER BY amount NULLS LAST")
    first = read(name=TableName("crm", "best"), limit=3)
    rest = read(name=TableName("crm", "best"), after=first.after)
    assert [row.texts["id"] for row in first.rows + rest.rows] == ["3", "2", "1", "4"]


def test_totals_are_of_all_matching_rows_and_skip_keys(run):
    run("INSERT INTO crm.deals (firm_id, amount) SELECT 9, 0.1 FROM generate_series(1, 300)")
    selection = RowSelection.parse("empty:amount=no&sort=-firm_id")
    totals = grid.total_rows(DEALS, selection, "firm_id", by=VIEWER)
    assert (totals.overall.count, totals.overall.sums) == (303, {"amount": "1290.5"})
    assert [(each.name, each.count, each.sums["amount"]) for each in totals.groups] == [
        ("Zebra", 301, "10.0"),
        ("García Tiles", 1, "1200.5"),
        ("acme", 1, "80"),
    ]


@pytest.mark.parametrize(("label", "sees"), [("confidential", MEMBER), ("restricted", OPERATOR)])
@pytest.mark.parametrize("with_masks", [False, True])
def test_a_name_that_becomes_masked_is_neither_shown_nor_found(label, sees, with_masks):
    if with_masks:
        decide("crm.deals.signed", "restricted")
    reader = MEMBER if label == "restricted" else VIEWER
    for _ in range(2):  # The second read has the first one's connection.
        assert names(reader)[0] == "García Tiles"

    decide("crm.firms.name", label)

    assert (names(reader), titles("q=garcia", reader)) == ([None] * 4, "")
    assert titles("sort=firm_id", reader) == "étage Door Roof Wall"
    picked = grid.list_link_choices(DEALS, "firm_id", by=reader)
    assert [each.name for each in picked] == [None] * 3
    assert names(sees) == names(sees) == ["García Tiles", "acme", "Zebra", None]


def test_a_rows_history_names_its_links_for_those_who_may_see_the_names(run, console):
    clients = {role: console(role) for role in ("member", "viewer")}

    def history(role, view):
        return clients[role].get(reverse(view, args=[DEALS], query={"key": at(1)})).text

    run("UPDATE crm.deals SET firm_id = 7 WHERE id = 1")
    decide("crm.firms.name", "confidential")
    for view in ("tables:row", "tables:row_history"):
        assert "<del>García Tiles (#85)</del>" in history("member", view)
        assert "<ins>acme (#7)</ins>" in history("member", view)
        assert "<del>85</del>" in history("viewer", view)


def test_a_name_that_was_just_copied_from_a_masked_column_is_not_shown(run):
    decide("crm.firms.motto", "restricted")
    assert names(MEMBER) == names(MEMBER)
    run("UPDATE crm.firms SET name = motto")
    assert names(MEMBER) == [None] * 4


def test_a_link_into_another_app_has_no_name_for_someone_limited(run):
    run("""
        CREATE SCHEMA hr; CREATE TABLE hr.teams (id int PRIMARY KEY, name text);
        INSERT INTO hr.teams VALUES (1, 'sapote');
        ALTER TABLE crm.deals ADD team int DEFAULT 1 REFERENCES hr.teams
    """)
    assert read(by=MEMBER).rows[0].names["team"] == "sapote"
    assert list(read(by=LIMITED).rows[0].names) == ["firm_id"]
    assert titles("q=sapote", LIMITED) == ""


def test_a_masked_column_cannot_be_sorted_or_grouped():
    decide("crm.deals.title", "confidential")
    with pytest.raises(NotAllowed, match="only placeholders"):
        read("group=title", by=VIEWER)


def test_the_picker_puts_the_exact_name_first(run):
    run("INSERT INTO crm.firms VALUES (1, 'A Zebra Crossing')")
    found = grid.list_link_choices(DEALS, "firm_id", " zébra", by=MEMBER)
    assert [(each.key, each.name) for each in found] == [("9", "Zebra"), ("1", "A Zebra Crossing")]


def test_the_version_follows_the_table_and_its_links_and_no_other(run):
    run("CREATE TABLE crm.other (n int)")
    seen = [versions.table_version(DEALS, by=VIEWER)]
    for script in (
        "UPDATE crm.deals SET amount = 1",
        "UPDATE crm.firms SET name = 'x'",
        "ALTER TABLE crm.deals ADD n int",
    ):
        run(script)
        seen.append(versions.table_version(DEALS, by=VIEWER))
    run("INSERT INTO crm.other VALUES (1)")
    assert len(set(seen)) == 4
    assert versions.table_version(DEALS, by=VIEWER) == seen[-1]


@pytest.mark.parametrize("by", [OPERATOR, VIEWER], ids=lambda by: by.name)
def test_a_repeated_search_scans_once_and_still_sees_every_change(run, monkeypatch, by):
    run("ANALYZE crm.deals")
    scans, places = [], matches._places
    monkeypatch.setattr(matches, "MIN_ROWS", 1)
    monkeypatch.setattr(matches, "_places", lambda *given: scans.append(1) or places(*given))
    assert [titles("q=garcia", by), titles("q=garcia&sort=due", by), len(scans)] == [
        "Roof",
        "Roof",
        1,
    ]
    for script, found in {
        "UPDATE crm.deals SET amount = 5": "Roof",
        "UPDATE crm.firms SET name = 'Garcia & Co' WHERE id = 9": "Roof Door",
        "VACUUM FULL crm.deals": "Roof Door",
        "DELETE FROM crm.deals WHERE id = 1": "Door",
    }.items():
        run(script)
        assert titles("q=garcia", by) == found, script


@pytest.mark.parametrize("by", [MEMBER, LIMITED], ids=lambda by: by.name)
def test_a_row_of_a_table_with_no_key_stays_in_its_place(run, by):
    run("CREATE TABLE crm.list (word text)")
    run("INSERT INTO crm.list SELECT chr(96 + n) FROM generate_series(1, 5) n")
    name = TableName("crm", "list")
    for place, word in ((1, "B"), (0, "A"), (1, "BB")):
        address = read(name=name, by=by).rows[place].address
        save({"address": address, "typed": {"word": word}}, name=name, by=by)
    first = read(name=name, limit=1, by=VIEWER)
    rows = first.rows + read(name=name, after=first.after, by=VIEWER).rows
    assert [row.texts["word"] for row in rows] == ["A", "BB", "c", "d", "e"]

    pasted = [{"address": rows[at].address, "typed": {"word": f"w{at}"}} for at in (3, 0, 2)]
    edits.undo_in_place(name, save(*pasted, name=name, by=by).change, by=by)
    assert [row.texts["word"] for row in read(name=name).rows] == ["A", "BB", "c", "d", "e"]


def test_an_export_as_shown_has_names_and_the_grids_columns(console):
    query = "shown&is:stage=Won&sort=firm_id&order=firm_id&hidden=id&hidden=due&hidden=signed"
    body = console("viewer").get(f"/tables/crm.deals/export/?{query}").getvalue()
    assert list(csv.reader(io.StringIO(body.decode("utf-8-sig")))) == [
        ["firm_id", "title", "stage", "amount"],
        ["García Tiles", "Roof", "Won", "1200.5"],
        ["Zebra", "Door", "Won", "-20"],
    ]
