"""Undoing one phase of a change: schema changes with no recorded rows between them."""

from collections.abc import Iterator

from psycopg import sql

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import catalog, history, objects, schema_restore, trash
from apps.tables.catalog import Table
from apps.tables.connections import OpenChange
from apps.tables.names import TableName
from apps.tables.objects import Alteration, ObjectState
from apps.tables.schema_restore.teardown import RestoredTables

_ROOT = """
    SELECT root.id FROM bulkhead.relation r JOIN bulkhead.relation root ON root.relid = r.root_relid
    WHERE r.id = %s
"""
_TABLES = """
    SELECT r.name FROM bulkhead.relation r JOIN pg_class c ON c.oid = relid
    WHERE r.id = ANY (%s::bigint[]) AND relkind <> 'm' AND r.name !~ '^bulkhead_trash_'
    ORDER BY r.id
"""
_IDENTIFYING = """
    SELECT unnest(part.needs || part.id) FROM bulkhead.object t
    JOIN bulkhead.object part ON part.parent_id = t.id AND part.kind = 'column'
    WHERE (t.known_id, t.kind) = (%(table)s, 'table') AND t.state IS NOT NULL
      AND coalesce(part.known_id = ANY (bulkhead.key_of(%(table)s)), true)
"""
_ATTRIBUTES = "SELECT known_id FROM bulkhead.object WHERE id = ANY (%s::bigint[]) ORDER BY id"
_WRITTEN = """
    SELECT FROM bulkhead.net_rows(%(later)s::bigint[], %(table)s,
                                  %(key)s::bigint[] || %(columns)s::bigint[], %(key)s::bigint[])
    WHERE {} LIMIT 1
"""
_HAS_VALUE = "after[%(from)s] IS NOT NULL AND before[%(from)s] IS DISTINCT FROM after[%(from)s]"
_IS_UPDATED = "before IS NOT NULL AND before <> after"

_STEPS = """
    SELECT action, root.id, step.name, r.name
    FROM bulkhead.step LEFT JOIN bulkhead.relation r ON r.id = relation_id
    LEFT JOIN bulkhead.relation root ON root.relid = r.root_relid
    WHERE change_id = %s ORDER BY step.id DESC
"""


def reverse(
    change: OpenChange, moment: history.HistoryPoint, altered: list[Alteration]
) -> RestoredTables:
    connection = change.connection
    # Writers wait from here on, so what is found out about later changes stays true.
    tables = connection.execute(_TABLES, [[each.relation_id for each in altered]]).fetchall()
    if tables:
        connection.execute(f"LOCK TABLE {', '.join(name for (name,) in tables)} IN EXCLUSIVE MODE")
    live = objects.states(connection, [each.object_id for each in altered])
    _require_unaltered(connection, moment, altered, live)
    _require_unwritten(connection, moment, altered)
    _require_same_keys(connection, moment, altered)
    sources = schema_restore.SavedValues(
        moment.position,
        rewritten={each.object_id for each in altered if each.is_rewritten},
        names={each.object_id: each.before.name for each in altered if each.before},
    )
    # A schema holds nothing of its own, so one that has gone since is simply made again.
    apps = {each.before.app for each in altered if each.before}
    since = history.altered_since(connection, moment, apps)
    schemas = {each.object_id: each.before for each in since if each.before and not each.after}
    return schema_restore.restore(change, schemas | dict(_targets(altered, live)), sources)


def _targets(
    altered: list[Alteration], live: dict[int, ObjectState]
) -> Iterator[tuple[int, ObjectState | None]]:
    """The state that each object is to get. Of one that remains, only what changed goes back."""
    for each in altered:
        now, before = live.get(each.object_id), each.before
        if now and before and each.after:
            keys = each.changed | {"is_inherited"}
            keys |= {"uses"} if "definition" in keys else set()
            old = {key: getattr(before, key) for key in keys}
            yield each.object_id, now.model_copy(update=old)
        else:
            yield each.object_id, before


def _require_unaltered(
    connection: Connection,
    moment: history.HistoryPoint,
    altered: list[Alteration],
    live: dict[int, ObjectState],
) -> None:
    own = {each.object_id: each for each in altered}
    new = {e.relation_id for e in altered if e.latest.kind == "table" and not e.before}
    needed = {id for each in altered if each.before for id in each.before.needs - {each.before.app}}
    for each in history.altered_since(connection, moment, own.keys() | needed):
        is_other = not each.after or (each.is_rewritten and each.latest.kind == "type")
        if _clashes(own[each.object_id], each, new) if each.object_id in own else is_other:
            how = "altered" if each.changed else "made again" if each.after else "dropped"
            raise Refusal(
                f"The {each.latest} has been {how} since. {history.undo_first([each.change])}"
            )
    for each in altered:
        if each.after and each.before and each.object_id not in live:
            raise Refusal(f"The {each.after} is no longer there.")


def _clashes(own: Alteration, later: Alteration, new_tables: set[int | None]) -> bool:
    if own.before and own.after:
        return not later.changed or bool(own.changed & later.changed)
    if own.before:
        return True
    # A new table goes to the trash with all that has been done to it.
    if own.relation_id in new_tables:
        return later.after is None and own.latest.kind == "table"
    return not later.changed & {"name", "parent"} or later.is_rewritten


