"""What works for the operator works for a masked writer too, unless it needs masked values."""

# Each statement reads best on one line.
# ruff: noqa: E501
import pytest

from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import Refusal
from apps.tables import queries, screening
from apps.tables.undo import undo
from tests.masks.conftest import MEMBER, leaked, outcome

UPSERT = "INSERT INTO hr.staff AS s (id, team, fruit, tree) VALUES (9, 'New', 'quince', NULL), (8, 'New', 'fig', 'oak') ON CONFLICT (fruit) DO"
WRITES = [
    f"{UPSERT} NOTHING",
    f"{UPSERT} UPDATE SET team = excluded.team, tree = excluded.tree RETURNING *",
    f"{UPSERT} UPDATE SET tree = coalesce(EXCLUDED.tree, s.tree), (note, points) = ('x', 5) RETURNING id, xmax = 0",
    f"{UPSERT} UPDATE SET tree = excluded.tree WHERE s.tree IS DISTINCT FROM excluded.tree",
    f"{UPSERT.replace('(fruit) DO', 'ON CONSTRAINT staff_fruit_key DO')} UPDATE SET tree = excluded.tree",
    "UPDATE hr.staff SET tree = 'oak' WHERE hr.staff.tree IS NULL",
    "INSERT INTO hr.staff VALUES (7, 'New', NULL, 'fig', 5) RETURNING staff.*",
    "WITH new AS (INSERT INTO hr.staff (id, team, tree) VALUES (7, 'New', 'oak') RETURNING *) INSERT INTO hr.log SELECT team FROM new",
    'SET LOCAL search_path = hr; UPDATE Staff SET "tree" = \'oak\' WHERE staff.tree IS NULL RETURNING *',
    "UPDATE hr.staff s SET points = 5, note = 'x' FROM hr.orders o WHERE o.fruit = s.fruit AND crates = 7",
    "DELETE FROM hr.orders a USING hr.orders b WHERE a.ctid > b.ctid AND a.fruit = b.fruit",
    "INSERT INTO hr.log SELECT team || count(*) FROM hr.staff s JOIN hr.orders USING (fruit) GROUP BY s.id ORDER BY id",
    "START TRANSACTION; UPDATE hr.staff SET note = 'x'; END; -- done",
]  # fmt: skip
READS = [
    "SELECT team, n FROM (SELECT s.*, count(*) n FROM hr.staff s JOIN hr.orders USING (fruit) GROUP BY s.id) x ORDER BY n",
    "SELECT team, (SELECT count(*) FROM hr.orders o WHERE o.fruit = s.fruit) FROM hr.staff s GROUP BY id ORDER BY note, id",
    "SELECT ctid::text, id FROM hr.staff WHERE fruit IS NOT NULL ORDER BY id",
    "SELECT crates FROM (SELECT DISTINCT ON (fruit) * FROM hr.orders ORDER BY fruit, crates DESC) x ORDER BY 1",
    "SELECT team FROM hr.staff GROUP BY 1 HAVING count(fruit) BETWEEN 1 AND 2",
    "SELECT count(tree) AS points FROM hr.staff GROUP BY team ORDER BY points DESC LIMIT 1",
]  # fmt: skip
WRONG_ROWS = [
    "WHERE fruit = 'quince'",
    "WHERE lower(s.fruit) NOT IN ('quince')",
    "WHERE fruit::text ILIKE '%a%'",
    "WHERE to_jsonb(s) ->> 'fruit' !~ '^q'",
    "WHERE length(concat(fruit, tree)) > 0 AND left(tree, 1) = 's'",
    "WHERE points = (SELECT max(points) FROM hr.staff)",
    "WHERE id IN (SELECT id FROM hr.staff ORDER BY points DESC LIMIT 1)",
    "WHERE id IN (SELECT id FROM (SELECT id, rank() OVER (ORDER BY points) FROM hr.staff) x WHERE rank = 1)",
]  # fmt: skip
GUARDED = """
    DO $$ BEGIN
        IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'hr.staff'::regclass AND attname = 'kind') THEN
            ALTER TABLE hr.staff ADD kind text DEFAULT 'staff' CHECK (kind IN ('staff', 'fruit') AND staff.id > 0);
            RAISE NOTICE 'added';
        ELSE
            INSERT INTO hr.log VALUES ('again');
        END IF;
        BEGIN
            CREATE UNIQUE INDEX open_trees ON hr.staff (tree) WHERE note IS NULL;
        EXCEPTION WHEN OTHERS THEN INSERT INTO hr.log VALUES ('there');
        END;
    END $$
"""


