"""Event rows and tables on PostgreSQL's side.

Rows travel between files and engines in Polars frames, with each value as PostgreSQL spells it.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from psycopg import Cursor, sql

from apps.analytics.events import ColumnKind, EventColumn, EventTable
from apps.core.postgres import Connection
from apps.tables import catalog
from apps.tables.names import TableName

if TYPE_CHECKING:
    from polars import DataFrame

FRAME_BYTES = 4 * 1024**2


def expression(column: EventColumn) -> sql.Composable:
    """A type that ClickHouse lacks is compared as text on both engines."""
    name = sql.Identifier(column.name)
    return sql.SQL("{}::text").format(name) if column.kind is ColumnKind.TEXT else name


def select(table: EventTable, source: sql.Composable) -> sql.Composed:
    columns = sql.SQL(", ").join(map(expression, table.columns))
    return sql.SQL("SELECT {} FROM {}").format(columns, source)


def copy_out(cursor: Cursor[Any], query: sql.Composable, width: int) -> Iterator["DataFrame"]:
    csv = bytearray()
    with cursor.copy(sql.SQL("COPY ({}) TO STDOUT (FORMAT csv)").format(query)) as rows:
        for row in rows:
            csv += row
            if len(csv) >= FRAME_BYTES:
                yield from_csv(csv, width)
                csv.clear()
    if csv:
        yield from_csv(csv, width)


def copy_in(cursor: Cursor[Any], target: sql.Composable, frames: Iterable["DataFrame"]) -> int:
    with cursor.copy(sql.SQL("COPY {} FROM STDIN (FORMAT csv)").format(target)) as copy:
        for frame in frames:
            copy.write(frame.write_csv(include_header=False, quote_style="non_numeric"))
    return cursor.rowcount


def from_csv(csv: bytes | bytearray, width: int) -> "DataFrame":
    import polars  # It is slow to load, and a query needs none of it.

    header = ",".join(map(str, range(width))).encode() + b"\n"
    return polars.read_csv(header + csv, infer_schema=False)


def create_table(
    connection: Connection, name: TableName, columns: Sequence[EventColumn]
) -> catalog.Table:
    """Make an app table. Each column has at least its label from the start."""
    catalog.ensure_app(connection, name.app)
    # PostgreSQL or the file reader spelled each type.
    definitions = (sql.Identifier(each.name) + sql.SQL(f" {each.type}") for each in columns)
    statement = sql.SQL("CREATE TABLE {} ({})").format(name.sql, sql.SQL(", ").join(definitions))
    connection.execute(statement)
    oid = catalog.table(connection, name).oid
    for column in columns:
        catalog.raise_label(connection, oid, column.name, column.label)
    return catalog.table(connection, name)
