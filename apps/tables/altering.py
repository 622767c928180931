"""Schema changes that lose data, made recoverable by a copy in the trash."""

from dataclasses import dataclass

import psycopg
from psycopg import sql

from apps.core.actors import Actor
from apps.core.postgres import Connection
from apps.tables import catalog, querying, sessions, trash
from apps.tables.names import TableName

#: The guard's error code. The error's table name is the oid of the table that would lose data.
WOULD_LOSE_DATA = "BH001"


@dataclass(frozen=True)
class Altered:
    table: str
    change: int
    copied: list[str]


def alter(name: TableName, action: str, *, by: Actor) -> Altered:
    """Run `ALTER TABLE name action`."""
    with sessions.changing(by, f"Alter {name}: {action}") as change:
        catalog.table(change.connection, name)
        statement = sql.SQL("ALTER TABLE {} ").format(name.sql).as_string() + action
        copied = run_keeping_copies(change.connection, statement)
    return Altered(str(name), change.id, copied)


def run_keeping_copies(connection: Connection, script: str) -> list[str]:
    """Run the script, first copying each table that the guard says would lose data."""
    copied: dict[int, str] = {}
    while True:
        try:
            with connection.transaction():
                querying.run_script(connection, script)
            return list(copied.values())
        except psycopg.Error as error:
            if error.sqlstate != WOULD_LOSE_DATA:
                raise
            table_oid = int(error.diag.table_name or 0)
            names = {table.oid: str(table.name) for table in catalog.tables(connection)}
            if table_oid in copied or table_oid not in names:
                raise
            trash.put_copy(connection, table_oid)
            copied[table_oid] = names[table_oid]
