# Each statement reads best on one line.
# ruff: noqa: E501
import pytest

from apps.core.actors import AGENT
from apps.core.errors import Refusal
from apps.tables import queries, schema_files
from apps.tables.names import TableName
from apps.tables.undo import undo
from tests.masks.conftest import MEMBER, RESTRICTED, label, leaked, outcome

COPYING = "RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {}; RETURN NEW; END $$"
ATTACH = "CREATE TRIGGER t BEFORE UPDATE ON hr.staff FOR EACH ROW EXECUTE FUNCTION hr.f()"
PEEK = "CREATE FUNCTION hr.peek() RETURNS text IMMUTABLE AS 'SELECT max(fruit) FROM hr.staff' LANGUAGE sql"
REFUSED = [
    "UPDATE hr.staff SET note = fruit",
    "INSERT INTO hr.log SELECT fruit FROM hr.staff",
    "INSERT INTO hr.log SELECT to_jsonb(s) FROM hr.staff s",
    "CREATE TABLE hr.copy AS TABLE hr.staff",
    "SELECT * INTO hr.copy FROM hr.staff",
    "CREATE TABLE hr.copy (LIKE hr.staff); INSERT INTO hr.copy (id, team, note) SELECT id, team, fruit FROM hr.staff",
    "CREATE MATERIALIZED VIEW hr.copy AS TABLE hr.staff",
    "CREATE MATERIALIZED VIEW hr.m AS TABLE hr.staff WITH NO DATA; REFRESH MATERIALIZED VIEW hr.m",
    "DO $$ BEGIN INSERT INTO hr.log SELECT fruit FROM hr.staff; END $$",
    "DO $$ BEGIN ALTER TABLE hr.staff ADD CHECK (fruit::int > 0); END $$",
    "ALTER TABLE hr.staff ADD x text GENERATED ALWAYS AS (fruit) STORED",
    "ALTER TABLE hr.staff ADD CHECK (fruit::int > 0)",
    "ALTER TABLE hr.staff ADD CHECK (points > 0)",
    "ALTER TABLE ONLY hr.staff ADD y int, ADD CHECK (staff::text::int > 0) NOT VALID",
    'ALTER TABLE hr.staff ADD CHECK (U&"fru\\0069t"::int > 0)',
    "SET LOCAL search_path = hr; ALTER TABLE staff ADD CHECK (fruit::int > 0)",
    "ALTER TABLE hr.staff ALTER note TYPE text USING fruit",
    "ALTER TABLE hr.staff ALTER points TYPE smallint",
    "CREATE INDEX ON hr.staff ((fruit::int))",
    "CREATE UNIQUE INDEX ON hr.staff (team) WHERE points > 70000",
    "ALTER TABLE hr.staff ADD EXCLUDE ((fruit::int) WITH =)",
    f"{PEEK}; ALTER TABLE hr.log ADD x text DEFAULT hr.peek(), ALTER x DROP DEFAULT",
    f"{PEEK}; CREATE TABLE hr.n (x text DEFAULT hr.peek())",
    f"{PEEK}; CREATE DOMAIN hr.d AS text CHECK (hr.peek()::int > 0)",
    f"{PEEK}; CREATE TABLE hr.p (x text) PARTITION BY LIST (x); CREATE TABLE hr.q PARTITION OF hr.p FOR VALUES IN (hr.peek())",
    f"{PEEK.replace('hr.peek', 'pg_temp.peek')}; ALTER TABLE hr.log ADD x text DEFAULT pg_temp.peek()",
    "ALTER TABLE hr.log ADD x xml DEFAULT query_to_xml('table hr.s' || 'taff', true, true, '')",
    "CREATE RULE r AS ON INSERT TO hr.log DO INSTEAD SELECT * FROM hr.staff",
    f"CREATE FUNCTION hr.f() {COPYING.format('NEW.note := NEW.fruit')}; {ATTACH}",
    f"CREATE FUNCTION hr.f() {COPYING.format('NEW.note := NEW::text')}; {ATTACH}",
    f"CREATE FUNCTION hr.f() {COPYING.format('NULL')}; {ATTACH}; CREATE OR REPLACE FUNCTION hr.f() {COPYING.format('NEW.note := NEW.fruit')}",
    "DELETE FROM hr.staff WHERE fruit NOT LIKE '%@%'",
    "UPDATE hr.staff SET fruit = upper(fruit)",
    "UPDATE hr.staff SET fruit = 'masked:0123456789abcdef' WHERE id = 1",
    "UPDATE hr.staff SET note = 'x'; COMMIT; SELECT 1",
    "UPDATE hr.staff SET note = 'x'; ROLLBACK; SELECT fruit FROM hr.staff",
]  # fmt: skip
SCHEMA = """
    DO $$ BEGIN CREATE TYPE stage AS ENUM ('new', 'won'); EXCEPTION WHEN duplicate_object THEN END $$;
    CREATE TABLE IF NOT EXISTS leads (id serial PRIMARY KEY, stage stage, touched timestamptz);
    ALTER TABLE leads ADD COLUMN IF NOT EXISTS email text CHECK (email LIKE '%@%');
    CREATE UNIQUE INDEX IF NOT EXISTS leads_email ON leads (lower(email));
    CREATE OR REPLACE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN NEW.touched := now(); RETURN NEW; END $$;
    DROP TRIGGER IF EXISTS touch ON leads;
    CREATE TRIGGER touch BEFORE UPDATE ON leads FOR EACH ROW EXECUTE FUNCTION touch();
"""


