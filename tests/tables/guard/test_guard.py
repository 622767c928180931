"""What PostgreSQL itself refuses, whichever client the agent uses."""

import psycopg
import pytest
from django.conf import settings
from psycopg import errors

from apps.core import postgres
from apps.core.actors import OPERATOR
from apps.core.surfaces import Role
from apps.tables import history, queries, tasks
from apps.tables.undo import undo
from tests.tables.undo.dumps import dump

TABLES = """
    CREATE TYPE crm.mood AS ENUM ('sad');
    CREATE TABLE crm.t (id int PRIMARY KEY, price numeric(6, 2), note text, mood crm.mood);
    CREATE TABLE crm.events (n int) PARTITION BY RANGE (n);
    CREATE TABLE crm.events_all PARTITION OF crm.events DEFAULT;
    ALTER TABLE crm.t ADD weight real;
    INSERT INTO crm.t VALUES (1, 1.25, 'kept', 'sad'); INSERT INTO crm.events VALUES (1)
"""


@pytest.mark.parametrize(
    "statement",
    [
        "DROP TABLE crm.t",
        'drop /* a; comment */ table if exists crm.absent, "crm" . "t" -- and; another\n',
        "SET LOCAL search_path = crm; DROP TABLE T",
        "SELECT 'DROP TABLE crm.events;', $x$; DROP TABLE crm.events$x$; DROP TABLE crm.t",
        "DROP TABLE crm.events; DO $$BEGIN DROP TABLE crm.t; END$$",
        "DO $$BEGIN EXECUTE format('DROP TABLE %I.%I', 'crm', 't'); END$$",
        "CREATE FUNCTION crm.f() RETURNS void LANGUAGE sql AS 'DROP TABLE crm.t'; SELECT crm.f()",
        "SELECT $$it's -- odd$$, E'\\';'; /* a /* nested */ ; */ DROP TABLE crm.t; SELECT 'x'",
        "BEGIN; SAVEPOINT s; ALTER TABLE crm.events ADD z int; ROLLBACK TO s; "
        "ALTER TABLE crm.t DROP note; COMMIT",
        'ALTER TABLE crm.t RENAME note TO "a,b"; ALTER TABLE crm.t ALTER "a,b" TYPE int USING 1',
        "ALTER TABLE crm.t DROP id, DROP price, DROP note, DROP mood, DROP weight; "
        "DROP TABLE crm.t",
        "DROP SCHEMA crm CASCADE",
        "DROP TABLE crm.events_all",
        "DROP TYPE crm.mood CASCADE",
        "DROP TABLE crm.t; DROP TYPE crm.mood",
        "TRUNCATE crm.t",
        "TRUNCATE crm.events",
        "TRUNCATE crm.events_all",
        "ALTER TABLE crm.t DROP note; ALTER TABLE ONLY (crm.t) DROP COLUMN id",
        "ALTER TABLE crm.t ALTER price TYPE int",
        "ALTER TABLE crm.t ALTER price SET DATA TYPE numeric(6, 1), ALTER id TYPE text",
        "ALTER TABLE crm.t ALTER note TYPE text USING NULL",
        "ALTER TABLE crm.t ALTER weight TYPE float8",
    ],
)
def test_what_loses_data_goes_through_and_can_be_undone(run, change, statement):
    run(TABLES)
    before = dump()

    lost = change(statement)
    assert dump() != before
    undo(lost, by=OPERATOR)

    dump().assert_is(before)


def test_a_loss_of_which_no_copy_can_be_kept_is_refused(run, login):
    run(TABLES)
    run("""
        CREATE TYPE crm.pair AS (a int, b int); CREATE TYPE crm.outer AS (inside crm.pair[]);
        CREATE TABLE crm.pairs AS SELECT ROW(ARRAY[(1, 2)::crm.pair])::crm.outer
    """)
    before = dump()
    for statement in (
        "DROP OWNED BY bulkhead_apps",
        r'DROP TABLE crm.U&"\0074"',
        "ALTER TYPE crm.pair DROP ATTRIBUTE b",
    ):
        with pytest.raises(psycopg.Error, match=r"no copy could be kept|cannot drop|permission"):
            run(statement)
    # Reading the table would run its index expressions as the superuser.
    for statement in ("DROP TABLE crm.t", "TRUNCATE crm.t"):
        with pytest.raises(psycopg.Error, match="bulkhead_apps"):
            login(Role.OWNER).execute(statement)
    with pytest.raises(psycopg.Error, match="crash"):
        run("ALTER TABLE crm.t SET UNLOGGED")
    dump().assert_is(before)


def test_what_loses_nothing_is_allowed(run):
    run(TABLES)
    run("CREATE TABLE crm.unused (a int, b int); CREATE VIEW crm.v AS SELECT n FROM crm.events")
    for statement in (
        "ALTER TABLE crm.t ALTER id TYPE bigint",
        "ALTER TABLE crm.t ALTER price TYPE numeric",
        "ALTER TABLE crm.unused DROP b",
        "TRUNCATE crm.unused",
        "DROP TABLE crm.unused",
        "DROP VIEW crm.v",
        "CREATE TABLE crm.scratch AS TABLE crm.t; DROP TABLE crm.scratch",
        "CREATE TEMP TABLE scratch AS TABLE crm.t",
        "DROP TABLE scratch",
        "ALTER TABLE crm.t DISABLE TRIGGER USER",
    ):
        run(statement)
    assert run("SELECT name FROM bulkhead.trash") == [("unused",)]
    assert run("SELECT id, price::text FROM crm.t") == [(1, "1.25")]


