"""Setting aside, within an undo's transaction, what would react to the rows that it puts back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from psycopg import sql

from apps.core.postgres import Connection

_REACTIONS = """
    SELECT relid::regclass::text, kind, reactions.name,
           CASE state WHEN 'A' THEN 'ALWAYS' ELSE '' END
    FROM (SELECT tgrelid, 'TRIGGER', tgname, tgenabled FROM pg_trigger
          WHERE NOT tgisinternal AND tgname !~ '^bulkhead_(insert|update|delete|truncate)$'
          UNION ALL SELECT ev_class, 'RULE', rulename, ev_enabled FROM pg_rewrite
         ) AS reactions (relid, kind, name, state)
    JOIN bulkhead.relation USING (relid) WHERE root_relid = ANY (%s::oid[]) AND state IN ('O', 'A')
"""
_REFERENCES = """
    SELECT conrelid::regclass::text, source.root_relid, conname, pg_get_constraintdef(oid)
    FROM pg_constraint JOIN bulkhead.relation source ON source.relid = conrelid
    JOIN bulkhead.relation target ON target.relid = confrelid
    WHERE contype = 'f' AND conparentid = 0 AND target.root_relid = ANY (%s::oid[])
"""


class Reference(NamedTuple):
    table: str
    root_oid: int
    name: str
    definition: str


@contextmanager
def triggers_and_rules(connection: Connection, table_oids: list[int]) -> Iterator[None]:
    """What an app's triggers and rules did is part of the change, so they must not do it again."""
    reactions = connection.execute(_REACTIONS, [table_oids]).fetchall()
    for table, kind, name, _ in reactions:
        _alter(connection, f"ONLY {table} DISABLE {kind}", name)
    yield
    connection.execute("SET CONSTRAINTS ALL IMMEDIATE")
    for table, kind, name, when in reactions:
        _alter(connection, f"ONLY {table} ENABLE {when} {kind}", name)


def references_to(connection: Connection, table_oids: list[int]) -> list[Reference]:
    return [Reference(*row) for row in connection.execute(_REFERENCES, [table_oids])]


@contextmanager
def foreign_keys(connection: Connection, references: list[Reference]) -> Iterator[None]:
    """Nothing cascades in the block. Afterwards, every row is checked against them again."""
    for each in references:
        _alter(connection, f"{each.table} DROP CONSTRAINT", each.name)
    yield
    connection.execute("SET CONSTRAINTS ALL IMMEDIATE")
    for each in references:
        _alter(connection, f"{each.table} ADD CONSTRAINT", each.name, each.definition)


def _alter(connection: Connection, action: str, name: str, rest: str = "") -> None:
    """`action` and `rest` hold only what PostgreSQL itself has spelled as SQL."""
    statement = sql.SQL("ALTER TABLE {} {} {}")
    connection.execute(statement.format(sql.SQL(action), sql.Identifier(name), sql.SQL(rest)))
