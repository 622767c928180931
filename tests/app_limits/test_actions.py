"""The tables' actions and pages, for someone who may use only crm."""

import io
import re
from functools import partial

import pytest
from django.urls import reverse

from apps.console.models import Staff
from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.errors import NotAllowed
from apps.questions import summaries
from apps.tables import (
    diffs,
    exporting,
    history,
    importing,
    labels,
    proposals,
    queries,
    row_history,
    schema_files,
    trash,
    undo,
    uploads,
)
from apps.tables.catalog import Label
from apps.tables.design import actions as design
from apps.tables.design.columns import ColumnDesign
from apps.tables.names import ColumnName, TableName
from apps.tables.rows import actions as rows
from apps.tables.rows import grid
from apps.tables.rows.selection import RowSelection, format_address
from apps.tables.saved_views import actions as saved_views
from tests.app_limits.conftest import BOT, MARKER, MEMBER, VIEWER
from tests.masks.conftest import outcome
from tests.tables.shop import add_row, edit_row

LEADS, TREES = TableName("crm", "leads"), TableName("hr", "trees")
KIND, FIRST = ColumnName(TREES, "kind"), format_address({"id": "1"})


def tells_of_hr(shown):
    return re.findall(rf"{MARKER}|\bhr\.\w+|'hr'", str(shown))


@pytest.fixture
def past(apps):
    """Changes of hr alone, of both apps, and of crm alone by SQL that holds the marker."""
    scripts = (
        f"CREATE TABLE hr.old AS SELECT '{MARKER}' AS kind; DROP TABLE hr.old",
        f"UPDATE crm.leads SET stage = 'met' WHERE id = 1; UPDATE hr.trees SET kind = '{MARKER}s'",
        f"UPDATE crm.leads SET stage = 'gone' WHERE id = 3 AND stage <> '{MARKER}'",
    )
    return [queries.write_sql(script, by=OPERATOR).change for script in scripts]


def test_every_action_refuses_another_app(past, acting):
    options = importing.ImportOptions(table=TableName("hr", "new"))
    reads = [
        partial(queries.describe_table, TREES),
        partial(grid.read_rows, TREES, RowSelection()),
        partial(grid.read_rows, TableName("crm", "trees"), RowSelection()),
        partial(grid.read_row, TREES, FIRST),
        partial(grid.total_rows, TREES, RowSelection()),
        partial(grid.list_link_choices, TREES, "id"),
        partial(grid.name_links, TREES, "id", {"1"}),
        partial(row_history.show_row_history, TREES, ["1"]),
        partial(exporting.export_table, TREES),
        partial(exporting.export_table, TableName("crm", "trees")),
        partial(history.list_changes, TREES),
        partial(history.list_schema_changes, "hr"),
        *(partial(show, id) for show in (history.show_change, diffs.show_diff) for id in past[:2]),
    ]
    writes = [
        partial(queries.alter_table, TREES, "ADD n int"),
        partial(queries.rename_table, TREES, TableName("hr", "visits")),
        partial(importing.import_tables, "a.csv", [options], file=io.BytesIO(b"n\n1\n")),
        partial(schema_files.plan_schema, "hr", "SELECT"),
        partial(schema_files.apply_schema, schema_files.SchemaPlan("hr", "", [], []), "SELECT"),
        partial(labels.label_column, KIND, Label.RESTRICTED),
        partial(labels.reveal_column, KIND, confirm=agreed),
        partial(trash.drop_table, TREES),
        partial(trash.restore_table, TableName("hr", "old"), TableName("crm", "old")),
        partial(undo.undo, past[1]),
        partial(undo.rewind, "hr", past[0]),
    ]
    by_hand = [
        partial(add_row, TREES, {"kind": "oak"}),
        partial(edit_row, TREES, FIRST, {"kind": "oak"}, {"kind": "elm"}),
        partial(rows.set_column, TREES, RowSelection(), "kind", "oak", confirm=agreed),
        partial(rows.delete_rows, TREES, RowSelection(), confirm=agreed),
        partial(design.create_table, "hr", "new"),
        partial(design.add_column, TREES, ColumnDesign(name="n")),
        partial(
            design.add_column,
            LEADS,
            ColumnDesign(name="n", kind="link to another table", target=TREES),
        ),
        partial(design.change_column, TREES, "kind", ColumnDesign(name="n"), confirm=agreed),
        partial(design.split_column, TREES, "kind", "kinds", confirm=agreed),
        partial(design.drop_column, TREES, "kind", confirm=agreed),
        partial(saved_views.save_view, TREES, "Mine", "", saved_views.Layout()),
        partial(summaries.write_summary, TREES, summaries.Summary(), RowSelection()),
        partial(row_history.preview_revert, TREES, ["1"], 0),
        partial(row_history.revert_row, TREES, ["1"], 0, ""),
        partial(uploads.upload_file, "a.csv", options, chunks=[]),
        partial(undo.rewind, "crm", past[0]),
    ]
    for by, tried in ((VIEWER, reads), (MEMBER, reads + writes + by_hand), (BOT, reads + writes)):
        for call in tried:
            with pytest.raises(NotAllowed, match=f"^{by.name} may use only crm, and so") as refused:
                call(by=acting(by))
            assert MARKER not in str(refused.value)