def test_an_alter_that_converts_nothing_copies_nothing(run):
    run("CREATE TABLE crm.t (type varchar(5)); INSERT INTO crm.t VALUES ('a')")
    copies = "SELECT pg_sequence_last_value('bulkhead.trash_id_seq')"
    with postgres.connect(settings.HOME, "console_db", Role.OWNER) as owner:
        before = owner.execute(copies).fetchone()
        run("ALTER TABLE crm.t ALTER COLUMN type SET DEFAULT 'x', ALTER type TYPE varchar(9)")
        assert owner.execute(copies).fetchone() == before
        run("ALTER TABLE crm.t ALTER type TYPE varchar(2)")
        assert owner.execute(copies).fetchone() != before


def test_a_table_whose_index_counts_on_the_search_path_can_be_emptied_and_dropped(run):
    run("""
        SET search_path = crm; CREATE TABLE t AS SELECT 1 AS n;
        CREATE FUNCTION g(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
        CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
        CREATE INDEX ON t (f(n));
        CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT g($1)'
    """)
    run("BEGIN; TRUNCATE t; ROLLBACK")
    run("DROP TABLE t")
    assert run("SELECT row_count FROM bulkhead.trash") == [(1,)]


def test_a_column_stays_while_another_table_holds_whole_rows(run):
    run("CREATE TABLE crm.t AS SELECT 1 AS a, 2 AS b; CREATE TABLE crm.log AS SELECT t FROM crm.t")
    with pytest.raises(psycopg.Error, match=r"would lose its values in crm\.log"):
        run("ALTER TABLE crm.t DROP b")


def test_the_agent_cannot_switch_the_recording_off(run, change):
    run(TABLES)
    run(
        "CREATE FUNCTION crm.nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'"
    )
    for statement in (
        "ALTER TABLE crm.t DISABLE TRIGGER bulkhead_delete",
        "ALTER TABLE crm.t DISABLE TRIGGER ALL",
        "ALTER TABLE crm.t ENABLE REPLICA TRIGGER bulkhead_delete",
        "ALTER TABLE crm.events_all DISABLE TRIGGER ALL",
        "ALTER TRIGGER bulkhead_delete ON crm.t RENAME TO mine",
        "DROP TRIGGER bulkhead_delete ON crm.t",
        "CREATE OR REPLACE TRIGGER bulkhead_delete AFTER DELETE ON crm.t "
        "EXECUTE FUNCTION crm.nothing()",
        "SET session_replication_role = replica",
        "ALTER EVENT TRIGGER bulkhead_after_command DISABLE",
        "ALTER TABLE crm.t SET SCHEMA public",
        "CREATE TABLE public.unwatched (a int)",
        "CREATE SCHEMA bulkhead_trash_1",
        "CREATE TABLE crm.child (extra int) INHERITS (crm.t)",
        "ALTER TABLE crm.t ENABLE ROW LEVEL SECURITY",
        "SELECT bulkhead.continue_change(max(id)) FROM bulkhead.change",
        "DELETE FROM bulkhead.chunk",
        "UPDATE bulkhead.relation SET filled = false",
        "UPDATE bulkhead.change SET actor = 'ana'",
        "SELECT bulkhead.erase_change(1)",
        "SELECT bulkhead.expire(now())",
        "SELECT bulkhead.expire_trash(1)",
    ):
        with pytest.raises(
            (errors.InsufficientPrivilege, errors.FeatureNotSupported, errors.DuplicateObject)
        ):
            run(statement)
    assert undo(change("DELETE FROM crm.t"), by=OPERATOR).restored == 1


def test_a_table_that_no_event_trigger_saw_is_adopted(run, change):
    run("EXPLAIN ANALYZE CREATE TABLE crm.stray AS SELECT 1 AS n")
    tasks.adopt_strays()
    assert undo(change("DELETE FROM crm.stray"), by=OPERATOR).restored == 1


def test_every_schema_change_is_recorded_with_who_and_when(run):
    run("CREATE TABLE crm.t (a int)")
    run("DO 'BEGIN CREATE INDEX by_a ON crm.t (a); END'")
    queries.write_sql("ALTER TABLE crm.t ADD b int", by=OPERATOR)
    run("DROP INDEX crm.by_a")

    changes = history.list_schema_changes(by=OPERATOR, app="crm")

    assert [(each.by, each.command, each.object) for each in reversed(changes)] == [
        ("agent", "CREATE SCHEMA", "crm"),
        ("agent", "CREATE TABLE", "crm.t"),
        ("agent", "CREATE INDEX", "crm.by_a"),
        ("operator", "ALTER TABLE", "crm.t"),
        ("agent", "DROP INDEX", "crm.by_a"),
    ]
    assert changes[0].at > changes[-1].at
    assert changes[1].statement == "ALTER TABLE crm.t ADD b int"


@pytest.mark.parametrize("role", [Role.CONSOLE, Role.REPORTER])
def test_only_the_narrow_roles_reach_app_tables(run, login, role):
    run("CREATE TABLE crm.copy AS SELECT 1 AS n")
    with pytest.raises(errors.InsufficientPrivilege):
        login(role).execute("TABLE crm.copy")
