"""A diff shows a reader no more than a query would."""

from functools import partial

import pytest

from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import Refusal
from apps.tables import diffs, labels, queries
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from tests.masks.conftest import CONFIDENTIAL, MEMBER, RESTRICTED, VIEWER, label, leaked


def tried(script, by=AGENT):
    return diffs.dry_run(partial(queries.write_sql, script, by=by), by=by).diff


def test_placeholders_are_those_of_a_query(staff, run, change, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    run("ALTER TABLE hr.staff ADD at timestamptz DEFAULT now(), ADD code char(4) DEFAULT 'ab'")
    label("hr.staff.at", "confidential")
    label("hr.staff.code", "confidential")
    read = queries.read_sql("SELECT * FROM hr.staff ORDER BY id", by=VIEWER)
    made = change("DELETE FROM hr.staff")

    [table] = diffs.show_diff(made, by=VIEWER).tables

    assert [tuple(row.before.values()) for row in table.rows] == [tuple(r) for r in read.rows]
    assert table.masked == ["fruit", "points", "tree", "at", "code"]
    assert leaked(diffs.show_diff(made, by=MEMBER)) == list(CONFIDENTIAL)


@pytest.mark.parametrize(
    "script",
    [
        "DROP TABLE hr.staff",
        "ALTER TABLE hr.staff DROP fruit, DROP tree, ALTER points TYPE int USING points",
        "UPDATE hr.staff SET note = fruit || tree",
        "UPDATE hr.staff SET tree = 'sapote'",
        "CREATE TABLE hr.copy AS TABLE hr.staff",
        "ALTER TABLE hr.staff ALTER tree SET DEFAULT 'sapote', ADD CHECK (points <> 81234567 + 1); "
        "COMMENT ON TABLE hr.staff IS 'loquat'; CREATE TYPE hr.kinds AS ENUM ('quince')",
    ],
)
def test_no_masked_value_shows(staff, change, script):
    made = change(script)

    assert leaked(diffs.show_diff(made, by=OPERATOR))
    assert not leaked(diffs.show_diff(made, by=VIEWER))
    assert not leaked(diffs.show_diff(made, by=MEMBER), RESTRICTED)


def test_values_from_before_a_label_was_lowered_stay_masked(staff, change):
    made = change("UPDATE hr.staff SET tree = NULL")
    label("hr.staff.tree", "internal")

    assert not leaked(diffs.show_diff(made, by=MEMBER), RESTRICTED)


def test_a_table_that_was_dropped_unscreened_is_judged_by_its_values(run, change):
    run("CREATE TABLE crm.t (x text)")
    run("INSERT INTO crm.t SELECT n || 'ann@example.com' FROM generate_series(1, 9) n")
    made = change("DROP TABLE crm.t")

    assert "example.com" not in repr(diffs.show_diff(made, by=VIEWER))


def test_a_revealed_column_shows_and_raises_the_label(staff, change, settings, request):
    labels.reveal_column(ColumnName.parse("hr.staff.fruit"), by=OPERATOR, confirm=agreed, reason="")
    made = change("DELETE FROM hr.staff")
    request.getfixturevalue("as_agent")

    diff = diffs.show_diff(made, by=AGENT)

    assert (leaked(diff), diff.label) == (["quince", "medlar"], Label.CONFIDENTIAL)


def test_the_agents_dry_run_is_masked_as_its_diff(write):
    script = "UPDATE hr.staff SET team = 'x' WHERE id = 1; DELETE FROM hr.staff WHERE id = 2"
    action = partial(write, script)

    found = diffs.dry_run(action, by=AGENT, with_digest=True)

    assert not leaked(found)
    with diffs.expecting(found.digest):
        assert diffs.show_diff(action().change, by=AGENT) == found.diff


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE hr.staff SET fruit = '{}' WHERE id = 1",
        "INSERT INTO hr.orders VALUES ('{}', 1)",
        "DELETE FROM hr.orders WHERE crates = 2; INSERT INTO hr.orders VALUES ('{}', 2)",
    ],
)
def test_a_dry_run_confirms_no_guess(write, script):
    assert tried(script.format("quince")) == tried(script.format("banana"))


def test_a_dry_run_hides_what_a_trigger_has_copied(run, write):
    run("""
        CREATE FUNCTION hr.tell() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO hr.log VALUES (OLD.tree); NEW.note := OLD.fruit; RETURN NEW; END';
        CREATE TRIGGER tell BEFORE UPDATE ON hr.staff FOR EACH ROW EXECUTE FUNCTION hr.tell()
    """)

    diff = tried("UPDATE hr.staff SET team = 'x' WHERE id = 1")

    assert len(diff.tables) == 2
    assert not leaked(diff)


@pytest.mark.parametrize(
    "call",
    [
        "lend_cells(1, '{}')",
        "lend_net_rows(1, 1, '{}', '{}', 0, 1)",
        "lend_records(1, 1, '{}', NULL, 0, 1)",
        "placeholders('{a}', 'text')",
    ],
)
def test_typed_sql_cannot_use_what_a_diff_uses(write, call):
    with pytest.raises(Refusal, match="Only Bulkhead itself"):
        write(f"SELECT * FROM bulkhead.{call}")


def test_a_masked_dry_run_sets_no_sequence(run, write):
    run("CREATE SEQUENCE hr.n")

    tried("SELECT setval('hr.n', 50)")

    assert run("SELECT nextval('hr.n')") == [(1,)]
