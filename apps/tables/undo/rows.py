"""Putting back the rows of a range of statements, in all of their tables at once."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from psycopg import IntegrityError, Rollback, errors, sql

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import catalog, history
from apps.tables.catalog import Column
from apps.tables.connections import OpenChange
from apps.tables.masks import Mask
from apps.tables.names import TableName
from apps.tables.undo.plan import (
    Conflict,
    StatementRange,
    UndoPlan,
    mark_taken_keys,
    require_same_parents,
)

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

_FOUND = "p.conflict IS NULL AND (t.tableoid, t.ctid) = (p.at_table, p.at_tuple)"
_REMOVE = (
    f"DELETE FROM {{table}} t USING {{plan}} p WHERE {_FOUND} AND p.before IS NULL RETURNING 1"
)
_UPDATE = (
    "UPDATE {table} t SET ({names}) = ROW({values}) FROM {plan} p "
    f"WHERE {_FOUND} AND p.before IS NOT NULL RETURNING 1"
)
_LIFT = (
    f"DELETE FROM {{table}} t USING {{plan}} p WHERE {_FOUND} AND p.before IS NOT NULL "
    "RETURNING p.before, ROW(t.*)::{table} AS live"
)
_INSERT = "INSERT INTO {table} {into} OVERRIDING SYSTEM VALUE SELECT {values} FROM {source} p"
_PUT_BACK = _INSERT + (
    " WHERE conflict IS NULL AND after IS NULL ORDER BY statement, place RETURNING 1"
)

_REACTIONS = """
    SELECT relid::regclass::text, kind, reactions.name,
           CASE state WHEN 'A' THEN 'ALWAYS' ELSE '' END
    FROM (SELECT tgrelid, 'TRIGGER', tgname, tgenabled FROM pg_trigger WHERE NOT tgisinternal
          UNION ALL SELECT ev_class, 'RULE', rulename, ev_enabled FROM pg_rewrite
         ) AS reactions (relid, kind, name, state)
    JOIN bulkhead.relation USING (relid) WHERE root_relid = ANY (%s::oid[]) AND state IN ('O', 'A')
"""
_CONSTRAINTS = """
    SELECT conrelid::regclass::text, root.id, conname, pg_get_constraintdef(oid),
           obj_description(oid, 'pg_constraint')
    FROM pg_constraint JOIN bulkhead.relation source ON source.relid = conrelid
    JOIN bulkhead.relation root ON root.relid = source.root_relid
    LEFT JOIN bulkhead.relation target ON target.relid = confrelid
    WHERE conparentid = 0 AND coninhcount = 0 AND
