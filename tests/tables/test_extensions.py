"""The extensions that every installation has, and the refusal of all others."""

import psycopg
import pytest
from django.conf import settings
from psycopg import errors

from apps.backups import actions, records, single_table
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Database, Role
from apps.stack import cluster, provisioning, verification
from apps.stack.privileges import grants
from apps.tables import connections, labels, queries, schema_files
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from apps.tables.undo import undo

pytestmark = pytest.mark.each_postgres

CREATE_ALL = "".join(f'CREATE EXTENSION IF NOT EXISTS "{name}";' for name in cluster.EXTENSIONS)
TAGS = """
    CREATE TABLE IF NOT EXISTS crm.tags (
        code citext PRIMARY KEY, title text, id uuid DEFAULT uuid_generate_v4());
    CREATE INDEX IF NOT EXISTS by_title ON crm.tags USING gin (title gin_trgm_ops);
    INSERT INTO crm.tags VALUES ('Ab', 'Crème') ON CONFLICT DO NOTHING;
"""
USES_ALL = """
    SELECT unaccent(title), similarity(title, 'Crème'), length(digest(title, 'sha1')),
           id <> uuid_nil() FROM crm.tags WHERE code = 'aB' AND title % 'Crèmes'
"""
ANSWER = [("Creme", 1.0, 20, True)]
ONLY_THE_OPERATOR = "only the operator may add one"


def label(column, level):
    labels.set_to(ColumnName.parse(column), Label(level), by=OPERATOR)


def installed(connection):
    query = "SELECT extname, extnamespace::regnamespace::text FROM pg_extension"
    return dict(connection.execute(query).fetchall())


def problems():
    return [check for check in verification.inspect_catalog(settings.HOME) if not check.ok]


@pytest.fixture
def operator(db):
    """The superuser, who leaves the extensions as provisioning would have them."""
    with grants.connect(settings.HOME, Database.CONSOLE) as connection:
        yield connection
        connection.execute("SET session_replication_role = replica")
        connection.execute("DROP SCHEMA IF EXISTS crm CASCADE")
        for difference in cluster.extension_drift(connection):
            difference.repair()


@pytest.fixture
def backup(db):
    yield lambda: actions.create_backup(by=OPERATOR, home=settings.HOME).path
    for folder in (records.archive_folder(settings.HOME), records.index_folder(settings.HOME)):
        for path in folder.iterdir():
            path.unlink()


@pytest.mark.parametrize("search_path", ["DEFAULT", "crm", "''"])
def test_a_raw_client_uses_them_on_any_search_path(run, search_path):
    assert run(f"SET search_path = {search_path}; {CREATE_ALL} {TAGS} {USES_ALL}") == ANSWER
    assert run(f"{CREATE_ALL} SELECT current_user") == [(Role.APPS,)]


@pytest.mark.parametrize("by", [OPERATOR, AGENT])
def test_scripts_and_schema_files_ask_for_them(run, request, by):
    if by is AGENT:
        request.getfixturevalue("as_agent")
    script = f"-- CREATE EXTENSION hstore;\n{CREATE_ALL}{TAGS}"
    schema_files.apply_schema(schema_files.plan_schema("crm", script, by=by), script, by=by)
    assert schema_files.plan_schema("crm", script, by=by).is_empty
    assert list(map(tuple, queries.write_sql(CREATE_ALL + USES_ALL, by=by).rows)) == ANSWER
    with pytest.raises(Refusal, match=f"{ONLY_THE_OPERATOR}.* installed: citext, pg_trgm"):
        queries.write_sql("CREATE EXTENSION IF NOT EXISTS hstore", by=by)


def test_every_reader_uses_them(run):
    run(TAGS)
    for column in ("code", "title", "id"):
        label(f"crm.tags.{column}", "public")
    for by in (OPERATOR, Actor("vera", StaffRole.VIEWER)):
        assert queries.read_sql(USES_ALL, by=by).rows == ANSWER
    for role in (Role.REPORTER, Role.PUBLIC):
        with connections.reading(role) as connection:
            assert connection.execute(USES_ALL).fetchall() == ANSWER


def test_import_and_undo_match_a_citext_key_in_any_case(run, change, load, rows):
    run(TAGS)
    before = rows("crm.tags")
    done = load("code,title\nAB,New\n", "crm.tags", key=["code"])
    assert run("SELECT title FROM crm.tags") == [("New",)]
    undo(done.change, by=OPERATOR)
    assert rows("crm.tags") == before
    undo(change("UPDATE crm.tags SET code = 'ab'"), by=OPERATOR)
    assert rows("crm.tags") == before


