"""Reading rows, and changing them by hand. Each change is one that can be undone.

The agent changes rows only with SQL and `writes`, under the masked role and the safeguard.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from django.utils.text import Truncator
from psycopg import sql
from pydantic import Field

from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Outdated, Refusal
from apps.core.postgres import Connection
from apps.core.text import counted
from apps.tables import catalog, connections, history
from apps.tables.catalog import Table
from apps.tables.connections import OpenChange
from apps.tables.masks import Mask, reading
from apps.tables.names import TableName
from apps.tables.rows.errors import in_plain_words
from apps.tables.rows.selection import (
    STORED_ORDER,
    RowSelection,
    as_text,
    field,
    literal,
    own_address,
)

PAGE_ROWS, MAX_PAGE_ROWS = 50, 1_000
#: Counting stops here, so that a page of a large table costs no more than one of a small table.
MAX_COUNTED = 10_000
#: The most characters of a value that a page of rows, and a single row, fetch.
IN_A_PAGE, IN_FULL = 300, 100_000
MAX_SECONDS = 300

#: By column, a value as PostgreSQL spells it or as someone typed it. None is NULL.
Texts = dict[str, str | None]

_CHECKSUM = """
    SELECT count(*), sum(('x' || left(hash, 16))::bit(64)::bigint)
    FROM (SELECT md5(concat({address}, ROW({cells}))) AS hash FROM {table} t WHERE {where}) hashes
"""


@dataclass(frozen=True)
class TableRow:
    #: As its reader sees it.
    table: Table
    address: str | None
    #: A value longer than `most` has been cut.
    texts: Texts
    most: int

    def is_cut(self, column: str) -> bool:
        return len(self.texts[column] or "") > self.most


@dataclass(frozen=True)
class RowPage:
    table: Table
    rows: list[TableRow]
    number: int
    #: The place of its first row among all, counting from 1.
    first: int
    has_next: bool
    #: Such as "830", "about 1,000,000" or "more than 10,000".
    total: str

    @property
    def last(self) -> int:
        return self.first + len(self.rows) - 1


@dataclass(frozen=True)
class EditedRows:
    change: int
    #: What it did, cascades and the work of triggers included.
    summary: str


@action("read tables", limited=True)
def read_rows(
    name: TableName,
    selection: RowSelection,
    page: Annotated[int, Field(ge=1, lt=10**12)] = 1,
    size: Annotated[int, Field(ge=1, le=MAX_PAGE_ROWS)] = PAGE_ROWS,
    *,
    by: Actor,
) -> RowPage:
    with reading.table(name, by=by) as (connection, table):
        if not (selection.sort or table.key):
            connection.execute(STORED_ORDER)
        skipped = (page - 1) * size
        rest = sql.SQL("{} {} OFFSET {} LIMIT {}").format(
            selection.where(table), selection.order(table), skipped, size + 1
        )
        rows = _fetch(connection, table, rest, IN_A_PAGE)
        has_next = len(rows) > size
        is_last = not has_next and (rows or not skipped)
        total = f"{skipped + len(rows):,}" if is_last else _total(connection, table, selection)
    return RowPage(table, rows[:size], page, skipped + 1, has_next, total)


@action("read tables", limited=True)
def read_row(name: TableName, address: str, *, by: Actor) -> TableRow:
    with reading.table(name, by=by) as (connection, table):
        return _one(connection, table, RowSelection(addresses=(address,)).where(table))


@action("change tables", role=StaffRole.MEMBER, agent=False, limited=True)
def add_row(name: TableName, values: Texts, *, by: Actor) -> EditedRows:
    """Columns that are not given get their defaults."""
    with _changing(name, f"Add a row to {name}", values, by, is_new=True) as (change, table):
        given = sql.SQL("({}) VALUES ({})" if values else "DEFAULT VALUES")
        insert = sql.SQL("INSERT INTO {} {}").format(name.sql, given.format(*_pairs(table, values)))
        change.connection.execute(insert)
        return described(change)


@action("change tables", role=StaffRole.MEMBER, agent=False, limited=True)
def edit_row(
    name: TableName,
    address: str,
    values: Annotated[Texts, Field(min_length=1)],
    seen: Texts,
    *,
    by: Actor,
) -> EditedRows:
    """Set some of a row's columns, unless one in `seen` no longer has the value given there."""
    # This screens first, since a refusal below quotes a value, which may have just been copied in.
    _update(reading.look_up(name, by=by), values)
    with _changing(name, f"Edit a row of {name}", values, by) as (change, table):
        table, selection = _as_seen(change, table), RowSelection(addresses=(address,))
        now = _one(change.connection, table, _locking(table, selection)).texts
        for column, text in seen.items():
            if plain_newlines(now[table.column(column).name]) != plain_newlines(text):
                theirs = table.column(column).for_people(now[column])
                what = f"changed to {_quoted(theirs)}" if theirs else "emptied"
                message = f"{column} was {what} while you had this row open, so nothing was saved."
                raise Outdated(message, field=column, now=now[column])
        change.connection.execute(_update(table, values) + _where(table, selection))
        return described(change)