"""
_REFERENCES = _CONSTRAINTS + "target.root_relid = ANY (%s::oid[])"
_NOT_VALID = _CONSTRAINTS + "NOT convalidated AND source.root_relid = ANY (%s::oid[])"


@dataclass
class Reversal:
    tables: dict[str, int] = field(default_factory=dict)
    skipped: int = 0
    conflicts: list[Conflict] = field(default_factory=list)

    def refusal(self) -> Refusal:
        rest = f" {self.skipped:,} rows in all." * (self.skipped > 1)
        return Refusal(f"{self.conflicts[0]}{rest} Undo the later change first.")


class SuspendedConstraint(NamedTuple):
    table: str
    #: `Table.id` of the top of its partition tree.
    root_id: int
    name: str
    definition: str
    comment: str | None


def reverse(change: OpenChange, run: StatementRange, sparing: Collection[int] = ()) -> Reversal:
    """Undo the range. Skipped rows, and the tables in `sparing`, go into pg_temp.left_alone."""
    connection, reversal = change.connection, Reversal()
    plans, mask = list(_plans(change, run, sparing)), Mask.load(connection, change.by)
    for plan in plans:
        plan.compute()
        mark_taken_keys(plan)
        skipped, conflicts = plan.record_skipped(MAX_CONFLICTS, mask)
        reversal.skipped += skipped
        reversal.conflicts = (reversal.conflicts + conflicts)[:MAX_CONFLICTS]
    if reversal.skipped:
        require_same_parents(plans, mask)
    if plans:
        reversal.tables = _apply_plans(change, plans, run)
    for plan in plans:
        plan.run("DROP TABLE {plan}")
    return reversal


def _plans(change: OpenChange, run: StatementRange, sparing: Collection[int]) -> Iterator[UndoPlan]:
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
        yield UndoPlan(
            connection, table, relation_id, replace(run, remains_of=None) if is_whole else run
        )


def _apply_plans(change: OpenChange, plans: list[UndoPlan], run: StatementRange) -> dict[str, int]:
    connection, oids = change.connection, [plan.table.oid for plan in plans]
    with _triggers_disabled(connection, oids) as start:
        done = _in_place(change, plans, start)
        if done is None:
            references = _references_to(connection, oids)
            _require_no_later_rows(connection, references, run.since)
            with _constraints_dropped(connection, references):
                done = _write(connection, plans, in_place=False)
    return {str(plan.table.name): rows for plan, rows in done.items() if rows}


def _in_place(change: OpenChange, plans: list[UndoPlan], start: int) -> dict[UndoPlan, int] | None:
    """Undo quickly, by UPDATE. None if rows swap unique values, or a foreign key cascades."""
    connection = change.connection
    changed = (column for plan in plans for column in plan.changed_columns)
    # No UPDATE can give a column that is always an identity its old value.
    if any(column.is_computed and not column.is_generated for column in changed):
        return None
    with suppress(*_CLASHES), connection.transaction():
        done = _write(connection, plans, in_place=True)
        if next(connection.execute(_RECORDED, [change.id, start]))[0] > sum(done.values()):
            raise Rollback
        return done
    return None


def _require_no_later_rows(
    connection: Connection, references: list[SuspendedConstraint], since: history.HistoryPoint
) -> None:
    """Refuse if a later row could come to refer to another row, once foreign keys are dropped."""
    for reference in references:
        table_id = reference.root_id
        if later := history.in_effect_since(
            connection, since, table_id=table_id, whole_table_id=table_id
        ):
            raise Refusal(
                f"It could cascade to rows of {reference.table} that came later. "
                f"{history.undo_first(later)}"
            )


def _write(connection: Connection, plans: list[UndoPlan], *, in_place: bool) -> dict[UndoPlan, int]:
    """Carry out all plans in one statement, and count each table's rows.

    Foreign keys are checked when a statement ends, so neither the order of the tables nor a cycle
    among them matters. Unless `in_place`, updated rows are deleted and inserted again.
    """
    steps = [(plan, name, body) for plan in plans for name, body in _steps(plan, in_place)]
    names = [sql.Identifier(f"{name}_{plan.relation_id}") for plan, name, _ in steps]
    statement = sql.SQL("WITH {} SELECT ARRAY[{}]").format(
        sql.SQL(", ").join(
            sql.SQL("{} AS ({})").format(name, step[2])
            for name, step in zip(names, steps, strict=True)
        ),
        # Counting runs the steps in this order, which frees keys before they are needed.
        sql.SQL(", ").join(sql.SQL("(SELECT count(*) FROM {})").format(name) for name in names),
    )
    counts = dict.fromkeys(plans, 0)
    for (plan, name, _), rows in zip(steps, next(connection.execute(statement))[0], strict=True):
        counts[plan] += rows * (name != "lifted")
    return counts


def _steps(plan: UndoPlan, in_place: bool) -> Iterator[tuple[str, sql.Composed]]:
    def compose(
        template: str, columns: list[Column], source: sql.Composable = plan.name
    ) -> sql.Composed:
        names = sql.SQL(", ").join(sql.Identifier(column.name) for column in columns)
        return sql.SQL(template).format(
            table=plan.table.name.sql,
            plan=plan.name,
            source=source,
            names=names,
            into=sql.SQL("({})" if columns else "").format(names),
            values=sql.SQL(", ").join(_old_value(plan, column) for column in columns),
        )

    yield "removed", compose(_REMOVE, [])
    if not in_place:
        lifted = sql.Identifier(f"lifted_{plan.relation_id}")
        everything = [column for column in plan.table.columns if not column.is_generated]
        yield "lifted", compose(_LIFT, [])
        yield "lowered", compose(_INSERT + " RETURNING 1", everything, lifted)
    elif settable := [column for column in plan.changed_columns if not column.is_generated]:
        yield "updated", compose(_UPDATE, settable)
    stored = [column for column in plan.columns if not column.is_generated]
    yield "returned", compose(_PUT_BACK, stored)


def _old_value(plan: UndoPlan, column: Column) -> sql.Composed:
    """A column that was added since keeps the value that it has now."""
    if column in plan.columns:
        return plan.fields("before", [column.name])
    return sql.SQL("(p.live).{}").format(sql.Identifier(column.name))


@contextmanager
def _triggers_disabled(connection: Connection, table_oids: list[int]) -> Iterator[int]:
    """What an app's triggers and rules did is part of the change, so they must not do it again.

    Nor does a constraint that is NOT VALID bind an old row. The block gets a number that is below
    those of its statements.
    """
    (start,) = next(connection.execute("SELECT bulkhead.end_phase()"))
    found = connection.execute(_REACTIONS, [table_oids]).fetchall()
    for table, kind, name, _ in found:
        _alter(connection, f"ONLY {table} DISABLE {kind}", name)
    not_valid = [SuspendedConstraint(*row) for row in connection.execute(_NOT_VALID, [table_oids])]
    with _constraints_dropped(connection, not_valid):
        yield start
    for table, kind, name, when in found:
        _alter(connection, f"ONLY {table} ENABLE {when} {kind}", name)
    connection.execute("SELECT bulkhead.forget_suspended(%s), bulkhead.end_phase()", [start])


def _references_to(connection: Connection, table_oids: list[int]) -> list[SuspendedConstraint]:
    return [SuspendedConstraint(*row) for row in connection.execute(_REFERENCES, [table_oids])]


@contextmanager
def _constraints_dropped(
    connection: Connection, found: list[SuspendedConstraint]
) -> Iterator[None]:
    """Drop the constraints for the block. Adding a valid one again checks every row."""
    for each in found:
        _alter(connection, f"{each.table} DROP CONSTRAINT", each.name)
    yield
    _try_deferred_checks(connection)
    for each in found:
        _alter(connection, f"{each.table} ADD CONSTRAINT", each.name, each.definition)
        if each.comment:
            target = sql.Identifier(each.name) + sql.SQL(f" ON {each.table}")
            connection.execute(
                sql.SQL("COMMENT ON CONSTRAINT {} IS {}").format(target, each.comment)
            )


def _try_deferred_checks(connection: Connection) -> None:
    """A table cannot be altered while a check of it waits.

    One that fails may yet pass, if the change altered a schema while a deferred key did not hold.
    """
    with suppress(IntegrityError), connection.transaction():
        connection.execute("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")


def _alter(connection: Connection, action: str, name: str, rest: str = "") -> None:
    """`action` and `rest` hold only what PostgreSQL itself has spelled as SQL."""
    statement = sql.SQL("ALTER TABLE {} {} {}")
    connection.execute(statement.format(sql.SQL(action), sql.Identifier(name), sql.SQL(rest)))
