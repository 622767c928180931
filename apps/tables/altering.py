"""Schema changes that lose data, made recoverable by a copy in the trash."""

from dataclasses import dataclass

import psycopg
from psycopg import sql

from apps.core.actors import Actor
from apps.tables import catalog, querying
from apps.tables.names import TableName
from apps.tables.scripts import ScriptRunner

#: The guard's error code. The error's table name is the oid of the table that would lose data.
WOULD_LOSE_DATA = "BH001"
#: Puts a copy in the trash, after which this transaction may do to the table what loses data.
_KEEP_COPY = "INSERT INTO bulkhead.copied (relid) VALUES ({})"


@dataclass(frozen=True)
class Altered:
    table: str
    change: int
    copied: list[str]


def alter(name: TableName, action: str, *, by: Actor) -> Altered:
    """Run `ALTER TABLE name action`."""
    with querying.scripting(by, f"Alter {name}: {action}") as runner:
        catalog.table(runner.connection, name)
        statement = sql.SQL("ALTER TABLE {} ").format(name.sql).as_string() + action
        copied = run_keeping_copies(runner, statement)
    return Altered(str(name), runner.change.id, copied)


def run_keeping_copies(runner: ScriptRunner, script: str) -> list[str]:
    """Run the script, first copying each table that the guard says would lose data."""
    connection, copied = runner.connection, dict[int, str]()
    while True:
        try:
            with connection.transaction():
                runner.run(script)
            return list(copied.values())
        except psycopg.Error as error:
            if error.sqlstate != WOULD_LOSE_DATA:
                raise
            table_oid = int(error.diag.table_name or 0)
            names = {table.oid: str(table.name) for table in catalog.tables(connection)}
            if table_oid in copied or table_oid not in names:
                raise
            runner.run_as_owner(sql.SQL(_KEEP_COPY).format(table_oid).as_string())
            copied[table_oid] = names[table_oid]
