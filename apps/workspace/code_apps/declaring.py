"""Reading a site app's schema.sql as data, so that it never runs with the rights to make tables.

PostgreSQL is the parser: the script runs as the masked writer, on temporary tables, and is rolled
back. What it made is read from the catalog.
"""

import re

import psycopg
from django.conf import settings
from pydantic import ValidationError

from apps.core import postgres
from apps.core.actors import SCHEDULER
from apps.core.errors import Refusal
from apps.core.surfaces import Role
from apps.tables import connections
from apps.tables.connections import ScriptRunner
from apps.workspace.code_apps import site_tables
from apps.workspace.code_apps.releases import (
    SCHEMA,
    SQL_NAME,
    USE_A_PAGE,
    Bundle,
    Column,
    Manifest,
    Release,
    Table,
)

SECONDS = 20
PLAIN = (
    "A site app's table has plain columns, a primary key, NOT NULL and simple defaults. Use a uuid "
    "as the key, and see docs/code-apps.md."
)
OWN_TABLES = (
    f"A site app's {SCHEMA} cannot use internal tables, and names its own with no schema. "
    f"{USE_A_PAGE}"
)
_TOUCHED_APPS = """
    SELECT FROM pg_catalog.pg_locks JOIN pg_catalog.pg_class c ON c.oid = relation
    JOIN bulkhead.relation ON relid = c.oid WHERE pid = pg_catalog.pg_backend_pid()
"""


def release_of(bundle: Bundle, manifest: Manifest) -> Release:
    try:
        with connections.changing(
            SCHEDULER, f"Read {bundle.name}", seconds=SECONDS, masked=True
        ) as change:
            tables = _tables(change, bundle.files.get(SCHEMA, ""))
            release = Release(**dict(bundle), manifest=manifest, tables=tables)
            site_tables.fill(change.connection, release, schema="pg_temp")
            raise psycopg.Rollback
    except connections.QueryFailed as failure:
        is_denied = isinstance(failure.error, psycopg.errors.InsufficientPrivilege)
        raise Refusal(f"{SCHEMA}: {failure}" + f" {OWN_TABLES}" * is_denied) from failure
    with postgres.connect(settings.HOME, manifest.database, Role.CONSOLE) as connection:
        site_tables.require_fit(connection, release)
    return release


def _tables(change: connections.OpenChange, script: str) -> list[Table]:
    connection = change.connection
    connection.execute("SET LOCAL search_path = pg_temp")
    ScriptRunner(change).run(script)
    if connection.execute(_TOUCHED_APPS).rowcount:
        raise Refusal(OWN_TABLES)
    return [_table(*each) for each in site_tables.in_schema(connection, "pg_temp").items()]


def _table(name: str, found: site_tables.Found) -> Table:
    if not found.is_plain:
        raise Refusal(f"{SCHEMA}: {name} is more than an empty table. {PLAIN}")
    if not re.fullmatch(SQL_NAME, name):
        raise Refusal(f"{SCHEMA}: name {name} with lower-case letters, digits and underscores.")
    if not found.columns:
        raise Refusal(f"{SCHEMA}: {name} has no columns. Give it one, or leave it out.")
    columns = [_column(name, facts) for facts in found.columns.values()]
    return Table(name=name, key=found.key, columns=columns)


def _column(table: str, facts: dict[str, object]) -> Column:
    try:
        return Column.model_validate(facts)
    except ValidationError as error:
        part = error.errors()[0]["loc"][0]
        raise Refusal(
            f"{SCHEMA}: {table}.{facts['name']} cannot have the {part} {facts[str(part)]}. {PLAIN}"
        ) from None
