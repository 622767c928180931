"""An app's own dump, taken and loaded as the agent."""

import re
import subprocess

import pytest
from django.conf import settings
from psycopg import errors

from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.surfaces import Database, Role
from apps.stack import programs
from apps.tables import erasing
from apps.tables.names import TableName
from tests.tables.labelling import decide, labels_of
from tests.tables.tools.conftest import failed_checks

pytestmark = pytest.mark.each_postgres

APP = """
    COMMENT ON SCHEMA crm IS 'Sales';
    CREATE TYPE crm.stage AS ENUM ('new', 'won');
    CREATE TABLE crm.leads (id serial PRIMARY KEY, code citext UNIQUE, stage crm.stage, fruit text,
                            tree text);
    COMMENT ON COLUMN crm.leads.code IS 'In any case';
    CREATE INDEX ON crm.leads USING gin (fruit gin_trgm_ops);
    CREATE TABLE crm.calls (id int GENERATED ALWAYS AS IDENTITY, lead int REFERENCES crm.leads,
                            minutes int, seconds int GENERATED ALWAYS AS (60 * minutes) STORED)
    PARTITION BY RANGE (minutes);
    CREATE TABLE crm.any_calls PARTITION OF crm.calls DEFAULT;
    CREATE FUNCTION crm.tidy() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.code := trim(NEW.code); RETURN NEW; END';
    CREATE TRIGGER tidy BEFORE INSERT ON crm.leads FOR EACH ROW EXECUTE FUNCTION crm.tidy();
    INSERT INTO crm.leads (code, stage, fruit, tree)
    VALUES ('Ab', 'won', 'quince', 'sapote'), ('cD', 'new', 'medlar', NULL);
    INSERT INTO crm.calls (lead, minutes) VALUES (1, 5);
    CREATE VIEW crm.won AS SELECT id FROM crm.leads WHERE stage = 'won' AND code = 'AB';
    CREATE MATERIALIZED VIEW crm.busy AS SELECT lead FROM crm.calls
"""
CLOSED = {"fruit": "confidential", "tree": "restricted"}
#: How every dump begins.
AS_A_DUMP = "SET check_function_bodies = false; SET row_security = off"
NOT_BY_HAND = "follow the columns' labels, and are not granted by hand"


def as_agent(program, *arguments):
    where = ["--host", settings.HOME.socket_dir, "--username", Role.AGENT]
    command = [programs.postgres_folder(settings.HOME) / program, *where, *arguments]
    done = subprocess.run([*command, "--dbname", Database.CONSOLE], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def definitions():
    text = as_agent("pg_dump", "--schema=crm", "--schema-only", "--no-privileges")
    return re.sub(r"(?m)^\\(un)?restrict .*", "", text)


@pytest.fixture
def app(run):
    run(APP)
    for column, label in CLOSED.items():
        decide(f"crm.leads.{column}", label)
    decide("crm.leads.stage", "public")


@pytest.fixture
def dump(app, tmp_path):
    """`dump(format, …)` takes one, and returns the function that loads it."""

    def dump(format, *, clean=False, one_transaction=False):
        file = tmp_path / "crm.dump"
        cleaning, single = ["--clean", "--if-exists"] * clean, ["-1"] * one_transaction
        options = ["--schema=crm", f"--format={format}", f"--file={file}"]
        if format == "plain":
            as_agent("pg_dump", *options, *cleaning)
            return lambda: as_agent("psql", "-X", "-v", "ON_ERROR_STOP=1", *single, "-f", file)
        as_agent("pg_dump", *options)
        return lambda: as_agent("pg_restore", *cleaning, *single, file)

    return dump


@pytest.mark.parametrize(
    ("format", "clean", "one_transaction"),
    [
        ("plain", False, False),
        ("plain", True, True),
        ("custom", False, True),
        ("custom", True, False),
    ],
)
def test_a_dump_loads_again_and_that_is_undone(
    dump, run, contents, undone_afterwards, format, clean, one_transaction
):
    saved = definitions(), contents()
    load = dump(format, clean=clean, one_transaction=one_transaction)
    run("UPDATE crm.leads SET stage = 'new'")
    with undone_afterwards():
        if not clean:
            run("DROP SCHEMA crm CASCADE")
        load()
        assert (definitions(), contents()) == saved
        assert CLOSED.items() <= labels_of("crm.leads").items()
    assert definitions() == saved[0]
    assert CLOSED.items() <= labels_of("crm.leads").items()


def test_an_older_dump_does_not_open_a_column_that_was_closed_since(dump, login):
    load = dump("plain", clean=True)
    decide("crm.leads.stage", "confidential")
    load()
    assert labels_of("crm.leads")["stage"] == "confidential"
    for role in (Role.PUBLIC, Role.REPORTER, Role.VIEWER):
        with pytest.raises(errors.InsufficientPrivilege):
            login(role).execute("SELECT stage FROM crm.leads")
    assert failed_checks() == []


def test_labels_come_back_after_the_table_has_left_the_trash(dump, run):
    load = dump("custom")
    run("DROP SCHEMA crm CASCADE")
    erasing.erase_table(TableName.parse("crm.leads"), by=OPERATOR, confirm=agreed)
    load()
    assert CLOSED.items() <= labels_of("crm.leads").items()


@pytest.mark.parametrize(
    "statement",
    [
        "GRANT SELECT ON crm.leads TO bulkhead_reporter",
        "GRANT SELECT (tree) ON crm.leads TO bulkhead_public",
        "GRANT ALL ON ALL TABLES IN SCHEMA crm TO bulkhead_viewer",
        "GRANT CREATE ON SCHEMA crm TO bulkhead_reader",
        "REVOKE ALL ON crm.leads FROM bulkhead_reader",
        "DO 'BEGIN GRANT SELECT ON crm.leads TO bulkhead_masked; EXCEPTION WHEN others THEN END'",
    ],
)
def test_a_dumps_grant_changes_nothing(app, run, statement):
    run(f"{AS_A_DUMP}; {statement}")
    assert failed_checks() == []


def test_a_grant_that_no_dump_has_is_refused(app, run):
    with pytest.raises(errors.InsufficientPrivilege, match=NOT_BY_HAND):
        run("GRANT SELECT ON TABLE crm.leads TO bulkhead_reader")
    for statement in (
        "GRANT SELECT ON crm.leads TO PUBLIC",
        "GRANT SELECT (tree) ON crm.leads TO bulkhead_site",
        "GRANT SELECT ON crm.leads TO bulkhead_reader WITH GRANT OPTION",
        "GRANT SELECT (id) ON crm.leads TO bulkhead_reporter WITH GRANT OPTION",
        "GRANT EXECUTE ON FUNCTION crm.tidy TO bulkhead_console",
        "REVOKE USAGE ON TYPE crm.stage FROM PUBLIC",
        "REVOKE DELETE ON crm.leads FROM bulkhead_apps",
        "REVOKE ALL ON SCHEMA crm FROM bulkhead_apps",
        "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO bulkhead_reporter",
    ):
        with pytest.raises(errors.InsufficientPrivilege, match=NOT_BY_HAND):
            run(f"{AS_A_DUMP}; {statement}")
    assert failed_checks() == []


def test_an_app_table_gets_no_other_owner(app, run):
    for owner in (Role.AGENT, Role.READER, Role.OWNER):
        with pytest.raises(errors.InsufficientPrivilege):
            run(f"{AS_A_DUMP}; ALTER TABLE crm.leads OWNER TO {owner}")
    assert failed_checks() == []