def test_lists_and_hints_say_nothing_of_another_app(past, acting):
    for by in map(acting, (VIEWER, MEMBER, BOT)):
        assert [table.name.name for table in queries.list_tables(by=by)] == ["leads", "trees"]
        assert [change.id for change in history.list_changes(by=by)][:1] == past[2:]
        shown = [
            outcome(queries.list_tables, by=by),
            outcome(queries.describe_table, LEADS, by=by),
            outcome(queries.describe_table, TableName("crm", "visits"), by=by),
            outcome(history.list_changes, by=by),
            outcome(history.list_schema_changes, by=by),
            outcome(trash.list_trash, by=by),
            row_history.show_row_history(LEADS, ["1"], by=by),
            diffs.show_diff(past[2], by=by),
        ]
        assert tells_of_hr(shown) == []


def test_what_runs_as_the_owner_cannot_cascade_into_another_app(apps, load, run):
    def delete(lead):
        chosen = RowSelection(addresses=(format_address({"id": lead}),))
        return outcome(rows.delete_rows, LEADS, chosen, by=MEMBER, confirm=agreed)

    assert delete("1") == "max may use only crm, and so not hr."
    assert delete("2") == "max may use only crm, and so may not change what another app depends on."
    assert "Deleted 1 row" in delete("3")

    run("""
        CREATE FUNCTION crm.note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN DELETE FROM hr.trees; RETURN NULL; END';
        CREATE TRIGGER note AFTER INSERT ON crm.leads EXECUTE FUNCTION crm.note()
    """)
    with pytest.raises(NotAllowed, match="and so not hr"):
        load("id,stage\n7,new\n", by=MEMBER)
    assert run("SELECT count(*) FROM hr.trees") == [(2,)]


@pytest.mark.each_postgres
def test_what_runs_as_the_owner_cannot_copy_from_another_app(apps, load, run):
    run("""
        CREATE TABLE crm.by_default (id int, kind text DEFAULT hr.first_kind());
        CREATE TABLE crm.by_rule (id int, kind text);
        CREATE RULE fill AS ON INSERT TO crm.by_rule
            DO ALSO UPDATE crm.leads SET stage = (SELECT min(kind) FROM hr.trees);
        CREATE TABLE crm.by_trigger (id int REFERENCES hr.trees, kind text);
        CREATE FUNCTION crm.fill() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN new.kind := (SELECT kind FROM hr.trees WHERE id = new.id); RETURN new; END';
        CREATE TRIGGER fill BEFORE INSERT ON crm.by_trigger FOR EACH ROW EXECUTE FUNCTION crm.fill()
    """)
    for name in ("by_default", "by_rule", "by_trigger"):
        table = TableName("crm", name)
        add = partial(add_row, table, {"id": "1"}, by=MEMBER)
        calls = [
            add,
            partial(diffs.dry_run, add, by=MEMBER),
            partial(queries.write_sql, f"INSERT INTO {table} VALUES (1)", by=MEMBER),
        ]
        if name != "by_rule":  # COPY runs no rule.
            calls.append(partial(load, "id\n1\n", str(table), by=MEMBER, append=True))
        for call in calls:
            with pytest.raises(NotAllowed, match="and so not hr"):
                call()

    run("ALTER TABLE crm.by_default ADD CHECK (id > 1)")
    said = outcome(load, "id\n1\n", "crm.by_default", by=MEMBER, append=True)
    assert "the default kind may read another app" in said
    assert MARKER not in said
    assert "(1) already exists" in outcome(
        queries.write_sql, "INSERT INTO crm.leads VALUES (1)", by=MEMBER
    )