@action("change tables", role=StaffRole.MEMBER, agent=False, limited=True)
def set_column(
    name: TableName,
    selection: RowSelection,
    column: str,
    value: str | None,
    *,
    by: Actor,
    confirm: Confirm,
) -> EditedRows:
    table, shown = _look_at(name, selection, by)
    values = {column: value}
    what = f"Set {column} to {_quoted(value)}" if value else f"Empty {column}"
    try:
        _update(table, values)  # So that a bad value is refused before the question.
        confirm(f"{what} in {counted(shown[0], 'row')} of {name}? You can undo it.", shown)
        with _changing(name, f"Set {column} in rows of {name}", values, by) as (change, table):
            table = _as_seen(change, table)
            return _run_on(shown, change, table, selection, _update(table, values))
    except Refusal as refusal:
        refusal.field = refusal.field and "value"
        raise


@action("change tables", role=StaffRole.MEMBER, agent=False, limited=True)
def delete_rows(
    name: TableName, selection: RowSelection, *, by: Actor, confirm: Confirm
) -> EditedRows:
    table, shown = _look_at(name, selection, by)
    others = ", ".join(
        sorted({str(key.source) for key in table.foreign_keys if key.target == name})
    )
    too = f" Rows of {others} that refer to what is deleted may go too." if others else ""
    confirm(f"Delete {counted(shown[0], 'row')} of {name}?{too} You can undo it.", shown)
    with _changing(name, f"Delete rows of {name}", {}, by) as (change, table):
        delete = sql.SQL("DELETE FROM {} t").format(name.sql)
        return _run_on(shown, change, _as_seen(change, table), selection, delete)


def described(change: OpenChange) -> EditedRows:
    effects = history.change(change.connection, change.id).effects
    if not effects:
        raise Refusal("No row was changed: nothing would differ, or a trigger prevented it.")
    summary = "; ".join(map(str, effects))
    return EditedRows(change.id, f"{summary[0].upper()}{summary[1:]}.")


def plain_newlines(text: str | None) -> str:
    """Browsers send every line break as CR LF."""
    return (text or "").replace("\r\n", "\n").replace("\r", "\n")


def _fetch(connection: Connection, table: Table, rest: sql.Composable, most: int) -> list[TableRow]:
    names = [column.name for column in table.columns]
    # One array, since a table can have nearly as many columns as a query can return.
    query = sql.SQL("SELECT {}, ARRAY[{}]::text[] FROM {} t WHERE {}").format(
        own_address(table),
        sql.SQL(", ").join(as_text(field(name), most=most + 1) for name in names),
        table.source,
        rest,
    )
    return [
        TableRow(table, address, dict(zip(names, texts, strict=True)), most)
        for address, texts in connection.execute(query)
    ]


def _one(connection: Connection, table: Table, where: sql.Composable) -> TableRow:
    for row in _fetch(connection, table, where, IN_FULL):
        return row
    raise NotFound(f"That row of {table.name} has been changed or deleted.")


def _total(connection: Connection, table: Table, selection: RowSelection) -> str:
    query = sql.SQL("SELECT count(*) FROM (SELECT FROM {} t WHERE {} LIMIT {}) AS counted")
    counting = query.format(table.source, selection.where(table), MAX_COUNTED + 1)
    (count,) = next(connection.execute(counting))
    if count <= MAX_COUNTED:
        return f"{count:,}"
    if not selection.is_narrowed and (table.estimated_rows or 0) > MAX_COUNTED:
        return f"about {table.estimated_rows:,}"
    return f"more than {MAX_COUNTED:,}"


