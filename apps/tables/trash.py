"""Dropping tables so that they can come back."""

from dataclasses import dataclass
from datetime import datetime

import psycopg
from psycopg import sql
from psycopg.rows import class_row

from apps.core.actors import Actor
from apps.core.errors import NotFound, Refusal
from apps.core.postgres import Connection
from apps.tables import catalog, grace, schemas, sessions
from apps.tables.catalog import Table
from apps.tables.masks import exposure
from apps.tables.names import TableName

_ENTRIES = """
    SELECT t.id, t.relation_id, app, t.name, is_copy, change_id AS change, actor AS by,
           began_at AS at,
           CASE WHEN began_at + %(grace)s > now() THEN began_at + %(grace)s END AS kept_until,
           ARRAY(SELECT ARRAY[key, value] FROM jsonb_each_text(foreign_keys)) AS foreign_keys
    FROM bulkhead.trash t JOIN bulkhead.change c ON c.id = change_id ORDER BY t.id DESC
"""


@dataclass(frozen=True)
class Entry:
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
    foreign_keys: list[list[str]]

    @property
    def table(self) -> TableName:
        return TableName(self.app, self.name)


@dataclass(frozen=True)
class Moved:
    table: str
    change: int
    notes: list[str]


def entries(connection: Connection) -> list[Entry]:
    """The newest first."""
    cursor = connection.cursor(row_factory=class_row(Entry))
    return cursor.execute(_ENTRIES, {"grace": grace.period()}).fetchall()


def entry(entry_id: int) -> Entry:
    with sessions.reading() as connection:
        for each in entries(connection):
            if each.id == entry_id:
                return each
    raise NotFound("That table is no longer in the trash.")


def drop(name: TableName, *, by: Actor) -> Moved:
    with sessions.changing(by, f"Drop {name}") as change:
        put(change.connection, catalog.table(change.connection, name))
    return Moved(str(name), change.id, [])


def restore(
    name: TableName, *, by: Actor, new_name: TableName | None = None, entry_id: int | None = None
) -> Moved:
    """Bring back the table of this name that was dropped last, or the entry that is named."""
    with sessions.changing(by, f"Restore {name}") as change:
        matches = [each for each in entries(change.connection) if each.table == name]
        found = next((each for each in matches if entry_id in (None, each.id)), None)
        if found is None:
            raise NotFound(
                f"{name} is not in the trash. `bulkhead table trash` shows what is, and the "
                f"operator's `bulkhead backup list --table {name}` which backups hold it."
            )
        notes = take(change, found, new_name or name)
    return Moved(str(new_name or name), change.id, notes)


def put(connection: Connection, table: Table) -> None:
    connection.execute("SELECT bulkhead.trash_table(%s::oid)", [table.oid])


def take(change: sessions.Change, entry: Entry, name: TableName) -> list[str]:
    """Move the table back, and say which of its foreign keys no longer hold."""
    connection = change.connection
    if catalog.find(connection, name):
        other = TableName(name.app, f"{name.name}_old")
        raise Refusal(
            f"There is another {name} now. Restore this one under a new name, with "
            f"`bulkhead table restore {entry.table} --as {other}`."
        )
    schemas.ensure(connection, name.app)
    connection.execute("SELECT bulkhead.restore_table(%s, %s, %s)", [entry.id, name.app, name.name])
    notes = []
    for key, definition in entry.foreign_keys:
        statement = sql.SQL("ALTER TABLE {} ADD CONSTRAINT {} {}")
        try:
            with connection.transaction():
                connection.execute(
                    statement.format(name.sql, sql.Identifier(key), sql.SQL(definition))
                )
        except (psycopg.IntegrityError, psycopg.ProgrammingError) as error:
            notes.append(
                f"Left out its {definition}: {exposure.explain(connection, error, by=change.by)}"
            )
    return notes