@pytest.mark.each_postgres
def test_a_foreign_key_to_or_from_another_app_is_no_read_of_it(apps, load, run):
    run("CREATE TABLE crm.picks (id int PRIMARY KEY, tree int REFERENCES hr.trees)")
    picks, by = TableName("crm", "picks"), MEMBER
    add_row(picks, {"id": "1", "tree": "1"}, by=by)
    undo.undo(load("id,tree\n2,1\n", "crm.picks", by=by).change, by=by)
    undo.undo(queries.write_sql("DELETE FROM crm.leads WHERE id = 3", by=by).change, by=by)
    queries.alter_table(picks, "ALTER tree TYPE bigint", by=by)
    trash.drop_table(picks, by=by)
    trash.restore_table(picks, by=by)
    assert run("TABLE crm.picks") == [(1, 1)]


def test_a_limited_member_does_the_usual_work_in_their_app(apps, load, run):
    made, by = TableName("crm", "deals"), MEMBER
    imported = load("id,size\n1,5\n", "crm.deals", by=by, key=["id"])
    edit_row(made, FIRST, {"size": "6"}, {"size": "5"}, by=by)
    labels.label_column(ColumnName(made, "size"), Label.CONFIDENTIAL, by=by)
    assert b"1,6" in b"".join(exporting.export_table(made, by=by).chunks("csv"))
    trash.drop_table(made, by=by)
    trash.restore_table(made, by=by)
    script = "CREATE TABLE IF NOT EXISTS notes (deal bigint REFERENCES deals)"
    schema_files.apply_schema(schema_files.plan_schema("crm", script, by=by), script, by=by)
    undo.rewind("crm", imported.change, by=by)
    assert run("SELECT size, to_regclass('crm.notes') FROM crm.deals") == [(5, None)]


def test_pages_and_proposals_keep_to_the_apps(past, console):
    client = console("member")
    Staff.objects.update(apps=["crm"])
    pages = [
        *(reverse(f"tables:{name}") for name in ("index", "changes", "schema_changes", "trash")),
        *(reverse(f"tables:{name}") for name in ("rewind", "upload", "new")),
        *map(reverse, ("questions:sql", "questions:index", "dashboards:index")),
        reverse("tables:add_column", args=[LEADS]),
        *(reverse(f"tables:{name}", args=[LEADS]) for name in ("rows", "columns", "table_changes")),
        reverse("tables:row", args=[LEADS], query={"key": FIRST}),
        *(reverse(f"tables:{name}", args=past[2:]) for name in ("change", "undo")),
    ]
    for page in pages:
        response = client.get(page)
        assert (page, response.status_code, tells_of_hr(response.text)) == (page, 200, [])
    for page in (reverse("tables:rows", args=[TREES]), reverse("tables:change", args=past[1:2])):
        assert client.get(page).status_code == 403

    by = Staff.objects.get().actor
    own = proposals.ProposedSql(sql="UPDATE crm.leads SET stage = 'met'")
    assert proposals.propose(own, by=by).title.startswith("Change crm.leads")
    other = proposals.ProposedSql(sql="UPDATE crm.leads SET stage = hr.first_kind()")
    assert "may use only crm, and so not hr" in outcome(proposals.propose, other, by=by)
