"""Putting back the rows of a change, in all of its tables at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from psycopg import errors, sql

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import catalog
from apps.tables.names import TableName
from apps.tables.sessions import Change
from apps.tables.undo import statements
from apps.tables.undo.plan import Conflict, Plan

MOST_CONFLICTS = 100

_TABLES = """
    SELECT DISTINCT r.id, r.name, t.app, t.name, t.change_id FROM bulkhead.chunk
    JOIN bulkhead.relation r ON r.id = relation_id LEFT JOIN bulkhead.trash t USING (relation_id)
    WHERE chunk.change_id = %s ORDER BY r.id
"""
_REACTIONS = """
    SELECT relid::regclass::text, kind, name, CASE state WHEN 'A' THEN 'ALWAYS' ELSE '' END
    FROM (SELECT tgrelid, 'TRIGGER', tgname, tgenabled FROM pg_trigger
          WHERE NOT tgisinternal
            AND tgname !~ '^bulkhead_(insert|update|delete|truncate)$'
          UNION ALL SELECT ev_class, 'RULE', rulename, ev_enabled FROM pg_rewrite
         ) AS reactions (relid, kind, name, state)
    JOIN bulkhead.relation USING (relid) WHERE root_relid = ANY (%s::oid[]) AND state IN ('O', 'A')
"""
_RECORDED = """
    SELECT name, sum(row_count) FROM bulkhead.chunk JOIN bulkhead.relation r ON r.id = relation_id
    WHERE change_id = %s AND (operation, side) <> ('UPDATE', 'new') GROUP BY name
"""


@dataclass
class Reversal:
    tables: dict[str, int] = field(default_factory=dict)
    skipped: int = 0
    conflicts: list[Conflict] = field(default_factory=list)


def reverse(change: Change, past_id: int) -> Reversal:
    connection, reversal = change.connection, Reversal()
    # As when the rows were recorded.
    connection.execute("SET LOCAL timezone = 'UTC'; SET LOCAL lc_monetary = 'C'")
    plans = list(_plans(change, past_id))
    for plan in plans:
        plan.work_out()
        skipped, conflicts = plan.conflicts(MOST_CONFLICTS)
        reversal.skipped += skipped
        reversal.conflicts = (reversal.conflicts + conflicts)[:MOST_CONFLICTS]
    if plans:
        with _without_reactions(connection, plans):
            reversal.tables = _carry_out(change, plans)
    return reversal


def _plans(change: Change, past_id: int) -> Iterator[Plan]:
    connection = change.connection
    for relation_id, name, *trashed, trashed_in in connection.execute(
        _TABLES, [past_id]
    ).fetchall():
        if trashed_in == change.id:
            continue  # The change made this table, and all of it has just gone to the trash.
        if trashed_in:
            raise Refusal(f"{TableName(*trashed)} is in the trash. Undo change {trashed_in} first.")
        table_name = TableName.parse(name)
        # Reads go on. Writes wait, since the plan remembers where each row lies.
        connection.execute(sql.SQL("LOCK TABLE {} IN EXCLUSIVE MODE").format(table_name.sql))
        yield Plan(connection, catalog.table(connection, table_name), relation_id, past_id)


def _carry_out(change: Change, plans: list[Plan]) -> dict[str, int]:
    connection = change.connection
    try:
        with connection.transaction():
            done = statements.run(connection, plans, in_place=True)
    except (errors.UniqueViolation, errors.ExclusionViolation):
        # Rows that swap unique values clash half-way through an UPDATE.
        done = statements.run(connection, plans, in_place=False)
    writes = {plan.table.name: count.writes for plan, count in done.items()}
    for name, recorded in connection.execute(_RECORDED, [change.id]):
        if recorded > writes.get(TableName.parse(name), 0):
            raise Refusal(
                f"Nothing was undone, because it would cascade to rows of {name} that came later. "
                "Undo the change that added them first."
            )
    return {str(plan.table.name): count.rows for plan, count in done.items() if count.rows}


@contextmanager
def _without_reactions(connection: Connection, plans: list[Plan]) -> Iterator[None]:
    """What an app's triggers and rules did is part of the change, so they must not do it again."""
    reactions = connection.execute(_REACTIONS, [[plan.table.oid for plan in plans]]).fetchall()

    def switch(table: str, how: str, name: str) -> None:
        connection.execute(sql.SQL(f"ALTER TABLE ONLY {table} {how} ") + sql.Identifier(name))

    for table, kind, name, _ in reactions:
        switch(table, f"DISABLE {kind}", name)
    yield
    connection.execute("SET CONSTRAINTS ALL IMMEDIATE")
    for table, kind, name, when in reactions:
        switch(table, f"ENABLE {when} {kind}", name)
