"""A plan in each engine's SQL."""

from datetime import UTC
from decimal import Decimal

from psycopg import sql

from apps.analytics import frames
from apps.analytics.clickhouse.connection import identifier, literal
from apps.analytics.events import Kind
from apps.analytics.rollups.definitions import Bucket
from apps.analytics.rollups.plans import MAX_ROWS, Plan, Term

#: Of n sorted values PostgreSQL takes number ceil(level * n), and ClickHouse floor(level * n) + 1.
#: Just below the level they agree, on the nearest rank, however the product is rounded.
_JUST_BELOW = Decimal("1e-13")

_POSTGRES = {
    Bucket.HOUR: "date_trunc('hour', {time})",
    Bucket.DAY: "{time}::date",
    Bucket.WEEK: "date_trunc('week', {time}::date::timestamp)::date",
    Bucket.MONTH: "date_trunc('month', {time}::date::timestamp)::date",
    "count": "count({value})",
    "sum": "sum({value})",
    "distinct": "count(DISTINCT {value})",
    "quantile": "percentile_disc({level}) WITHIN GROUP (ORDER BY {value})",
}
_CLICKHOUSE = {
    Bucket.HOUR: "toStartOfHour({time}, {zone})",
    Bucket.DAY: "{day}",
    Bucket.WEEK: "toMonday({day})",
    Bucket.MONTH: "toStartOfMonth({day})",
    "count": "count({value})",
    "sum": "sum({value})",
    "distinct": "uniqExact({value})",
    "quantile": "quantileExact({level})({value})",
}


def for_postgres(plan: Plan, relation: sql.Identifier) -> str:
    """To be run with the plan's zone as the session's."""
    time = sql.Identifier(plan.time.name).as_string()
    groups = [_POSTGRES[plan.bucket].format(time=time)]
    groups += [frames.expression(column).as_string() for column in plan.dimensions]
    terms = [_postgres_term(term) for term in plan.terms]
    return _select(groups, terms, relation.as_string(), _within(plan, time, "to_timestamp"))


def for_clickhouse(plan: Plan) -> str:
    time, zone = identifier(plan.time.name), literal(plan.zone)
    day = time if plan.time.kind is Kind.DATE else f"toDate({time}, {zone})"
    groups = [_CLICKHOUSE[plan.bucket].format(time=time, zone=zone, day=day)]
    groups += [identifier(column.name) for column in plan.dimensions]
    terms = [_clickhouse_term(term) for term in plan.terms]
    where = _within(plan, time, "toDateTime")
    if plan.period:
        # 18.16 uses the sorting key only for a condition on its own expression.
        first, last = (bound.astimezone(UTC).date() for bound in plan.period)
        where += f" AND toDate({time}) BETWEEN '{first}' AND '{last}'"
    return _select(groups, terms, identifier(plan.table.name), where)


def _postgres_term(term: Term) -> str:
    value = frames.expression(term.column).as_string()
    if term.column.kind is Kind.FLOAT:
        value += "::text::float8"  # ClickHouse has the digits of a `real`, and not its bits.
    return _POSTGRES[term.function].format(value=value, level=_level(term))


def _clickhouse_term(term: Term) -> str:
    value = identifier(term.column.name)
    if (term.function, term.column.kind) == ("sum", Kind.INTEGER):
        value = f"toDecimal128({value}, 0)"  # A sum of Int64 would wrap around.
    return _CLICKHOUSE[term.function].format(value=value, level=_level(term))


def _level(term: Term) -> str:
    return f"{max(term.level - _JUST_BELOW, Decimal(0)):f}"


def _within(plan: Plan, time: str, from_seconds: str) -> str:
    if plan.period is None:
        return f"{time} IS NOT NULL"
    start, end = (f"{from_seconds}({bound.timestamp():.0f})" for bound in plan.period)
    return f"{time} >= {start} AND {time} < {end}"


def _select(groups: list[str], terms: list[str], table: str, where: str) -> str:
    return (
        f"SELECT {', '.join(groups + terms)} FROM {table} WHERE {where} "
        f"GROUP BY {', '.join(groups)} LIMIT {MAX_ROWS + 1}"
    )