def _look_at(name: TableName, selection: RowSelection, by: Actor) -> tuple[Table, tuple[int, int]]:
    """The table as `by` sees it, and the checksum of the rows that they are asked about."""
    with reading.table(name, by=by, seconds=MAX_SECONDS) as (connection, table):
        require_editable(table)
        shown = _checksum(connection, table, selection.where(table))
    if not shown[0]:
        raise NotFound("No row was changed, because none of those rows is there now.")
    return table, shown


def _checksum(connection: Connection, table: Table, where: sql.Composable) -> tuple[int, int]:
    """How many rows there are, and a sum of their hashes. Masked values count as placeholders."""
    # Not t.*, which in a mask's view has more columns than in the table.
    cells = sql.SQL(", ").join(sql.Identifier("t", column.name) for column in table.columns)
    query = sql.SQL(_CHECKSUM).format(
        address=own_address(table), cells=cells, table=table.source, where=where
    )
    count, total = next(connection.execute(query))
    return count, int(total or 0)


def _run_on(
    shown: tuple[int, int],
    change: OpenChange,
    table: Table,
    selection: RowSelection,
    statement: sql.Composed,
) -> EditedRows:
    """Run an UPDATE or DELETE on the rows that were shown, or not at all."""
    connection = change.connection
    is_same = _checksum(connection, table, _locking(table, selection)) == shown
    # Those rows are locked now, but another can still come to match.
    if not is_same or connection.execute(statement + _where(table, selection)).rowcount > shown[0]:
        raise Outdated("Nothing was changed, because those rows have just changed. Try again.")
    return described(change)


@contextmanager
def _changing(
    name: TableName, summary: str, values: Texts, by: Actor, *, is_new: bool = False
) -> Iterator[tuple[OpenChange, Table]]:
    with connections.reading() as connection:
        table = catalog.table(connection, name, by=by)
    require_editable(table)
    with (
        in_plain_words(table, values, by=by, is_new=is_new),
        connections.changing(by, summary, seconds=MAX_SECONDS) as change,
    ):
        yield change, table


def require_editable(table: Table) -> None:
    if table.kind != "table":
        raise Refusal(f"{table.name} is a {table.kind}. Edit the tables that it reads.")


def _as_seen(change: OpenChange, table: Table) -> Table:
    """A search or an address means what it meant on the screen, which may show placeholders."""
    if not Mask.load(change.connection, change.by).columns.get(table.oid):
        return table
    # Rows are then found by where they lie, so they must stay there.
    lock = sql.SQL("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE").format(table.name.sql)
    change.connection.execute(lock)
    return reading.through_masks(change.connection, table, by=change.by)


def _locking(table: Table, selection: RowSelection) -> sql.Composed:
    """A table with masks is locked whole already."""
    return selection.where(table) + sql.SQL("" if table.mask_view else " FOR UPDATE")


def _where(table: Table, selection: RowSelection) -> sql.Composed:
    where = " WHERE {1}"
    if table.mask_view:
        where = " WHERE (t.tableoid, t.ctid) IN (SELECT t.tableoid, t.ctid FROM {0} t WHERE {1})"
    return sql.SQL(where).format(table.source, selection.where(table))


def _update(table: Table, values: Texts) -> sql.Composed:
    for name in (name for name in values if table.column(name).is_masked):
        raise NotAllowed(f"{name} is restricted, so only an admin can change it here.", field=name)
    return sql.SQL("UPDATE {} t SET ({}) = ROW({})").format(table.name.sql, *_pairs(table, values))


def _pairs(table: Table, values: Texts) -> tuple[sql.Composed, sql.Composed]:
    literals = (literal(table.column(name), text) for name, text in values.items())
    return sql.SQL(", ").join(map(sql.Identifier, values)), sql.SQL(", ").join(literals)


def _quoted(text: str | None) -> str:
    return f"“{Truncator(text or '').chars(200)}”"
