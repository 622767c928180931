"""The one statement that carries out a change's plans.

Foreign keys are checked when a statement ends. So with a single statement, the order of the
tables does not matter, and nor do cycles among them.
"""

from collections.abc import Iterator

from psycopg import sql

from apps.core.postgres import Connection
from apps.tables.catalog import Column
from apps.tables.undo.plan import Plan

_FOUND = "p.conflict IS NULL AND (t.tableoid, t.ctid) = (p.at_table, p.at_tuple)"
_REMOVE = (
    f"DELETE FROM {{table}} t USING {{plan}} p WHERE {_FOUND} AND p.before IS NULL RETURNING 1"
)
_UPDATE = (
    "UPDATE {table} t SET ({names}) = ROW({values}) FROM {source} p "
    f"WHERE {_FOUND} AND p.before IS NOT NULL RETURNING 1"
)
_LIFT = (
    f"DELETE FROM {{table}} t USING {{source}} p WHERE {_FOUND} AND p.before IS NOT NULL "
    "RETURNING p.old, ROW(t.*)::{table} AS live"
)
_INSERT = "INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE SELECT {values} FROM {source} p"
_PUT_BACK = _INSERT + " WHERE conflict IS NULL AND after IS NULL ORDER BY id RETURNING 1"
# OFFSET keeps PostgreSQL from parsing a row's text again for each of its columns.
_PARSED = "(SELECT *, before::{type} AS old FROM {plan} WHERE {condition} OFFSET 0)"


def run(connection: Connection, plans: list[Plan], *, in_place: bool) -> dict[Plan, int]:
    """Count each table's rows. Unless `in_place`, updated rows are taken out and put in again."""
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


def _steps(plan: Plan, in_place: bool) -> Iterator[tuple[str, sql.Composed]]:
    def compose(template: str, columns: list[Column], source: sql.Composable) -> sql.Composed:
        return sql.SQL(template).format(
            table=plan.table.name.sql,
            plan=plan.name,
            source=source,
            names=sql.SQL(", ").join(sql.Identifier(column.name) for column in columns),
            values=sql.SQL(", ").join(_old_value(plan, column) for column in columns),
        )

    updated, deleted = _parsed(plan, "after IS NOT NULL"), _parsed(plan, "after IS NULL")
    yield "removed", compose(_REMOVE, [], updated)
    if not in_place:
        lifted = sql.Identifier(f"lifted_{plan.relation_id}")
        everything = [column for column in plan.table.columns if not column.is_generated]
        yield "lifted", compose(_LIFT, [], updated)
        yield "lowered", compose(_INSERT + " RETURNING 1", everything, lifted)
    elif settable := [column for column in plan.columns if not column.is_computed]:
        yield "updated", compose(_UPDATE, settable, updated)
    stored = [column for column in plan.columns if not column.is_generated]
    yield "returned", compose(_PUT_BACK, stored, deleted)


def _parsed(plan: Plan, condition: str) -> sql.Composed:
    return sql.SQL(_PARSED).format(type=plan.row_type, plan=plan.name, condition=sql.SQL(condition))


def _old_value(plan: Plan, column: Column) -> sql.Composed:
    """A column that was added since keeps the value that it has now."""
    side = sql.SQL("old" if column in plan.columns else "live")
    return sql.SQL("(p.{}).{}").format(side, sql.Identifier(column.name))
