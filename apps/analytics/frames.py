"""Rows travel between files and engines in frames, with each value as PostgreSQL spells it."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from psycopg import Cursor, sql

from apps.analytics.events import Column, EventTable, Kind

if TYPE_CHECKING:
    from polars import DataFrame

FRAME_BYTES = 4 * 1024**2


def expression(column: Column) -> sql.Composable:
    """A type that ClickHouse lacks is compared as text on both engines."""
    name = sql.Identifier(column.name)
    return sql.SQL("{}::text").format(name) if column.kind is Kind.TEXT else name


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
