"""Putting back the rows of a change, in all of its tables at once."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from psycopg import Rollback, errors, sql

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import catalog, history
from apps.tables.masks import Mask
from apps.tables.names import TableName
from apps.tables.sessions import Change
from apps.tables.undo import keys, statements, suspending
from apps.tables.undo.plan import Conflict, Plan

MOST_CONFLICTS = 100

_TABLES = """
    SELECT DISTINCT r.id, r.name, t.app, t.name, t.change_id FROM bulkhead.chunk
    JOIN bulkhead.relation r ON r.id = chunk.relation_id
    JOIN bulkhead.relation root ON root.relid = r.root_relid
    LEFT JOIN bulkhead.trash t ON t.relation_id = root.id
    WHERE chunk.change_id = %s ORDER BY r.id
"""
_RECORDED = """
    SELECT coalesce(sum(row_count), 0) FROM bulkhead.chunk
    WHERE change_id = %s AND (operation, side) <> ('UPDATE', 'new')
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
    plans, mask = list(_plans(change, past_id)), Mask.load(connection, change.by)
    for plan in plans:
        plan.work_out()
        keys.mark_taken(plan)
        skipped, conflicts = plan.conflicts(MOST_CONFLICTS, mask)
        reversal.skipped += skipped
        reversal.conflicts = (reversal.conflicts + conflicts)[:MOST_CONFLICTS]
    if reversal.skipped:
        keys.require_same_parents(plans, mask)
    if plans:
        reversal.tables = _carry_out(change, plans, past_id)
    return reversal


def _plans(change: Change, past_id: int) -> Iterator[Plan]:
    connection = change.connection
    tables = connection.execute(_TABLES, [past_id]).fetchall()
    for relation_id, name, *trashed, trashed_in in tables:
        if trashed_in == change.id:
            continue  # The change made this table, and all of it has just gone to the trash.
        if trashed_in:
            raise Refusal(f"{TableName(*trashed)} is in the trash. Undo change {trashed_in} first.")
        table_name = TableName.parse(name)
        # Reads go on. Writes wait, since the plan remembers where each row lies.
        connection.execute(sql.SQL("LOCK TABLE {} IN EXCLUSIVE MODE").format(table_name.sql))
        yield Plan(connection, catalog.table(connection, table_name), relation_id, past_id)


def _carry_out(change: Change, plans: list[Plan], past_id: int) -> dict[str, int]:
    connection, oids = change.connection, [plan.table.oid for plan in plans]
    with suspending.triggers_and_rules(connection, oids):
        done = _in_place(change, plans)
        if done is None:
            references = suspending.references_to(connection, oids)
            _require_no_later_rows(connection, references, past_id)
            with suspending.foreign_keys(connection, references):
                done = statements.run(connection, plans, in_place=False)
    return {str(plan.table.name): rows for plan, rows in done.items() if rows}


def _in_place(change: Change, plans: list[Plan]) -> dict[Plan, int] | None:
    """The quick way. It fails where rows trade unique values, or a foreign key adds to the work."""
    connection = change.connection
    if any(plan.changes_an_identity() for plan in plans):
        return None
    with suppress(errors.UniqueViolation, errors.ExclusionViolation), connection.transaction():
        done = statements.run(connection, plans, in_place=True)
        if next(connection.execute(_RECORDED, [change.id]))[0] > sum(done.values()):
            raise Rollback
        return done
    return None


def _require_no_later_rows(
    connection: Connection, references: list[suspending.Reference], past_id: int
) -> None:
    """With nothing cascading, a later row could end up referring to another row than it did."""
    for reference in references:
        if later := history.standing_since(connection, reference.root_oid, past_id):
            raise Refusal(
                f"Nothing was undone, because it could cascade to rows of {reference.table} that "
                f"came later. Undo change {', '.join(map(str, later))} first."
            )
