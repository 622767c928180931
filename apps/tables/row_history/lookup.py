"""From a key, as its reader sees it, to the real row or to the key of one that was deleted."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.conf import settings
from psycopg import sql

from apps.core.actors import Actor
from apps.core.errors import NotFound, Refusal
from apps.core.postgres import Connection
from apps.tables import catalog, masks
from apps.tables.catalog import Table
from apps.tables.masks import Mask
from apps.tables.masks.reading import through_masks
from apps.tables.masks.views import PLACEHOLDER
from apps.tables.names import TableName
from apps.tables.row_history.records import Cells, TableRecords
from apps.tables.row_history.versions import Walk
from apps.tables.rows import selection

_ROOT = """
    SELECT id, bulkhead.key_of(id) FROM bulkhead.relation
    WHERE relid = (SELECT root_relid FROM bulkhead.relation WHERE relid = %s)
"""
_LOWERED = """
    SELECT name, max(c.id) FROM bulkhead.attribute JOIN bulkhead.change c ON began_at < lowered_at
    WHERE relation_id = %s AND lowered_from > %s::bulkhead.label GROUP BY name
"""
_DELETING = """
    SELECT DISTINCT change_id FROM bulkhead.chunk WHERE (relation_id, operation) = (%s, 'DELETE')
"""


@dataclass(frozen=True)
class Row:
    connection: Connection
    table: Table
    mask: Mask
    #: By column, the last change from before its label was lowered to what the reader may see.
    lowered: dict[str, int]
    records: TableRecords
    #: Empty if the table has none.
    key: Cells
    #: Its real values now, or None if it is not there.
    cells: Cells | None
    #: The condition on `t` that picks it.
    place: sql.Composable

    @property
    def masked(self) -> list[str]:
        return self.mask.columns.get(self.table.oid, [])

    def walk(self) -> Walk:
        key = self.key or dict(self.cells or {})
        return Walk(self.table, self.records, key, self.cells, keyless=not self.key)

    def closed_in(self, change: int) -> set[str]:
        """The open columns that were closed to the reader then, and whose old values still are."""
        return {name for name, until in self.lowered.items() if change <= until}

    def shown(self, rows: list[tuple[Cells | None, int]]) -> list[Cells | None]:
        """Each row, as of its change, with placeholders for what the reader may not see."""
        shown = [(row and dict(row), self.closed_in(change)) for row, change in rows]
        for name in {*self.masked, *self.lowered}:
            having = [
                row
                for row, closed in shown
                if row and row.get(name) is not None and name in (*self.masked, *closed)
            ]
            texts = [row[name] or "" for row in having]
            hidden = _placeholders(self.connection, self.table.column(name), texts)
            for row, text in zip(having, hidden, strict=True):
                row[name] = text
        return [row for row, _ in shown]


def find(
    connection: Connection,
    name: TableName,
    key: str | Sequence[str],
    *,
    by: Actor,
    lock: bool = False,
) -> Row:
    """It leaves the transaction in the time zone that values are recorded in."""
    table, mask = catalog.table(connection, name), Mask.load(connection, by)
    if table.kind != "table":
        raise Refusal(f"{name} is a {table.kind}. Only the rows of a table have a history.")
    lowered = dict(connection.execute(_LOWERED, [table.id, masks.clearance(by).value]).fetchall())
    root_id, key_ids = next(connection.execute(_ROOT, [table.oid]))
    names = table.key or [table_column.name for table_column in _having(table, key_ids or ())]
    stored = [c for c in table.columns if not c.is_generated or c.name in names]
    records = TableRecords(connection, root_id, {c.id: c for c in stored if c.id})
    given = (
        selection.parse_address(table, key) if isinstance(key, str) else _by_name(table, names, key)
    )
    seen = through_masks(connection, table, by=by) if table.oid in mask.columns else table
    found = _place(connection, table, seen, given, lock)
    gone = None if found or set(given) != set(names) else _deleted_key(records, seen, given)
    connection.execute("SET LOCAL timezone = 'UTC'; SET LOCAL lc_monetary = 'C'")
    if found is None:
        if gone is None:
            raise NotFound(f"{name} has no such row, and no record of one.")
        gone = {column: _spelled(connection, table, column, gone[column]) for column in gone}
        return Row(connection, table, mask, lowered, records, gone, None, sql.SQL("false"))
    texts = sql.SQL(", ").join(selection.as_text(column.name, most=2**30) for column in stored)
    query = sql.SQL("SELECT ARRAY[{}]::text[] FROM {} t WHERE {}").format(texts, name.sql, found)
    cells = dict(zip((c.name for c in stored), next(connection.execute(query))[0], strict=True))
    own_key = {name: cells[name] for name in names}
    return Row(connection, table, mask, lowered, records, own_key, cells, found)


def _having(table: Table, ids: Sequence[int]) -> list[catalog.Column]:
    return [column for id in ids for column in table.columns if column.id == id]


def _by_name(table: Table, names: list[str], texts: Sequence[str]) -> dict[str, str]:
    if not names:
        raise Refusal(f"{table.name} has no key to name a row by. Open the row in the Console.")
    if len(texts) != len(names):
        raise Refusal(f"Name the row by its key: one value for {' and one for '.join(names)}.")
    return dict(zip(names, texts, strict=True))


def _place(
    connection: Connection, table: Table, seen: Table, given: dict[str, str], lock: bool
) -> sql.Composable | None:
    """A masked column is compared as placeholders, so a guess at its value finds nothing."""
    if lock and seen.mask_view:
        connection.execute(sql.SQL("LOCK {} IN SHARE ROW EXCLUSIVE MODE").format(table.name.sql))
    query = sql.SQL("SELECT t.tableoid, t.ctid::text FROM {} t WHERE {}").format(
        seen.source, selection.matching(given)
    )
    for oid, ctid in connection.execute(query + sql.SQL(" FOR UPDATE" * (lock and seen is table))):
        return sql.SQL("(t.tableoid, t.ctid) = ({}::oid, {}::tid)").format(oid, ctid)
    return None


def _deleted_key(records: TableRecords, seen: Table, given: dict[str, str]) -> Cells | None:
    connection = records.connection
    hidden = [name for name in given if seen.column(name).is_masked]
    key: Cells = {n: _spelled(connection, seen, n, given[n]) for n in given if n not in hidden}
    for name in hidden:
        if not PLACEHOLDER.fullmatch(given[name]):
            return None
        key[name] = _deleted_value(records, name, given[name])
        if key[name] is None:
            return None
    return key


def _deleted_value(records: TableRecords, name: str, placeholder: str) -> str | None:
    connection = records.connection
    [column] = [each for each in records.columns.values() if each.name == name]
    changes = [id for (id,) in connection.execute(_DELETING, [records.relation_id])]
    call = "SELECT bulkhead.events_query(%s::bigint[], %s, %s::bigint[], 0, %s)"
    (events,) = next(connection.execute(call, [changes, records.relation_id, [column.id], 2**62]))
    if events is None:
        return None
    with connection.cursor("deleted") as cursor:
        cursor.execute(f"SELECT before[1] FROM ({events}) e WHERE after IS NULL")
        while texts := [text for (text,) in cursor.fetchmany(20_000)]:
            hidden = _placeholders(connection, column, texts)
            if placeholder in hidden:
                return str(texts[hidden.index(placeholder)])
    return None


def _placeholders(connection: Connection, column: catalog.Column, texts: list[str]) -> list[str]:
    """A time's depends on the zone that it is spelled in."""
    with connection.transaction(force_rollback=True):
        connection.execute("SELECT set_config('timezone', %s, true)", [settings.TIME_ZONE])
        call = "SELECT * FROM bulkhead.placeholders(%s, %s)"
        return [text for (text,) in connection.execute(call, [texts, column.type])]


def _spelled(connection: Connection, table: Table, name: str, text: str | None) -> str | None:
    """As a record has it, so that 7 is found as 007 and 1.50 as 1.5."""
    query = sql.SQL("SELECT concat({}::{})")
    column = table.column(name)
    cast = sql.SQL(column.stored_type if column.category == "N" else column.base_type)
    return str(next(connection.execute(query.format(text, cast)))[0])