def test_a_write_does_what_the_operators_does(staff, run, request):
    def effect(script, by):
        done = queries.write_sql(script, by=by)
        after = [sorted(each, key=repr) for each in (run(f"TABLE {t}") for t in tables)]
        undo(done.change, by=by)
        return done.statuses, done.columns, after

    tables = ("hr.staff", "hr.orders", "hr.log")
    expected = [effect(script, OPERATOR) for script in WRITES]
    for by in (MEMBER, AGENT):
        if by is AGENT:
            request.getfixturevalue("as_agent")
        for script, wanted in zip(WRITES, expected, strict=True):
            assert effect(script, by) == wanted, (by, script)
        screening.screen()
        assert queries.read_sql("SELECT team, note, line FROM hr.staff, hr.log", by=by).masked == []


def test_a_row_picked_by_its_placeholder_gets_a_new_value(read, write, run):
    [(fruit,)] = read("SELECT fruit FROM hr.staff WHERE id = 2")
    listed = f"(VALUES ('{fruit}', 'fig')) v (old, new)"
    assert read(f"SELECT id FROM hr.staff JOIN {listed} ON fruit = old") == [(2,)]
    done = write(f"UPDATE hr.staff s SET fruit = new FROM {listed} WHERE fruit = old RETURNING s.*")
    assert [tuple(done.rows[0])] == read("SELECT * FROM hr.staff WHERE id = 2")
    assert run("SELECT fruit FROM hr.staff ORDER BY id") == [("quince",), ("fig",), (None,)]


def test_an_upsert_shows_and_copies_no_value(write, run):
    write(
        """CREATE FUNCTION hr.peek() RETURNS text LANGUAGE plpgsql AS $$ DECLARE found text; BEGIN
        EXECUTE (SELECT format('SELECT max(%I) FROM %I', relname || 1, relname) FROM pg_class
                 WHERE relnamespace = pg_my_temp_schema() AND length(relname) = 36) INTO found;
        RETURN found; END $$"""
    )
    for rest, why in [
        ("note = s.tree", "placeholder"),
        ("note = excluded.tree", "placeholder"),
        ("tree = s.fruit", "placeholder"),
        ("note = '' RETURNING s", "Name the columns"),
        ("note = '' RETURNING to_jsonb(s.*)", "Name the columns"),
        ("note = '' RETURNING 1, tree = 'sapote'", "needs the values"),
        ("note = '' RETURNING hr.peek()", "A function cannot use this view"),
    ]:
        with pytest.raises(Refusal, match=why) as refusal:
            write(f"{UPSERT.replace('NULL', '$$elm$$')} UPDATE SET {rest}")
        assert not leaked(refusal.value)
    assert not leaked(outcome(write, f"{UPSERT} UPDATE SET note = '' RETURNING *, s.tree"))


def test_a_query_answers_as_the_operators_does(read, run):
    for query in READS:
        assert read(query) == run(query), query
    with pytest.raises(Refusal, match="must appear in the GROUP BY"):
        read("SELECT note, count(fruit) FROM hr.staff GROUP BY team")


def test_what_would_pick_the_wrong_rows_is_refused(read, write, run):
    for test in WRONG_ROWS:
        with pytest.raises(Refusal, match=r"needs the values of hr\.staff\.\w+, .*table reveal"):
            read(f"SELECT id FROM hr.staff s {test}")
        with pytest.raises(Refusal, match=r"needs the values of hr\.staff"):
            write(f"DELETE FROM hr.staff s {test}")
        run(f"CREATE OR REPLACE VIEW hr.picked AS SELECT id FROM hr.staff s {test}")
        with pytest.raises(Refusal, match=r"The view hr\.picked needs the values"):
            read("TABLE hr.picked")


