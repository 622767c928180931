"""What a site app's tables hold, for staff and the agent.

What visitors send has no labels, so the detector decides at each read which columns are masked.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db import connections
from django.utils.crypto import salted_hmac
from psycopg import sql

from apps.core import postgres
from apps.core.actors import Actor
from apps.core.postgres import Connection
from apps.core.surfaces import Database, Role
from apps.tables import masks, personal_data, sql_text
from apps.tables.names import TableName
from apps.workspace.code_apps import site_tables
from apps.workspace.code_apps.releases import Release, SiteTable

SHOWN = 200
#: How many of the latest rows the detector reads.
JUDGED = 2_000

_PLACEHOLDER = (
    "{prefix} || left(encode(sha256(convert_to({key} || {name}::text, 'UTF8')), 'hex'), 16) "
    "AS {name}"
)


@dataclass(frozen=True)
class LatestRows:
    table: SiteTable
    count: int
    rows: list[Sequence[Any]]


def latest(release: Release, table: SiteTable, *, by: Actor) -> LatestRows:
    """Rows are only ever added, so without a time their place on disk tells which are newest."""
    name, database = TableName(release.schema_name, table.name), release.manifest.database
    moments = (c.name for c in table.columns if c.default in ("now()", "CURRENT_TIMESTAMP"))
    with (
        connections[database.alias].wrap_database_errors,
        postgres.connect(settings.HOME, database, Role.CONSOLE) as connection,
    ):
        is_masked = database is Database.BRIDGE and masks.sees_only_open(by)
        types = {column.name: column.type for column in table.columns}
        personal = _personal(connection, name, types) if is_masked else []
        query = sql.SQL("SELECT count(*) OVER (), {} FROM {} t ORDER BY {} DESC LIMIT {}").format(
            _terms(list(types), personal),
            name.sql,
            sql.Identifier("t", next(moments, "ctid")),
            SHOWN,
        )
        rows = connection.execute(query).fetchall()
    return LatestRows(table, rows[0][0] if rows else 0, [row[1:] for row in rows])


def with_masks(connection: Connection, query: str) -> tuple[str, list[str]]:
    """The query with masks in place of site apps' tables, and the columns that they hide."""
    tokens = sql_text.tokens(query)
    aliases: dict[TableName, str] = {}
    tables: list[sql.Composed] = []
    masked: list[str] = []
    replacements: dict[sql_text.SqlToken, str] = {}
    for app, dot, table in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if not (dot.text == "." and table.name and app.name and app.name.startswith("app_")):
            continue
        name = TableName(app.name, table.name)
        if name not in aliases:
            if (found := site_tables.in_schema(connection, name.app).get(name.name)) is None:
                continue
            types = {column: facts["type"] for column, facts in found.columns.items()}
            personal = _personal(connection, name, types)
            masked += [f"{name}.{column}" for column in personal]
            aliases[name] = str(name) if name.name in aliases.values() else name.name
            parts = sql.Identifier(aliases[name]), _terms(list(types), personal), name.sql
            tables.append(sql.SQL("{} AS (SELECT {} FROM {})").format(*parts))
        replacements |= {app: "", dot: "", table: sql.Identifier(aliases[name]).as_string()}
    if not masked:
        return query, []
    replacements |= {tokens[-1]: ""} if tokens[-1].text == ";" else {}
    definitions = sql.SQL(", ").join(tables).as_string(connection)
    inner = sql_text.replaced(query, replacements)
    return f"WITH {definitions} SELECT * FROM ({inner}\n) AS query", masked


def _personal(connection: Connection, table: TableName, types: dict[str, str]) -> list[str]:
    texts = sql.SQL(", ").join(sql.SQL("{}::text").format(sql.Identifier(name)) for name in types)
    query = sql.SQL("SELECT {} FROM {} ORDER BY ctid DESC LIMIT {}")
    rows = connection.execute(query.format(texts, table.sql, JUDGED)).fetchall()
    return [
        name
        for place, (name, type) in enumerate(types.items())
        if personal_data.classify(
            name,
            type,
            [row[place] for row in rows if row[place]],
            table=table.name,
            neighbours=[other for other in types if other != name],
        )
    ]


def _terms(columns: list[str], personal: list[str]) -> sql.Composed:
    key = salted_hmac("workspace.submissions", "").hexdigest()
    return sql.SQL(", ").join(
        sql.SQL(_PLACEHOLDER if name in personal else "{name}").format(
            prefix=masks.PREFIX, key=key, name=sql.Identifier(name)
        )
        for name in columns
    )
