"""Streaming a table or a view out as a file."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, cast

from psycopg import postgres, sql
from psycopg.types.string import TextLoader

from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import catalog, connections, links, screening, writing
from apps.tables.catalog import Column, Label, Table
from apps.tables.masks import reading
from apps.tables.names import ColumnName, TableName
from apps.tables.rows.selection import RowSelection, field
from apps.tables.sql_text import AppCode
from apps.tables.writing import write_rows

# Parallel workers would shuffle the rows, and a synchronised scan would begin in the middle.
_IN_ORDER = """
    SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL synchronize_seqscans = off
"""
# Which of a table's columns reach a view cannot be told, so every table under it counts.
_SOURCES = """
    WITH RECURSIVE sources (oid) AS (
        SELECT %s::oid
        UNION
        SELECT refobjid FROM sources JOIN pg_rewrite w ON ev_class = sources.oid
        JOIN pg_depend ON (classid, objid) = ('pg_rewrite'::regclass, w.oid)
        WHERE refclassid = 'pg_class'::regclass)
    SELECT oid FROM sources
"""
ColumnTexts = Sequence[str | None]
_BOOLEANS = {"t": "true", "f": "false", None: ""}
_PLAIN = ("int2", "int4", "int8", "numeric", "float4", "float8", "date", "time", "timestamp")


@dataclass(frozen=True)
class Export:
    table: Table
    columns: list[str]
    #: The restricted columns that it does not contain.
    left_out: list[str]
    #: Those that it has as placeholders. Of a view, they are columns of the tables under it.
    masked: list[str]
    by: Actor

    def chunks(
        self,
        format: str,
        selection: RowSelection | None = None,
        seconds: float | None = None,
        *,
        with_names: bool = False,
    ) -> Generator[bytes, None, None]:
        """`with_names`, a link is the name of its row, as in the grid, and not its key."""
        name, with_links = self.table.name, selection is not None
        selection = selection or RowSelection()
        with reading.table(name, by=self.by, seconds=seconds, with_links=with_links) as found:
            connection, table = found
            # A restricted column leaves only when it is asked for by itself.
            named = [
                c
                for c, link in table.links.items()
                if not {*link.names} & {*link.target.restricted}
            ]
            outputs = (
                links.looked_up(table, each) if with_names and each in named else field(each)
                for each in self.columns
            )
            query = sql.SQL("SELECT {} FROM {} t {} WHERE {} {}").format(
                sql.SQL(", ").join(outputs),
                table.source,
                selection.joins(table),
                selection.where(table),
                selection.order(table),
            )
            connection.execute(_IN_ORDER)
            if table.key:
                # The key's index gives the first row at once, and needs no room on disk.
                connection.execute("SET LOCAL enable_sort = off; SET LOCAL jit = off")
            yield from write_query(format, self.columns, connection, query)


@action("export a table", limited=True)
def export_table(name: TableName, include_restricted: bool = False, *, by: Actor) -> Export:
    """The columns that `by` may not see are placeholders in it."""
    if include_restricted:
        by.require(StaffRole.ADMIN, "export restricted columns")
    seen = reading.look_up(name, by=by)
    screening.screen([name.name])
    with connections.reading() as connection:
        table = catalog.table(connection, name, by=by)
        if table.kind == "view" and not include_restricted:
            _require_nothing_restricted(table, _under(connection, table))
    left_out = [] if include_restricted else table.restricted
    columns = [column.name for column in table.columns if column.name not in left_out]
    if not columns:
        option = hints.option("include_restricted")
        message = f"{name} has no column that can be exported without {option}."
        raise Refusal(message, field="include_restricted")
    masked = [ColumnName.parse(each).name for each in seen.masked]
    return Export(table, columns, left_out, [each for each in masked if each not in left_out], by)


def sources(name: TableName) -> list[int]:
    """The identities of the columns that an export of it may read, the restricted ones apart."""
    screening.screen([name.name])
    with connections.reading() as connection:
        tables = _under(connection, catalog.table(connection, name))
    columns = (c for table in tables for c in table.columns if c.label is not Label.RESTRICTED)
    return [column.identity for column in columns if column.identity]


def _under(connection: Connection, table: Table) -> list[Table]:
    if table.kind != "view":
        return [table]
    oids = {oid for (oid,) in connection.execute(_SOURCES, [table.oid])}
    # PostgreSQL does not know what a function reads.
    code = AppCode.load_named(connection)
    called = code.references(code.functions_in(table.name.sql.as_string()))
    return [
        each
        for each in catalog.tables(connection)
        if each.oid in oids or each.name.name in called.names or called.may_read_anything
    ]


def _require_nothing_restricted(view: Table, under: list[Table]) -> None:
    for table in (table for table in under if table.restricted):
        raise Refusal(
            f"The view {view.name} may show {table.name}.{table.restricted[0]}, which is "
            f"restricted. An admin can export it with {hints.option('include_restricted')}.",
            field="include_restricted",
        )


def write_query(
    format: str, columns: Sequence[str], connection: Connection, query: sql.Composed | sql.SQL
) -> Generator[bytes, None, None]:
    """Stream a file in flat memory. Closing the stream cancels the query.

    CSV takes PostgreSQL's own text, and so builds no Python values.
    """
    cursor = connection.cursor()
    rows = cast(Generator[Any, None, None], cursor.stream(query, size=writing.BATCH_ROWS))
    with cursor, closing(rows):
        if format != "csv":
            yield from write_rows(format, columns, rows)
            return
        for info in postgres.types:
            cursor.adapters.register_loader(info.oid, TextLoader)
            cursor.adapters.register_loader(info.array_oid, TextLoader)
        batches = (
            [
                _FIELDS.get(column.type_code, writing.text_fields)(texts)
                for column, texts in zip(cursor.description or (), batch, strict=True)
            ]
            for batch in writing.in_columns(rows)
        )
        yield from writing.write_fields(columns, batches)


def write_texts(columns: Sequence[Column], rows: Iterable[ColumnTexts]) -> Iterator[bytes]:
    """CSV as `write_query` makes it, of rows that have been read as PostgreSQL's text."""
    known = (c.category != "A" and postgres.types.get(c.base_type) for c in columns)
    writers = [_FIELDS.get(info.oid if info else 0, writing.text_fields) for info in known]
    batches = (
        [write(texts) for write, texts in zip(writers, batch, strict=True)]
        for batch in writing.in_columns(rows)
    )
    return writing.write_fields([column.name for column in columns], batches)


def _boolean_fields(texts: ColumnTexts) -> list[str]:
    return [_BOOLEANS[text] for text in texts]


def _zoned_fields(texts: ColumnTexts) -> list[str]:
    """PostgreSQL shortens the offset +01:00 to +01, which many readers of ISO 8601 refuse."""
    return writing.plain_fields([f"{t}:00" if t and t[-3] in "+-" else t for t in texts])


#: By type, for those that are not written as text is.
_FIELDS: dict[int, Callable[[ColumnTexts], list[str]]] = {
    postgres.types["bool"].oid: _boolean_fields,
    **{postgres.types[name].oid: _zoned_fields for name in ("timestamptz", "timetz")},
    **{postgres.types[name].oid: writing.plain_fields for name in _PLAIN},
}
