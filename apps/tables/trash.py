"""Dropping tables so that they can come back."""

from dataclasses import dataclass
from datetime import datetime

import psycopg
from psycopg import sql
from psycopg.rows import class_row

from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.postgres import Connection
from apps.tables import catalog, connections, objects, schema_restore
from apps.tables.catalog import Table
from apps.tables.masks import exposure
from apps.tables.names import TableName

_MISFITS = (psycopg.IntegrityError, psycopg.ProgrammingError, psycopg.DataError)
_ENTRIES = """
    SELECT t.id, t.relation_id, app, t.name, is_copy, change_id AS change, actor AS by,
           began_at AS at,
           CASE WHEN began_at + %(grace)s > now() THEN began_at + %(grace)s END AS kept_until,
           ARRAY(SELECT ARRAY[key, value] FROM jsonb_each_text(constraints)) AS constraints,
           ARRAY(SELECT ARRAY[key, value] FROM jsonb_each_text(types)) AS types,
           original_id, phase
    FROM bulkhead.trash t JOIN bulkhead.change c ON c.id = change_id
    -- What an undo copies on its way is for undoing that in turn.
    WHERE NOT is_spent AND NOT (is_copy AND restores IS NOT NULL)
    ORDER BY t.id DESC
"""
_PUT = """
    SELECT bulkhead.trash_table(oid) FROM pg_class
    WHERE oid = %s AND (bulkhead.can_be_moved(oid) OR relkind NOT IN ('r', 'p') OR relispartition
                        OR EXISTS (SELECT FROM bulkhead.dependants_of(oid)))
"""


@dataclass(frozen=True)
class TrashedTable:
    id: int
    relation_id: int
    app: str
    name: str
    #: Whether it is a copy, kept when the table was altered in a way that loses data.
    is_copy: bool
    change: int
    by: str
    at: datetime
    #: The end of its grace period, or None after that. It then stays until a backup holds it.
    kept_until: datetime | None
    #: The names and definitions of those that it gets again as it comes back.
    constraints: list[list[str]]
    #: The columns that it holds as text, and their types.
    types: list[list[str]]
    #: Unless the table itself lies here: the table that it was copied from, and in which phase.
    original_id: int | None
    phase: int | None

    @property
    def table(self) -> TableName:
        return TableName(self.app, self.name)


@dataclass(frozen=True)
class MovedTable:
    table: str
    change: int
    notes: list[str]


def entries(connection: Connection) -> list[TrashedTable]:
    """The newest first."""
    cursor = connection.cursor(row_factory=class_row(TrashedTable))
    return cursor.execute(_ENTRIES, {"grace": connections.undo_period()}).fetchall()


def entry(entry_id: int, *, by: Actor) -> TrashedTable:
    with connections.reading() as connection:
        for each in entries(connection):
            if each.id == entry_id and by.may_use(each.app):
                return each
    raise NotFound("That table is no longer in the trash.")


@action("read tables", limited=True)
def list_trash(*, by: Actor) -> list[TrashedTable]:
    with connections.reading() as connection:
        return [each for each in entries(connection) if by.may_use(each.app)]


@action("change tables", role=StaffRole.MEMBER, limited=True)
def drop_table(name: TableName, *, by: Actor) -> MovedTable:
    with connections.changing(by, f"Drop {name}") as change:
        put(change.connection, catalog.table(change.connection, name, by=by))
    return MovedTable(str(name), change.id, [])


@action("change tables", role=StaffRole.MEMBER, limited=True)
def restore_table(
    name: TableName, new_name: TableName | None = None, entry_id: int | None = None, *, by: Actor
) -> MovedTable:
    """Bring back the table of this name that was dropped last, or the entry that is named."""
    by.require_app(name.app)
    by.require_app((new_name or name).app)
    with connections.changing(by, f"Restore {name}") as change:
        matches = [each for each in entries(change.connection) if each.table == name]
        found = next((each for each in matches if entry_id in (None, each.id)), None)
        if found is None:
            raise NotFound(
                f"{name} is not in the trash. {hints.command('table trash')} shows what is, and "
                f"{hints.command('backup list', '--table', name)} which backups hold it."
            )
        notes = take(change, found, new_name or name)
    return MovedTable(str(new_name or name), change.id, notes)


