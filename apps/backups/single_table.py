"""Bringing one table back from a backup, beside the live one."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path

from psycopg import sql

from apps.backups import archive, records
from apps.backups.databases import clients, load, scratch
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import InvalidInput, NotFound
from apps.core.home import Home
from apps.core.postgres import Connection
from apps.core.progress import Progress, silent
from apps.core.surfaces import Database, Role
from apps.core.text import counted
from apps.tables import catalog, connections
from apps.tables.catalog import Column, Label, Table
from apps.tables.names import ColumnName, TableName


@dataclass(frozen=True)
class RestoredTable:
    table: str
    rows: int
    change: int
    notes: list[str]

    def describe(self, original: str) -> str:
        return f"Restored {counted(self.rows, 'row')} of {original} as {self.table}."


@action("restore a table", role=StaffRole.ADMIN, agent=False)
def restore_table(
    file: Path,
    table: str,
    new_name: str | None = None,
    trash_id: int | None = None,
    *,
    by: Actor,
    home: Home,
    progress: Progress = silent,
) -> RestoredTable:
    """The copy has the columns, key, rows and labels, and no trigger, default or other index.

    `trash_id` chooses among the tables of that name in the backup's trash.
    """
    name = TableName.parse(table)
    home.require_running()
    with clients.connect(home, Database.CONSOLE, Role.BACKUP) as live:
        copy = name_for_copy(live, name, new_name)
    with (
        archive.errors_as_refusals(),
        records.lock(home),
        archive.reading(records.locate(home, file), progress) as reader,
        scratch.running(home, reader.manifest, progress) as cluster,
    ):
        held = load.load_table(cluster, reader, name, trash_id, progress)
        with clients.connect(cluster, Database.CONSOLE, Role.BACKUP) as describer:
            original = _saved_table(describer, held)
        progress(f"Filling {copy}", 0, 0)
        with (
            clients.connect(cluster, Database.CONSOLE, Role.STAFF) as saved,
            connections.changing(by, f"Restore {name} from a backup as {copy}") as change,
        ):
            notes = list(_create(change.connection, original, copy))
            rows = _copy(saved, change.connection, original, copy)
            notes += _label(change.connection, original, name, copy, reader.manifest.created_at)
    return RestoredTable(str(copy), rows, change.id, notes)


def name_for_copy(live: Connection, original: TableName, wanted: str | None) -> TableName:
    usual = str(TableName(original.app, f"{original.name}_restored"))
    name = TableName.parse(usual if wanted is None else wanted)
    if catalog.find(live, name):
        message = f"There is a table {name} already. Choose another name for the copy."
        raise InvalidInput(message, field="new_name")
    return name


def _saved_table(saved: Connection, name: TableName) -> Table:
    tables = {str(each.name): each for each in catalog.tables(saved) if each.kind == "table"}
    if str(name) not in tables:
        near = "".join(f" Did you mean {each}?" for each in get_close_matches(str(name), tables, 1))
        raise NotFound(f"This backup has no table {name}.{near}")
    return tables[str(name)]


def _create(live: Connection, table: Table, name: TableName) -> Iterator[str]:
    """Yields a note on each column whose type has gone since."""
    parts = []
    for column in table.columns:
        kind = column.type if _has_type(live, column) else "text"
        if kind != column.type:
            yield f"{column.name} is text, because there is no type {column.type} any more."
        not_null = " NOT NULL" if column.not_null else ""
        parts.append(sql.Identifier(column.name) + sql.SQL(f" {kind}{not_null}"))
    if table.key:
        parts.append(sql.SQL("PRIMARY KEY ({})").format(_listed(table.key)))
    catalog.ensure_app(live, name.app)
    live.execute(sql.SQL("CREATE TABLE {} ({})").format(name.sql, sql.SQL(", ").join(parts)))


def _has_type(live: Connection, column: Column) -> bool:
    return bool(live.execute("SELECT WHERE to_regtype(%s) IS NOT NULL", [column.type]).rowcount)


def _copy(saved: Connection, live: Connection, table: Table, name: TableName) -> int:
    cursor = live.cursor()
    with (
        saved.cursor().copy(sql.SQL("COPY (TABLE {}) TO STDOUT").format(table.name.sql)) as rows,
        cursor.copy(sql.SQL("COPY {} FROM STDIN").format(name.sql)) as target,
    ):
        for row in rows:
            target.write(row)
    return cursor.rowcount


def _label(
    live: Connection, table: Table, original: TableName, name: TableName, saved_at: datetime
) -> Iterator[str]:
    """A column is as closed as it was then, or has been since. Yields a note on the latter."""
    copy = catalog.table(live, name)
    for column in table.columns:
        then = column.label or Label.INTERNAL
        source = ColumnName(original, column.name)
        since = catalog.highest_label_since(live, source, saved_at, column.identity)
        for label in (then, since):
            catalog.raise_label(live, copy.oid, column.name, label)
        if since.is_above(then) and since.is_above(Label.INTERNAL):
            yield f"{column.name} is {since}, as it has been labelled since the backup was made."


def _listed(columns: list[str]) -> sql.Composable:
    return sql.SQL(", ").join(map(sql.Identifier, columns))