def _require_unwritten(
    connection: Connection, moment: history.HistoryPoint, altered: list[Alteration]
) -> None:
    """Refuse if later rows would be dropped with a table or column, or get another row's value."""
    by_table: dict[int, list[Alteration]] = {}
    for each in altered:
        if (
            each.relation_id
            and each.latest.kind in ("table", "column")
            and not each.latest.generated
        ):
            by_table.setdefault(each.relation_id, []).append(each)
    for table_id, own in by_table.items():
        root_id = next((id for (id,) in connection.execute(_ROOT, [table_id])), None)
        later = history.in_effect_since(connection, moment, table_id=root_id) if root_id else []
        if root_id and later and (what := _written(connection, root_id, own, later)):
            raise Refusal(f"{what} since. {history.undo_first(later)}")


def _require_same_keys(
    connection: Connection, moment: history.HistoryPoint, altered: list[Alteration]
) -> None:
    """Refuse if the columns that match saved values to their rows have been altered since."""
    own = {each.object_id for each in altered}
    for table_id in {each.relation_id for each in altered if _lost_values(each)}:
        identifying = {id for (id,) in connection.execute(_IDENTIFYING, {"table": table_id})}
        for each in history.altered_since(connection, moment, identifying - own):
            if each.before and ("type" in each.changed or not each.after):
                raise Refusal(
                    f"The {each.latest}, by which the rows are told apart, has been altered since. "
                    f"{history.undo_first([each.change])}"
                )


def _lost_values(each: Alteration) -> bool:
    before = each.before
    is_stored = before and before.kind == "column" and not (before.generated or before.is_inherited)
    return bool(is_stored) and (each.is_rewritten or not each.after)


def _written(connection: Connection, table_id: int, own: list[Alteration], later: list[int]) -> str:
    for each in own:
        if each.latest.kind == "table" and each.before is None:
            return f"Rows of {each.latest.spelled} have changed"
    columns = [
        each for each in own if each.latest.kind == "column" and not each.latest.is_inherited
    ]
    (key,) = next(connection.execute("SELECT bulkhead.key_of(%s)", [table_id]))

    def any_row(condition: str, found: list[Alteration]) -> bool:
        ids = [id for (id,) in connection.execute(_ATTRIBUTES, [[e.object_id for e in found]])]
        wanted = {"later": later, "table": table_id, "key": key or [], "columns": ids}
        query = _WRITTEN.format(condition)
        return bool(connection.execute(query, wanted | {"from": len(key or []) + 1}).rowcount)

    for each in columns:
        if each.before is None and any_row(_HAS_VALUE, [each]):
            return f"The {each.latest} has been given values"
    if lost := list(filter(_lost_values, columns)):
        rewritten = [each for each in lost if each.after]
        ids = {id for (id,) in connection.execute(_ATTRIBUTES, [[e.object_id for e in lost]])}
        if not key or ids & set(key):
            return f"The {lost[0].latest} has no key to find its rows by, and they have changed"
        if any_row(_IS_UPDATED, rewritten):
            return f"Rows with the {lost[0].latest} have been given other keys or values"
    return ""


def reverse_whole_tables(change: OpenChange, change_id: int) -> RestoredTables:
    """For a change of release 0.1.0, which recorded only the tables that it moved or copied."""
    connection, moved = change.connection, RestoredTables()
    moment = history.HistoryPoint(change_id, history.position_of(connection, change_id), change.id)
    steps = connection.execute(_STEPS, [change_id]).fetchall()
    for action, relation_id, name_then, name_now in steps:
        if name_now is None:
            raise Refusal(f"{name_then} has been dropped since.")
        entry = next((e for e in trash.entries(connection) if e.relation_id == relation_id), None)
        if action in ("made", "restored") and entry is None:
            table = catalog.table(connection, TableName.parse(name_now))
            _require_untouched(connection, table, moment)
            _move_to_trash(connection, table, moved)
        elif action in ("trashed", "copied") and entry is not None:
            name = _make_room(connection, entry, moment, moved) if entry.is_copy else entry.table
            moved.notes += trash.take(change, entry, name)
            moved.tables[str(name)] = _count(connection, name)
        else:
            where = "in the trash" if entry else "back from the trash"
            raise Refusal(f"{name_then} is {where} already.")
    return moved


def _make_room(
    connection: Connection,
    copy: trash.TrashedTable,
    moment: history.HistoryPoint,
    moved: RestoredTables,
) -> TableName:
    """The name to restore a copy under: its table's, unless later work there would be lost."""
    table = catalog.find(connection, copy.table)
    if table is None:
        return copy.table
    if catalog.stands_alone(connection, table) and not _later_changes(connection, table, moment):
        _move_to_trash(connection, table, moved)
        return copy.table
    beside = TableName(copy.app, f"{copy.name[:20]}_before_{moment.change}")
    moved.notes.append(f"{table.name} stays as it is. Its rows from before are in {beside}.")
    return beside


def _move_to_trash(connection: Connection, table: Table, moved: RestoredTables) -> None:
    moved.tables[str(table.name)] = _count(connection, table.name)
    trash.put(connection, table)
    moved.notes.append(f"{table.name}, as it was until now, is in the trash.")


def _require_untouched(connection: Connection, table: Table, moment: history.HistoryPoint) -> None:
    if later := _later_changes(connection, table, moment):
        raise Refusal(f"Rows of {table.name} have changed since. {history.undo_first(later)}")


def _later_changes(connection: Connection, table: Table, moment: history.HistoryPoint) -> list[int]:
    connection.execute(sql.SQL("LOCK TABLE {}").format(table.name.sql))
    return history.in_effect_since(connection, moment, table_id=table.id, whole_table_id=table.id)


def _count(connection: Connection, name: TableName) -> int:
    return int(next(connection.execute(sql.SQL("SELECT count(*) FROM {}").format(name.sql)))[0])
