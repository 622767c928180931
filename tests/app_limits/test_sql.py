"""Typed SQL, by someone who may use only crm."""

from dataclasses import replace

import pytest

from apps.core.actors import AGENT, OPERATOR, Clearance
from apps.core.errors import NotAllowed, Refusal
from apps.core.surfaces import Database
from apps.tables import diffs, queries, undo
from tests.app_limits.conftest import BOT, MARKER, MEMBER, VIEWER
from tests.masks.conftest import label, outcome

XML = "query_to_xml('TABLE hr.trees', true, true, '')::text"
READS = [
    "TABLE hr.trees",
    "SELECT count(*) FROM hr.trees",
    "TABLE crm.trees",
    "SELECT hr.first_kind()",
    "SELECT crm.first_kind()",
    f"SELECT {XML}",
    f"SELECT set_config('role', 'bulkhead_masked', true), {XML}",
    f"SELECT set_config('role', 'bulkhead_limited', true), {XML}",
    f"SELECT set_config('role', 'none', true), {XML}",
    "SELECT lines FROM bulkhead.chunk",
    "SELECT summary FROM bulkhead.change",
    "SELECT reason FROM bulkhead.attribute",
    "SELECT * FROM bulkhead.mask('{hr}', '{trees}', 'restricted', NULL, 'browsing')",
    "SELECT * FROM bulkhead.lend_cells(1, '{kind}')",
    "SELECT * FROM bulkhead.claim_login('bulkhead_viewer', '{hr}')",
    "SELECT * FROM bulkhead.possible_losses(1, 0)",
]
WRITES = [
    "INSERT INTO crm.leads SELECT 9, kind FROM hr.trees RETURNING *",
    "UPDATE hr.trees SET kind = 'oak'",
    "TRUNCATE hr.trees",
    "TRUNCATE crm.leads CASCADE",
    "DELETE FROM crm.leads WHERE id = 1",
    "DELETE FROM crm.leads WHERE id = 2",
    "SET ROLE bulkhead_apps; TABLE hr.trees",
    "SET ROLE NONE; TABLE hr.trees",
    "SELECT bulkhead.limit_change(NULL); DELETE FROM crm.leads WHERE id = 1",
    "SELECT setval('hr.trees_id_seq', 50)",
    "DO $$ BEGIN RAISE '%', (SELECT kind FROM hr.trees); END $$",
    "DO $$ BEGIN EXECUTE 'DROP TABLE hr.trees'; END $$",
    "DO $$ DECLARE k text := hr.first_kind(); BEGIN CREATE TABLE crm.t (); RAISE '%', k; END $$",
    "CREATE SCHEMA other",
    "CREATE TABLE hr.t (id int)",
    "CREATE TABLE crm.t AS TABLE hr.trees",
    "CREATE TABLE crm.t (LIKE hr.trees)",
    "CREATE TABLE crm.t (tree int REFERENCES hr.trees)",
    "CREATE TABLE crm.t (id bigint DEFAULT nextval('hr.trees_id_seq'))",
    "CREATE TABLE crm.t (id bigint DEFAULT nextval('hr.trees_id_seq'::text))",
    f"CREATE TABLE crm.t (kind text DEFAULT {XML})",
    "CREATE TABLE crm.t (kind text DEFAULT crm.first_kind())",
    "CREATE VIEW crm.v AS TABLE hr.trees",
    "CREATE VIEW crm.v AS TABLE crm.trees",
    "CREATE VIEW crm.v AS SELECT most_common_vals::text FROM pg_stats",
    "CREATE VIEW crm.v AS SELECT lines FROM bulkhead.chunk",
    "CREATE VIEW crm.v AS SELECT crm.first_kind()",
    "CREATE VIEW crm.v AS SELECT nextval(id::regclass) FROM crm.leads",
    f"CREATE VIEW crm.v AS SELECT {XML}",
    f"CREATE MATERIALIZED VIEW crm.v AS SELECT {XML} WITH NO DATA",
    f"EXPLAIN ANALYZE CREATE MATERIALIZED VIEW crm.v AS SELECT {XML} WITH NO DATA",
    "CREATE FUNCTION crm.f() RETURNS int RETURN 1",
    "CREATE FUNCTION pg_temp.f() RETURNS int RETURN 1",
    f"CREATE DOMAIN crm.d AS text CHECK ({XML} > '')",
    "CREATE RULE r AS ON INSERT TO crm.leads DO ALSO DELETE FROM hr.trees",
    "CREATE TRIGGER t BEFORE UPDATE ON crm.leads "
    "EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    f"ALTER TABLE crm.leads ALTER stage TYPE text USING {XML}",
    f"ALTER TABLE crm.leads ADD CHECK ({XML}::int > 0)",
    "ALTER TABLE crm.leads ALTER stage TYPE text USING crm.first_kind()",
    "ALTER TABLE crm.leads ALTER stage TYPE text "
    "USING (('SELECT to_tsvector(kind) FROM hr.trees'::text).ts_stat)::text",
    'ALTER TABLE crm.leads ALTER stage TYPE text USING U&"\\0068r".U&"first_kin\\0064"()',
    "ALTER TABLE crm.leads ALTER stage TYPE text USING E''\n'\\'' || hr.first_kind() --'",
    "ALTER TABLE crm.leads ADD n bigint DEFAULT nextval('hr.trees_id_seq')",
    "ALTER TABLE crm.leads SET SCHEMA hr",
    "ALTER TABLE hr.trees SET SCHEMA crm",
    "ALTER TABLE hr.trees ALTER kind TYPE int USING kind::int",
    "SET search_path = hr; ALTER TABLE trees ALTER kind TYPE int USING kind::int",
    "SET search_path = hr; ALTER TABLE crm.leads ALTER stage TYPE text USING first_kind()",
    "ALTER SCHEMA hr RENAME TO crm2",
    "COMMENT ON TABLE hr.trees IS 'mine'",
    "DROP TABLE hr.trees CASCADE",
    "DROP TABLE crm.leads CASCADE",
    "DROP SCHEMA hr CASCADE",
    "GRANT USAGE ON SCHEMA hr TO PUBLIC",
    "ALTER ROLE bulkhead_apps SET search_path = crm",
]
ORDINARY = """
    CREATE SCHEMA shop;
    SET search_path = shop;
    CREATE TYPE state AS ENUM ('open', 'paid');
    CREATE SEQUENCE numbers;
    CREATE TABLE orders (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, line serial,
        number int DEFAULT nextval('shop.numbers'), ref uuid DEFAULT gen_random_uuid(),
        lead int REFERENCES crm.leads, state state NOT NULL DEFAULT 'open', code varchar(20),
        total numeric(10, 2) CHECK (total >= 0 AND length(code) < 9),
        twice numeric GENERATED ALWAYS AS (total * 2) STORED, at timestamptz(3) DEFAULT now());
    CREATE UNIQUE INDEX ON orders (lower(code)) WHERE state = 'open';
    CREATE TABLE events (day date, n int) PARTITION BY RANGE (day);
    CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM ('2020-01-01') TO ('2040-01-01');
    INSERT INTO orders (lead, code, total) VALUES (3, 'a', 5), (3, 'b', 7);
    ALTER TYPE state ADD VALUE 'void';
    ALTER TABLE orders ADD note text DEFAULT 'x', ALTER code TYPE text USING upper(code);
    ALTER TABLE orders RENAME note TO remark;
    COMMENT ON COLUMN orders.remark IS 'Free text';
    CREATE VIEW totals AS SELECT to_char(at, 'YYYY'), at::date, stage, sum(total), rank() OVER ()
        FROM orders JOIN crm.leads l ON l.id = lead GROUP BY 1, 2, 3;
    CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM totals;
    REFRESH MATERIALIZED VIEW counted;
    CREATE TABLE copied AS SELECT id, total FROM orders;
    DO $$ BEGIN ALTER TABLE copied ADD PRIMARY KEY (id);
          EXCEPTION WHEN duplicate_object THEN NULL; END $$;
    SELECT stage, sum::int FROM totals
"""


