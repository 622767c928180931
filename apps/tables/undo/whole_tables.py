"""Undoing what a change did to whole tables, where its steps are all that is recorded of that.

Such changes were stored by release 0.1.0, and come with its backups.
"""

from psycopg import sql

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import catalog, history, trash
from apps.tables.catalog import Table
from apps.tables.connections import OpenChange
from apps.tables.names import TableName
from apps.tables.schema_restore import Outcome

_STEPS = """
    SELECT action, root.id, step.name, r.name
    FROM bulkhead.step LEFT JOIN bulkhead.relation r ON r.id = relation_id
    LEFT JOIN bulkhead.relation root ON root.relid = r.root_relid
    WHERE change_id = %s ORDER BY step.id DESC
"""


def reverse(change: OpenChange, change_id: int) -> Outcome:
    connection, moved = change.connection, Outcome()
    moment = history.Moment(change_id, history.position_of(connection, change_id), change.id)
    steps = connection.execute(_STEPS, [change_id]).fetchall()
    for action, relation_id, name_then, name_now in steps:
        if name_now is None:
            raise Refusal(f"{name_then} has been dropped since.")
        entry = next((e for e in trash.entries(connection) if e.relation_id == relation_id), None)
        if action in ("made", "restored") and entry is None:
            table = catalog.table(connection, TableName.parse(name_now))
            _require_untouched(connection, table, moment)
            _put_away(connection, table, moved)
        elif action in ("trashed", "copied") and entry is not None:
            name = _make_room(connection, entry, moment, moved) if entry.is_copy else entry.table
            moved.notes += trash.take(change, entry, name)
            moved.tables[str(name)] = _count(connection, name)
        else:
            where = "in the trash" if entry else "back from the trash"
            raise Refusal(f"{name_then} is {where} already.")
    return moved


def _make_room(
    connection: Connection, copy: trash.TrashedTable, moment: history.Moment, moved: Outcome
) -> TableName:
    """Where a copy goes: in its table's place, unless something there would be lost."""
    table = catalog.find(connection, copy.table)
    if table is None:
        return copy.table
    if catalog.stands_alone(connection, table) and not _later_changes(connection, table, moment):
        _put_away(connection, table, moved)
        return copy.table
    beside = TableName(copy.app, f"{copy.name[:20]}_before_{moment.change}")
    moved.notes.append(f"{table.name} stays as it is. Its rows from before are in {beside}.")
    return beside


def _put_away(connection: Connection, table: Table, moved: Outcome) -> None:
    moved.tables[str(table.name)] = _count(connection, table.name)
    trash.put(connection, table)
    moved.notes.append(f"{table.name}, as it was until now, is in the trash.")


def _require_untouched(connection: Connection, table: Table, moment: history.Moment) -> None:
    if later := _later_changes(connection, table, moment):
        raise Refusal(f"Rows of {table.name} have changed since. {history.undo_first(later)}")


def _later_changes(connection: Connection, table: Table, moment: history.Moment) -> list[int]:
    connection.execute(sql.SQL("LOCK TABLE {}").format(table.name.sql))
    return history.standing_since(connection, moment, table_id=table.id, whole_table_id=table.id)


def _count(connection: Connection, name: TableName) -> int:
    return int(next(connection.execute(sql.SQL("SELECT count(*) FROM {}").format(name.sql)))[0])
