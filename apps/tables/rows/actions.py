"""Changing all the rows that someone has picked. Each change is one that can be undone.

The agent changes rows only with SQL and `writes`, under the masked role and the safeguard.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.utils.text import Truncator
from psycopg import sql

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
from apps.tables.rows import typed
from apps.tables.rows.errors import in_plain_words
from apps.tables.rows.grid import Texts
from apps.tables.rows.selection import RowSelection, own_address, row_hash

MAX_SECONDS = 300

_CHECKSUM = """
    SELECT count(*), sum(('x' || left(hash, 16))::bit(64)::bigint)
    FROM (SELECT {hash} AS hash FROM {table} t WHERE {where}) hashes
"""


@dataclass(frozen=True)
class EditedRows:
    change: int
    #: What it did, cascades and the work of triggers included.
    summary: str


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
    what = f"Set {column} to {_quoted(value)}" if value else f"Empty {column}"
    try:
        values = {column: typed.read_one(table, column, value or "", by=by)}
        _update(table, values)  # So that a bad value is refused before the question.
        confirm(f"{what} in {counted(shown[0], 'row')} of {name}? You can undo it.", shown)
        with _changing(name, f"Set {column} in rows of {name}", values, by) as (change, table):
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
        return _run_on(shown, change, table, selection, delete)


def described(change: OpenChange) -> EditedRows:
    effects = history.change(change.connection, change.id).effects
    if not effects:
        raise Refusal("No row was changed: nothing would differ, or a trigger prevented it.")
    summary = "; ".join(map(str, effects))
    return EditedRows(change.id, f"{summary[0].upper()}{summary[1:]}.")


def _look_at(name: TableName, selection: RowSelection, by: Actor) -> tuple[Table, tuple[int, int]]:
    """The table as `by` sees it, and the checksum of the rows that they are asked about."""
    with reading.table(name, by=by, seconds=MAX_SECONDS, with_links=True) as (connection, table):
        require_editable(table)
        shown = _checksum(connection, table, selection.where(table))
    if not shown[0]:
        raise NotFound("No row was changed, because none of those rows is there now.")
    return table, shown


def _checksum(connection: Connection, table: Table, where: sql.Composable) -> tuple[int, int]:
    """How many rows there are, and a sum of their hashes. Masked values count as placeholders."""
    query = sql.SQL(_CHECKSUM).format(
        hash=row_hash(table, own_address(table)), table=table.source, where=where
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
    name: TableName, summary: str, values: Texts, by: Actor
) -> Iterator[tuple[OpenChange, Table]]:
    with connections.reading() as connection:
        table = catalog.table(connection, name, by=by)
    require_editable(table)
    with (
        in_plain_words(table, values, by=by),
        connections.changing(by, summary, seconds=MAX_SECONDS) as change,
    ):
        yield change, reading.linked(change.connection, as_seen(change, table), by=by)


def require_editable(table: Table) -> None:
    if table.kind != "table":
        raise Refusal(f"{table.name} is a {table.kind}. Edit the tables that it reads.")


def as_seen(change: OpenChange, table: Table) -> Table:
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
    return sql.SQL("UPDATE {} t SET ({}) = ROW({})").format(table.name.sql, *_pairs(values))


def _pairs(values: Texts) -> tuple[sql.Composed, sql.Composed]:
    return sql.SQL(", ").join(map(sql.Identifier, values)), sql.SQL(", ").join(values.values())


def _quoted(text: str | None) -> str:
    return f"“{Truncator(text or '').chars(200)}”"