def put(connection: Connection, table: Table) -> None:
    if not connection.execute(_PUT, [table.oid]).rowcount:
        connection.execute(sql.SQL("DROP TABLE {}").format(table.name.sql))


def take(change: connections.OpenChange, entry: TrashedTable, name: TableName) -> list[str]:
    """Bring the table back, and say what it has to do without."""
    connection = change.connection
    if catalog.find(connection, name):
        other = TableName(name.app, f"{name.name}_old")
        raise Refusal(
            f"There is another {name} now. Rename that one first, or restore this one under a new "
            f"name, with {hints.option('as', other)}.",
            code="taken",
            field="as",
        )
    catalog.ensure_app(connection, name.app)
    schema_restore.pin_settings(connection)
    notes = []
    if entry.phase and not entry.is_copy:
        why = "under another name"
        if name == entry.table:
            try:
                with connection.transaction():
                    return _make_again(change, entry, entry.phase)
            except (Refusal, *_MISFITS) as error:
                why = f"since those no longer fit: {_explain(change, error).rstrip('.')}"
        notes.append(f"It has no defaults, checks, other indexes or triggers, {why}.")
    connection.execute("SELECT bulkhead.restore_table(%s, %s, %s)", [entry.id, name.app, name.name])
    for column, spelled in entry.types:
        template = sql.SQL("ALTER {0} TYPE {1} USING {0}::{1}")
        retyping = template.format(sql.Identifier(column), sql.SQL(spelled))
        notes += _attempt(change, name, retyping, f"Left {column} as text")
    for key, definition in entry.constraints:
        # A key's name is that of its index, which another table may have.
        named = sql.SQL("" if entry.phase else "CONSTRAINT {} ").format(sql.Identifier(key))
        adding = sql.SQL("ADD ") + named + sql.SQL(definition)
        notes += _attempt(change, name, adding, f"Left out its {definition}")
    return notes


def _make_again(change: connections.OpenChange, entry: TrashedTable, phase: int) -> list[str]:
    """From the definitions that were recorded as it was dropped, with the types that went too."""
    connection = change.connection
    found = objects.alterations_of_phase(connection, phase)
    dropped = {each.object_id: each.before for each in found if each.before and not each.after}
    own = {e.object_id for e in found if e.relation_id == entry.original_id} & dropped.keys()
    while more := _belonging(dropped, own) - own:
        own |= more
    own -= objects.states(connection, own).keys()
    if not own:
        raise Refusal("Its definitions are no longer kept.")
    keys = {id: dropped[id] for id in own if dropped[id].variety == "f"}
    targets = {id: dropped[id] for id in own - keys.keys()}
    schema_restore.restore(change, targets, schema_restore.SavedValues(phase))
    others = dropped.keys() - objects.states(connection, dropped).keys() - keys.keys()
    notes = [
        f"The {state} was dropped with it, and is not back."
        for id, state in dropped.items()
        if id in others and state.parent not in others and not state.needs.isdisjoint(own)
        if not change.by.is_limited or state.app in {dropped[each].app for each in own}
    ]
    for id, key in keys.items():
        try:
            with connection.transaction():
                schema_restore.restore(change, {id: key}, schema_restore.SavedValues(phase))
        except (Refusal, *_MISFITS) as error:
            notes.append(f"Left out its {key.definition}: {_explain(change, error)}")
    return notes


def _belonging(dropped: dict[int, objects.ObjectState], own: set[int]) -> set[int]:
    """Their parts, partitions and sequences, and the types and functions that they use."""
    needed = {id for each in own for id in dropped[each].needs}
    return {
        id
        for id, state in dropped.items()
        if not own.isdisjoint((state.parent, state.partition_of, state.owned_by))
        or (id in needed and state.kind in ("type", "function", "sequence"))
    }


def _attempt(
    change: connections.OpenChange, name: TableName, step: sql.Composable, failing: str
) -> list[str]:
    try:
        with change.connection.transaction():
            change.connection.execute(sql.SQL("ALTER TABLE {} {}").format(name.sql, step))
    except _MISFITS as error:
        return [f"{failing}: {_explain(change, error)}"]
    return []


def _explain(change: connections.OpenChange, error: Exception) -> str:
    if isinstance(error, psycopg.Error):
        return exposure.explain(change.connection, error, by=change.by)
    return str(error)