def test_what_would_copy_or_test_a_masked_value_is_refused_and_changes_nothing(write, rows):
    before = rows("hr.staff", "hr.log")
    for script in REFUSED:
        with pytest.raises(Refusal) as refusal:
            write(script)
        assert not leaked(refusal.value), script
        assert "syntax error" not in str(refusal.value), script
    assert rows("hr.staff", "hr.log") == before


def test_rows_are_written_with_masked_eyes(write, read, run):
    [(fruit,)] = read("SELECT fruit FROM hr.staff WHERE id = 2")
    done = write(f"UPDATE hr.staff SET note = 'ripe' WHERE fruit = '{fruit}' RETURNING id, fruit")
    assert (done.rows, done.statuses) == ([[2, fruit]], ["UPDATE 1"])
    write("UPDATE hr.staff SET fruit = 'fig' WHERE id = 3")
    twins = write(
        "DELETE FROM hr.staff WHERE id NOT IN (SELECT min(id) FROM hr.staff GROUP BY points)"
    )
    assert run("SELECT id, fruit FROM hr.staff ORDER BY 1") == [(1, "quince"), (3, "fig")]
    undo(twins.change, by=AGENT)
    assert run("SELECT note, fruit FROM hr.staff WHERE id = 2") == [("ripe", "medlar")]


def test_the_agent_reads_back_what_it_made_from_open_columns(write, read, run):
    write(
        "CREATE TABLE hr.teams AS SELECT team, count(*) AS n FROM hr.staff GROUP BY 1;"
        "ALTER TABLE hr.teams ADD PRIMARY KEY (team), ADD kinds int;"
        "UPDATE hr.teams t SET kinds = (SELECT count(fruit) FROM hr.staff WHERE team = t.team);"
        "CREATE MATERIALIZED VIEW hr.sizes AS SELECT count(id) FROM hr.staff"
    )
    write("REFRESH MATERIALIZED VIEW hr.sizes")
    assert read("TABLE hr.teams ORDER BY 1") == [("Sales", 2, 2), ("Support", 1, 0)]
    assert read("TABLE hr.sizes") == [(3,)]
    owners = "SELECT DISTINCT relowner::regrole::text FROM pg_class WHERE relnamespace = 'hr'::regnamespace"
    assert run(owners) == [("bulkhead_apps",)]


def test_a_table_with_masked_columns_can_still_be_reshaped(write, run):
    done = write(
        "ALTER TABLE hr.staff ADD size int DEFAULT 1 CHECK (size > 0), ALTER points SET NOT NULL;"
        "ALTER TABLE hr.staff ALTER size TYPE bigint; CREATE INDEX ON hr.staff (points);"
        "ALTER TABLE hr.staff RENAME points TO score; CREATE VIEW hr.v AS TABLE hr.staff;"
        "ALTER TABLE hr.log ADD who int DEFAULT 1 REFERENCES hr.staff (id); DROP VIEW hr.v"
    )
    assert done.statuses[1:3] == ["ALTER TABLE", "CREATE INDEX"]
    altered = queries.alter_table(TableName("hr", "staff"), "DROP COLUMN tree", by=AGENT)
    assert altered.copied == ["hr.staff"]
    assert run("SELECT score, size FROM hr.staff WHERE id = 3") == [(64321987, 1)]


def test_a_schema_file_applies_again_once_its_columns_are_confidential(write, read):
    schema_files.apply_schema(schema_files.plan_schema("shop", SCHEMA, by=AGENT), SCHEMA, by=AGENT)
    write("INSERT INTO shop.leads (stage, email) VALUES ('new', 'ana@example.com')")
    label("shop.leads.email", "confidential")
    assert schema_files.plan_schema("shop", SCHEMA, by=AGENT).is_empty
    assert write("UPDATE shop.leads SET stage = 'won' RETURNING touched IS NULL").rows == [[False]]
    with pytest.raises(Refusal, match=r"schema\.sql, line 11: .*nowhere"):
        schema_files.plan_schema("shop", f"{SCHEMA}\nDROP TABLE shop.nowhere", by=AGENT)


