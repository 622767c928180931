"""A site app's tables, in the schema app_NAME of its database. They only ever grow."""

import csv
import json
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import psycopg
from psycopg import sql

from apps.core import postgres
from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.core.surfaces import Database
from apps.workspace.code_apps.releases import Release, SiteTable

QUERY = Path(__file__).with_suffix(".sql").read_text()


class CatalogRelation(NamedTuple):
    """A relation as the catalog has it, which may be more than a `SiteTable` can say."""

    #: The fields of a `SiteColumn`, by its name.
    columns: dict[str, dict[str, Any]]
    key: list[str]
    #: It is an empty table, with nothing that its columns and its key do not tell.
    is_plain: bool


def in_schema(connection: Connection, schema: str) -> dict[str, CatalogRelation]:
    return {
        name: CatalogRelation(
            {column["name"]: column for column in json.loads(columns)}, key, is_plain
        )
        for name, columns, key, is_plain in connection.execute(QUERY, [schema])
    }


def require_fit(connection: Connection, release: Release) -> None:
    """Refuse a change that would lose data, or that the version before could not run on."""
    existing = in_schema(connection, release.schema_name)
    for table in (table for table in release.tables if table.name in existing):
        had, wanted = existing[table.name], {c.name: c.model_dump() for c in table.columns}
        if changed := [name for name, facts in had.columns.items() if wanted.get(name) != facts]:
            raise Refusal(
                f"{table.name}.{changed[0]} exists, and cannot be changed or removed. Keep it as "
                "it is, and add a column or a table."
            )
        if table.key != had.key:
            raise Refusal(f"The primary key of {table.name} cannot be changed. Add a table.")
        for column in table.columns:
            if column.name not in had.columns and column.not_null and column.default is None:
                raise Refusal(f"{table.name}.{column.name} is new and NOT NULL. Give it a default.")


def create(connection: Connection, release: Release) -> list[sql.Composed]:
    """Make what is missing, and return the statements that take it away again."""
    require_fit(connection, release)
    existing, back = in_schema(connection, release.schema_name), []
    if release.tables and not existing:
        schema = sql.Identifier(release.schema_name)
        connection.execute(sql.SQL("CREATE SCHEMA IF NOT EXISTS {}").format(schema))
    for table in release.tables:
        name = sql.Identifier(release.schema_name, table.name)
        if table.name not in existing:
            connection.execute(sql.SQL("CREATE TABLE {} ()").format(name))
            back.append(sql.SQL("DROP TABLE {}").format(name))
        had = existing[table.name].columns if table.name in existing else {}
        for column in (column for column in table.columns if column.name not in had):
            parts = name, sql.Identifier(column.name), sql.SQL(column.definition)
            connection.execute(sql.SQL("ALTER TABLE {} ADD COLUMN {} {}").format(*parts))
            back.append(sql.SQL("ALTER TABLE {} DROP COLUMN {}").format(*parts[:2]))
        if table.key and table.name not in existing:
            key = sql.SQL(", ").join(map(sql.Identifier, table.key))
            connection.execute(sql.SQL("ALTER TABLE {} ADD PRIMARY KEY ({})").format(name, key))
    return back[::-1]


def fill(connection: Connection, release: Release, *, schema: str) -> None:
    """A table in site_db holds the rows of `rows/TABLE.csv`, as reviewed, and no more."""
    shown = release.tables if release.manifest.database is Database.SITE else []
    given = {
        path: text for path, text in release.files.items() if PurePath(path).parts[0] == "rows"
    }
    for table in shown:
        name = sql.Identifier(schema, table.name)
        connection.execute(sql.SQL("DELETE FROM {}").format(name))
        if text := given.pop(f"rows/{table.name}.csv", "").strip("\n"):
            _copy(connection, name, table, text)
    if any(given):
        raise Refusal(f"{min(given)} is not rows/TABLE.csv for a table of this app in site_db.")


def _copy(connection: Connection, name: sql.Identifier, table: SiteTable, text: str) -> None:
    header = next(csv.reader(text[:10_000].splitlines()))
    columns = sql.SQL(", ").join(sql.Identifier(each.strip().lower() or "?") for each in header)
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv, HEADER)").format(name, columns)
    try:
        connection.execute("SET LOCAL datestyle = 'ISO, YMD'; SET LOCAL timezone = 'UTC'")
        with connection.cursor().copy(statement) as copy:
            copy.write(text)
    except psycopg.Error as error:
        raise Refusal(
            f"rows/{table.name}.csv: {postgres.explain(error)} Write it with commas, ISO dates, "
            "and the columns' names on its first line."
        ) from None