def test_a_masked_citext_column_stays_masked(run, as_agent):
    run(TAGS)
    label("crm.tags.code", "confidential")
    [(code,)] = queries.read_sql("SELECT unaccent(code) FROM crm.tags", by=AGENT).rows
    assert code.startswith("masked:")
    run("UPDATE crm.tags SET code = 'aB'")
    assert queries.read_sql("SELECT code FROM crm.tags", by=AGENT).rows == [(code,)]
    for test in ("code = 'ab'", "code % 'ab'", "similarity(code, 'ab') > 0", "code <-> 'ab' < 1"):
        with pytest.raises(Refusal, match=r"needs the values of crm\.tags\.code"):
            queries.read_sql(f"SELECT 1 FROM crm.tags WHERE {test}", by=AGENT)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE EXTENSION hstore SCHEMA crm", ONLY_THE_OPERATOR),
        ("CREATE EXTENSION IF NOT EXISTS dblink", ONLY_THE_OPERATOR),
        (f"{CREATE_ALL} CREATE /* too */ EXTENSION ltree SCHEMA crm", ONLY_THE_OPERATOR),
        (
            "DO $$BEGIN EXECUTE 'CREATE EXTEN' || 'SION ltree SCHEMA crm'; END$$",
            "permission denied",
        ),
        ("DROP EXTENSION citext", "must be owner"),
        ("ALTER EXTENSION citext SET SCHEMA crm", "must be owner"),
        ("ALTER FUNCTION similarity RENAME TO format", "must be owner"),
    ],
)
def test_an_app_installs_and_changes_none(run, agent_sql, statement, message):
    with pytest.raises(errors.InsufficientPrivilege, match=message):
        run(statement)
    assert installed(agent_sql) == dict.fromkeys([*cluster.EXTENSIONS, "plpgsql"], "pg_catalog")


def test_a_name_that_is_computed_is_found_too(run):
    run("DO $$BEGIN EXECUTE format('CREATE EXTENSION IF NOT EXISTS %I', 'citext'); END$$")
    with pytest.raises(psycopg.Error, match="already exists"):
        run("CREATE EXTENSION citext")
    assert run("SELECT current_user") == [(Role.APPS,)]


def test_tables_that_use_them_are_backed_up_and_restored(run, rows, backup):
    run(TAGS)
    path = backup()
    assert actions.check_backup(by=OPERATOR, home=settings.HOME).ok
    done = single_table.restore_table(path, "crm.tags", by=OPERATOR, home=settings.HOME)
    assert done.notes == []
    assert rows(done.table) == rows("crm.tags")
    assert run(f"SELECT count(*) FROM {done.table} WHERE code = 'AB'") == [(1,)]


def test_those_that_the_operator_had_added_to_public_are_taken_over(run, operator, backup):
    operator.execute("""
        DROP EXTENSION citext, pgcrypto;
        CREATE EXTENSION citext SCHEMA public; CREATE EXTENSION pgcrypto SCHEMA public;
        REVOKE ALL ON ALL ROUTINES IN SCHEMA public FROM PUBLIC
    """)
    run("CREATE TABLE crm.old (id uuid)")
    operator.execute("ALTER TABLE crm.old ADD code public.citext DEFAULT 'Ab'")
    run("INSERT INTO crm.old DEFAULT VALUES")
    backup()
    assert actions.check_backup(by=OPERATOR, home=settings.HOME).ok
    assert [check.name for check in problems()] == ["extensions"]

    provisioning.provision_databases(settings.HOME)

    assert problems() == []
    query = "SELECT length(digest(code, 'sha1')) FROM crm.old WHERE code = 'AB'"
    assert queries.read_sql(query, by=OPERATOR).rows == [(20,)]


def test_one_that_the_operator_had_added_to_an_app_stays_there(run, operator, backup):
    operator.execute("DROP EXTENSION pg_trgm; CREATE EXTENSION pg_trgm SCHEMA crm")
    provisioning.provision_databases(settings.HOME)
    assert problems() == []
    assert installed(operator)["pg_trgm"] == "crm"
    assert run(f"{CREATE_ALL} SELECT crm.similarity('a', 'a')") == [(1.0,)]
    backup()
    assert actions.check_backup(by=OPERATOR, home=settings.HOME).ok