@pytest.mark.parametrize(
    ("setup", "script"),
    [
        ("", "UPDATE hr.staff SET team = NULL"),
        ("", "CREATE UNIQUE INDEX ON hr.staff (points)"),
        ("", "INSERT INTO hr.staff (id, team) VALUES (1, '') ON CONFLICT (id) DO UPDATE SET note = '' RETURNING *"),
        ("DELETE FROM hr.staff WHERE id = 2", "ALTER TABLE hr.orders ADD FOREIGN KEY (fruit) REFERENCES hr.staff (fruit)"),
        ("ALTER TABLE hr.orders ADD FOREIGN KEY (fruit) REFERENCES hr.staff (fruit)", "DELETE FROM hr.staff"),
        ("ALTER TABLE hr.staff ADD CHECK (note IS NULL OR fruit::int > 0)", "UPDATE hr.staff SET note = ''"),
        ("ALTER TABLE hr.orders ADD who int NOT NULL DEFAULT 1 REFERENCES hr.staff ON DELETE SET NULL", "DELETE FROM hr.staff"),
        (f"CREATE FUNCTION hr.f() {COPYING.format('RAISE $m$%$m$, NEW')}; {ATTACH}", "UPDATE hr.staff SET note = ''"),
        (f"CREATE FUNCTION hr.f() {COPYING.format('NEW.note := NEW.fruit')}; {ATTACH}", "UPDATE hr.staff SET team = '' RETURNING note"),
        (f"CREATE FUNCTION hr.f() {COPYING.format('NEW.note := NEW.fruit')}; {ATTACH}", "UPDATE hr.staff SET team = '' RETURNING note::int"),
        (f"CREATE FUNCTION hr.f() {COPYING.format('INSERT INTO hr.log VALUES (NEW)')}; {ATTACH}", "UPDATE hr.staff SET team = ''; TABLE hr.log"),
        ("CREATE RULE r AS ON INSERT TO hr.log DO INSTEAD SELECT * FROM hr.staff", "INSERT INTO hr.log VALUES ('')"),
    ],
)  # fmt: skip
def test_what_a_write_sets_off_shows_no_value(staff, run, as_agent, setup, script):
    run(setup or "SELECT")
    assert not leaked(outcome(queries.write_sql, script, by=AGENT))


def test_an_error_about_open_columns_keeps_its_detail(write):
    with pytest.raises(Refusal, match=r"Key \(id\)=\(1\) already exists"):
        write("INSERT INTO hr.staff (id, team) VALUES (1, 'Sales')")


def test_a_members_sql_reads_confidential_columns_and_not_restricted_ones(staff):
    done = queries.write_sql(
        "UPDATE hr.staff SET team = 'A' WHERE points > 70000 RETURNING *", by=MEMBER
    )
    assert (leaked(done, ["quince"]), leaked(done, RESTRICTED)) == (["quince"], [])
    with pytest.raises(Refusal, match="placeholder"):
        queries.write_sql("UPDATE hr.staff SET note = tree", by=MEMBER)


def test_no_client_stores_a_placeholder(read, run, load):
    [(fruit,)] = read("SELECT fruit FROM hr.staff WHERE id = 1")
    with pytest.raises(Exception, match="placeholder of a masked value"):
        run(f"UPDATE hr.staff SET fruit = '{fruit}' WHERE id = 1")
    for order in ({"key": ("id",)}, {"replace": True}):
        with pytest.raises(Refusal, match="placeholder of a masked value"):
            load(f"id,team,fruit\n1,Sales,{fruit}\n", "hr.staff", **order)
    with pytest.raises(Refusal, match="placeholder of a masked value"):
        load(f"fruit,crates\n{fruit},1\n", "hr.orders", replace=True)


def test_an_import_and_an_undo_name_no_masked_key(write, run, load):
    imported = load("fruit,team,id\nfig,A,9\n", "hr.staff", key=("fruit",), by=AGENT)
    assert imported.missing == 3
    assert not leaked(imported)
    assert not leaked(outcome(load, "id,team\n1,\n", "hr.staff", key=("id",), by=AGENT))
    change = write("UPDATE hr.orders SET crates = crates + 10").change
    run("UPDATE hr.orders SET crates = 0 WHERE crates = 17")
    undone = undo(change, by=AGENT)
    assert undone.skipped == 1
    assert not leaked(undone)