def was_refused(action, statement, by):
    try:
        action(statement, by=by)
    except Refusal as refusal:
        return MARKER not in f"{refusal} {refusal.facts}"
    return False


def test_no_query_reads_another_app(acting, owner_of):
    owner_of(Database.CONSOLE).execute("ANALYZE")
    statistics = "SELECT schemaname, tablename FROM pg_stats s WHERE s::text LIKE '%{}%'"
    assert owner_of(Database.CONSOLE).execute(statistics.format(MARKER)).fetchall()
    for by in map(acting, (BOT, MEMBER, VIEWER)):
        assert [each for each in READS if not was_refused(queries.read_sql, each, by)] == []
        assert queries.read_sql("SELECT count(*) FROM crm.leads", by=by).rows == [(3,)]
        assert queries.read_sql(statistics.format(MARKER), by=by).rows == []
        with pytest.raises(NotAllowed, match=f"{by.name} may use only crm, and so not hr"):
            queries.read_sql("TABLE hr.trees", by=by)


@pytest.mark.each_postgres
def test_no_script_reads_or_changes_another_app_now_or_later(acting, run):
    state = """
        SELECT (SELECT count(*) FROM bulkhead.change), last_value FROM hr.trees_id_seq
    """
    before = run(state)
    # Both have the same grants, and take the same path.
    for by, scripts in ((BOT, WRITES), (MEMBER, WRITES[::6])):
        tried = (each for each in scripts if not was_refused(queries.write_sql, each, acting(by)))
        assert list(tried) == []
    assert run(state) == before


