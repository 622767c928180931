"""What a site app's tables hold, for staff."""

from dataclasses import dataclass
from typing import Any

from django.db import connections
from psycopg import sql

from apps.workspace.code_apps.releases import Release, Table

SHOWN = 200


@dataclass(frozen=True)
class Sample:
    table: Table
    count: int
    rows: list[tuple[Any, ...]]


def latest(release: Release, table: Table) -> Sample:
    """Rows are only ever added, so without a time their place on disk tells which are newest."""
    moments = (
        sql.Identifier(c.name) for c in table.columns if c.default in ("now()", "CURRENT_TIMESTAMP")
    )
    query = sql.SQL("SELECT count(*) OVER (), {} FROM {} ORDER BY {} DESC LIMIT {}").format(
        sql.SQL(", ").join(sql.Identifier(column.name) for column in table.columns),
        sql.Identifier(release.schema_name, table.name),
        next(moments, sql.SQL("ctid")),
        SHOWN,
    )
    with connections[release.manifest.database.alias].cursor() as cursor:
        cursor.execute(query.as_string())
        rows = cursor.fetchall()
    return Sample(table, rows[0][0] if rows else 0, [row[1:] for row in rows])