def test_a_masked_column_is_not_matched_with_plain_values(read, write):
    for query in [
        "SELECT id FROM hr.staff JOIN (VALUES ('quince')) v (fruit) USING (fruit)",
        "SELECT id FROM hr.staff WHERE fruit NOT IN (SELECT line FROM hr.log)",
    ]:
        for action in (read, write):
            with pytest.raises(Refusal, match=r"needs the values of hr\.staff\.fruit"):
                action(query)
    with pytest.raises(Refusal, match="ON CONFLICT"):
        write("MERGE INTO hr.staff USING hr.log ON fruit = line WHEN MATCHED THEN DELETE")


def test_a_result_names_only_the_masked_columns_that_it_met(staff):
    for query, masked in [
        ("SELECT s.fruit, points * 2 FROM hr.staff s", []),
        ("SELECT to_jsonb(s), s.id FROM hr.staff s", ["hr.staff.tree"]),
        ("TABLE hr.staff", ["hr.staff.tree"]),
    ]:
        assert queries.read_sql(query, by=MEMBER).masked == masked, query
    with pytest.raises(Refusal, match="a DO block can read only public and internal columns"):
        queries.write_sql("DO $$ BEGIN UPDATE hr.staff SET points = points + 1; END $$", by=MEMBER)


def test_an_open_namesake_of_a_masked_column_can_be_tested(read, run):
    run("CREATE TABLE hr.forest (tree text); INSERT INTO hr.forest VALUES ('oak'), ('elm')")
    assert read("SELECT count(s.tree) FROM hr.staff s, hr.forest f WHERE f.tree = 'oak'") == [(2,)]


def test_a_block_changes_a_schema_once_and_is_vetted(write, run):
    write(GUARDED)
    write(GUARDED)
    assert run("SELECT line FROM hr.log") == [("again",), ("there",)]
    assert run("SELECT DISTINCT kind FROM hr.staff") == [("staff",)]
    with pytest.raises(Refusal, match=r"could see hr\.staff\.points"):
        write(
            "DO $$ BEGIN ALTER TABLE hr.staff ADD CHECK (points > 0); EXCEPTION WHEN OTHERS THEN END $$"
        )
    with pytest.raises(Refusal, match="without variables"):
        write(
            "DO $$ DECLARE x int; BEGIN ALTER TABLE hr.log ADD y int; EXCEPTION WHEN OTHERS THEN END $$"
        )


def test_a_trigger_may_update_open_columns_of_a_masked_table(write, run):
    trigger = """
        CREATE OR REPLACE FUNCTION hr.f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            UPDATE hr.staff SET note = {} WHERE staff.id = 1; RETURN NEW; END $$;
        CREATE OR REPLACE TRIGGER t AFTER INSERT ON hr.log FOR EACH ROW EXECUTE FUNCTION hr.f()
    """
    write(trigger.format("NEW.line") + "; INSERT INTO hr.log VALUES ('seen')")
    assert run("SELECT note FROM hr.staff WHERE id = 1") == [("seen",)]
    for value in ("fruit", "staff.fruit", "staff::text", "staff.to_json", "to_json(staff.*)"):
        with pytest.raises(Refusal, match="could see"):
            write(trigger.format(value))


def test_a_trigger_that_a_rollback_brings_back_is_still_noticed(write, run):
    run(
        "CREATE FUNCTION hr.f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.note := NEW.fruit; RETURN NEW; END $$;"
        "CREATE TRIGGER t BEFORE UPDATE ON hr.staff FOR EACH ROW EXECUTE FUNCTION hr.f()"
    )
    script = "SAVEPOINT a; DROP TRIGGER t ON hr.staff; ROLLBACK TO a; UPDATE hr.staff SET team = '' RETURNING note"
    assert write(script).rows == []
