"""Putting back the rows of a run of statements, in all of their tables at once."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from psycopg import Rollback, errors, sql

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import catalog, history
from apps.tables.connections import OpenChange
from apps.tables.masks import Mask
from apps.tables.names import TableName
from apps.tables.undo import keys, statements, suspending
from apps.tables.undo.plan import Conflict, Plan, Run

MAX_CONFLICTS = 100

_CLASHES = (
    errors.UniqueViolation,
    errors.ExclusionViolation,
    errors.ForeignKeyViolation,
    errors.RestrictViolation,
)
_TABLES = """
    SELECT written.id, r.name, t.app, t.name, t.change_id, o.spelled, leftover.is_whole
    FROM (SELECT DISTINCT relation_id AS id FROM bulkhead.chunk
          WHERE change_id = ANY (%(changes)s::bigint[])
            AND statement BETWEEN %(first)s AND %(last)s) written
    LEFT JOIN bulkhead.relation r USING (id)
    LEFT JOIN bulkhead.relation root ON root.relid = r.root_relid
    LEFT JOIN bulkhead.object o ON (known_id, kind) = (written.id, 'table')
    LEFT JOIN LATERAL (
        SELECT * FROM bulkhead.trash
        WHERE relation_id = root.id OR (r.id IS NULL AND original_id = written.id AND NOT is_copy)
        ORDER BY id DESC LIMIT 1) t ON true
    CROSS JOIN LATERAL (SELECT bool_or(statement IS NULL) AS is_whole FROM bulkhead.leftover
                        WHERE (reversal_id, relation_id) = (%(reversal)s, written.id)) leftover
    WHERE %(reversal)s::bigint IS NULL OR leftover.is_whole IS NOT NULL
    ORDER BY written.id
"""
_RECORDED = """
    SELECT coalesce(sum(row_count), 0) FROM bulkhead.chunk
    WHERE change_id = %s AND statement > %s AND (operation, side) <> ('UPDATE', 'new')
"""
_SPARE = """
    INSERT INTO pg_temp.left_alone
    SELECT * FROM bulkhead.leftover WHERE (reversal_id, relation_id) = (%(reversal)s, %(table)s)
    UNION ALL SELECT NULL, %(table)s, NULL, NULL, NULL WHERE %(reversal)s::bigint IS NULL
"""


@dataclass
class Reversal:
    tables: dict[str, int] = field(default_factory=dict)
    skipped: int = 0
    conflicts: list[Conflict] = field(default_factory=list)

    def refusal(self) -> Refusal:
        rest = f" {self.skipped:,} rows in all." * (self.skipped > 1)
        return Refusal(f"{self.conflicts[0]}{rest} Undo the later change first.")


def reverse(change: OpenChange, run: Run, sparing: Collection[int] = ()) -> Reversal:
    """What is left alone goes into pg_temp.left_alone, as do the tables that it is `sparing`."""
    connection, reversal = change.connection, Reversal()
    plans, mask = list(_plans(change, run, sparing)), Mask.load(connection, change.by)
    for plan in plans:
        plan.work_out()
        keys.mark_taken(plan)
        skipped, conflicts = plan.leave_rest(MAX_CONFLICTS, mask)
        reversal.skipped += skipped
        reversal.conflicts = (reversal.conflicts + conflicts)[:MAX_CONFLICTS]
    if reversal.skipped:
        keys.require_same_parents(plans, mask)
    if plans:
        reversal.tables = _carry_out(change, plans, run)
    for plan in plans:
        plan.run("DROP TABLE {plan}")
    return reversal


def _plans(change: OpenChange, run: Run, sparing: Collection[int]) -> Iterator[Plan]:
    connection = change.connection
    span = {"changes": run.changes, "first": run.first, "last": run.last}
    tables = connection.execute(_TABLES, span | {"reversal": run.remains_of}).fetchall()
    for relation_id, name, *trashed, trashed_in, last_name, is_whole in tables:
        if relation_id in sparing:
            connection.execute(_SPARE, {"reversal": run.remains_of, "table": relation_id})
            continue
        if trashed_in == change.id:
            continue  # The change made this table, and all of it has just gone to the trash.
        if trashed_in:
            raise Refusal(f"{TableName(*trashed)} is in the trash. Undo change {trashed_in} first.")
        if name is None:
            raise Refusal(f"{last_name or 'One of its tables'} has been dropped since.")
        table_name = TableName.parse(name)
        # Reads go on. Writes wait, since the plan remembers where each row lies.
        connection.execute(sql.SQL("LOCK TABLE {} IN EXCLUSIVE MODE").format(table_name.sql))
        table = catalog.table(connection, table_name)
        yield Plan(
            connection, table, relation_id, replace(run, remains_of=None) if is_whole else run
        )


def _carry_out(change: OpenChange, plans: list[Plan], run: Run) -> dict[str, int]:
    connection, oids = change.connection, [plan.table.oid for plan in plans]
    with suspending.reactions(connection, oids) as start:
        done = _in_place(change, plans, start)
        if done is None:
            references = suspending.references_to(connection, oids)
            _require_no_later_rows(connection, references, run.since)
            with suspending.constraints(connection, references):
                done = statements.run(connection, plans, in_place=False)
    return {str(plan.table.name): rows for plan, rows in done.items() if rows}


def _in_place(change: OpenChange, plans: list[Plan], start: int) -> dict[Plan, int] | None:
    """The quick way. It fails where rows trade unique values, or a foreign key adds to the work."""
    connection = change.connection
    changed = (column for plan in plans for column in plan.changed_columns)
    # No UPDATE can give a column that is always an identity its old value.
    if any(column.is_computed and not column.is_generated for column in changed):
        return None
    with suppress(*_CLASHES), connection.transaction():
        done = statements.run(connection, plans, in_place=True)
        if next(connection.execute(_RECORDED, [change.id, start]))[0] > sum(done.values()):
            raise Rollback
        return done
    return None


def _require_no_later_rows(
    connection: Connection, references: list[suspending.Constraint], since: history.Moment
) -> None:
    """With nothing cascading, a later row could end up referring to another row than it did."""
    for reference in references:
        table_id = reference.root_id
        if later := history.standing_since(
            connection, since, table_id=table_id, whole_table_id=table_id
        ):
            raise Refusal(
                f"It could cascade to rows of {reference.table} that came later. "
                f"{history.undo_first(later)}"
            )