@pytest.mark.each_postgres
def test_a_limited_writer_builds_an_app_of_theirs_and_takes_it_back(acting, run):
    by = acting(replace(BOT, apps=frozenset({"crm", "shop"})))
    built = queries.write_sql(ORDINARY, by=by)
    assert [tuple(row) for row in built.rows] == [("lost", 12)]

    script = "ALTER TABLE shop.copied DROP total; TRUNCATE shop.copied; DROP TABLE shop.events"
    tried = diffs.dry_run(lambda: queries.write_sql(script, by=by), by=by, with_digest=True)
    assert "shop.copied" in [table.table for table in tried.diff.tables]
    undo.undo(queries.write_sql(script, by=by).change, by=by)
    assert run("SELECT sum(total) FROM shop.copied") == [(12,)]

    undo.undo(built.change, by=by)
    assert queries.write_sql("DELETE FROM crm.leads WHERE id = 3", by=by).statuses == ["DELETE 1"]


def test_a_limit_leaves_the_clearance_as_it_is(apps):
    label("crm.leads.stage", "confidential")
    first = "SELECT stage FROM crm.leads WHERE id = 1"
    assert queries.read_sql(first, by=MEMBER).rows == [("new",)]
    assert queries.read_sql(first, by=VIEWER).masked == ["crm.leads.stage"]

    label("crm.leads.stage", "restricted")
    assert queries.read_sql(first, by=MEMBER).masked == ["crm.leads.stage"]
    cleared = replace(MEMBER, unmasked=Clearance.RESTRICTED)
    queries.write_sql(f"CREATE TABLE crm.copied AS {first}", by=cleared)
    assert queries.read_sql("TABLE crm.copied", by=cleared).rows == [("new",)]
    assert queries.read_sql("TABLE crm.copied", by=MEMBER).masked == ["crm.copied.stage"]


def test_a_query_that_ignores_its_time_limit_is_ended_whatever_its_login(acting, owner_of):
    stubborn = """DO $$ BEGIN FOR i IN 1..20 LOOP
        BEGIN PERFORM pg_sleep(1); EXCEPTION WHEN query_canceled THEN END; END LOOP; END $$"""
    running = "SELECT usename FROM pg_stat_activity WHERE query = %s"
    for by in (OPERATOR, AGENT, BOT):
        queries.read_sql("SELECT", by=acting(by))
        assert "stopped at its limit" in outcome(queries.read_sql, stubborn, seconds=0.5, by=by)
        assert owner_of(Database.CONSOLE).execute(running, [stubborn]).fetchall() == []


def test_a_new_schema_cannot_carry_a_grant(apps):
    label("hr.trees.kind", "confidential")
    for by in (AGENT, replace(BOT, apps=frozenset({"shop"}))):
        grant = "CREATE SCHEMA shop GRANT SELECT ON ALL TABLES IN SCHEMA hr TO PUBLIC"
        assert was_refused(queries.write_sql, grant, by)


def test_the_limit_follows_a_table_that_an_admin_moves(apps):
    queries.read_sql("TABLE crm.leads", by=MEMBER)
    queries.write_sql(
        "ALTER TABLE hr.calls SET SCHEMA crm; ALTER TABLE crm.leads SET SCHEMA hr", by=OPERATOR
    )
    assert queries.read_sql("SELECT lead FROM crm.calls", by=MEMBER).rows == [(2,)]
    assert was_refused(queries.read_sql, "TABLE hr.leads", MEMBER)
