"""Undoing what a change did to whole tables, by way of the trash."""

from dataclasses import dataclass, field

from psycopg import sql

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import catalog, design, history, trash
from apps.tables.catalog import Table
from apps.tables.names import TableName
from apps.tables.sessions import Change

_STEPS = """
    SELECT action, root.id, step.name, r.name
    FROM bulkhead.step JOIN bulkhead.relation r ON r.id = relation_id
    JOIN bulkhead.relation root ON root.relid = r.root_relid
    WHERE change_id = %s ORDER BY step.id DESC
"""


@dataclass
class Moved:
    #: By name, how many rows each table had as it came back or went away.
    tables: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def reverse(change: Change, change_id: int) -> Moved:
    connection, moved = change.connection, Moved()
    steps = connection.execute(_STEPS, [change_id]).fetchall()
    for action, relation_id, name_then, name_now in steps:
        entry = next((e for e in trash.entries(connection) if e.relation_id == relation_id), None)
        if action in ("made", "restored") and entry is None:
            table = catalog.table(connection, TableName.parse(name_now))
            _require_untouched(connection, table, change_id)
            _put_away(connection, table, moved)
        elif action in ("trashed", "copied") and entry is not None:
            name = _make_room(connection, entry, change_id, moved) if entry.is_copy else entry.table
            moved.notes += trash.take(change, entry, name)
            moved.tables[str(name)] = _count(connection, name)
        else:
            where = "in the trash" if entry else "back from the trash"
            raise Refusal(
                f"{name_then} is {where} already, so change {change_id} cannot be undone."
            )
    return moved


def _make_room(
    connection: Connection, copy: trash.Entry, change_id: int, moved: Moved
) -> TableName:
    """Where a copy goes: in its table's place, unless something there would be lost."""
    table = catalog.find(connection, copy.table)
    if table is None:
        return copy.table
    if design.stands_alone(connection, table) and not _later_changes(connection, table, change_id):
        _put_away(connection, table, moved)
        return copy.table
    beside = TableName(copy.app, f"{copy.name[:20]}_before_{change_id}")
    moved.notes.append(f"{table.name} stays as it is. Its rows from before are in {beside}.")
    return beside


def _put_away(connection: Connection, table: Table, moved: Moved) -> None:
    moved.tables[str(table.name)] = _count(connection, table.name)
    trash.put(connection, table)
    moved.notes.append(f"{table.name}, as it was until now, is in the trash.")


def _require_untouched(connection: Connection, table: Table, change_id: int) -> None:
    if later := _later_changes(connection, table, change_id):
        raise Refusal(
            f"Rows of {table.name} have changed since, in change {', '.join(map(str, later))}. "
            f"Undo that first, or set the table aside with `bulkhead table drop {table.name}`."
        )


def _later_changes(connection: Connection, table: Table, change_id: int) -> list[int]:
    connection.execute(sql.SQL("LOCK TABLE {}").format(table.name.sql))
    return history.standing_since(connection, table.oid, change_id)


def _count(connection: Connection, name: TableName) -> int:
    return int(next(connection.execute(sql.SQL("SELECT count(*) FROM {}").format(name.sql)))[0])
