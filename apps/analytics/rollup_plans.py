"""A roll-up's definition, its plan for one table, and that plan in each engine's SQL."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, NamedTuple, Self

from psycopg import sql
from pydantic import BaseModel, ConfigDict, Field, field_validator

from apps.analytics import postgres
from apps.analytics.clickhouse.connection import identifier, literal
from apps.analytics.events import NUMBERS, TIMES, ColumnKind, EventColumn, EventTable
from apps.core import hints, zones
from apps.core.errors import Refusal
from apps.tables.catalog import highest
from apps.tables.names import MAX_NAME_LENGTH

MAX_DIMENSIONS = 8
MAX_MEASURES = 32
_MEASURE = re.compile(
    r"(?P<function>count|sum|mean|distinct|median|p(?P<percent>[0-9]{1,2}(?:\.[0-9]{1,2})?|100))"
    r"\s*(?::(?P<bare>.+)|\((?P<bracketed>.+)\))",
    re.IGNORECASE | re.ASCII,
)


class Bucket(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


@dataclass(frozen=True)
class Measure:
    name: str
    function: str
    column: str
    #: For a quantile, from 0 to 1.
    level: Decimal = Decimal(0)

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _MEASURE.fullmatch(text.strip())):
            raise Refusal(
                f"{text!r} is not a measure. Write count, sum, mean, distinct, median or a "
                "percentile, and then a column, as in sum:amount or p95:latency."
            )
        function, column = found["function"].lower(), (found["bare"] or found["bracketed"]).strip()
        name = f"{function.replace('.', '_')}_{column}"
        if function == "median" or found["percent"]:
            return cls(name, "quantile", column, Decimal(found["percent"] or 50) / 100)
        return cls(name, function, column)


class RollupDefinition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    table: str
    time: str
    bucket: Bucket = Bucket.DAY
    timezone: str
    dimensions: Annotated[tuple[str, ...], Field(max_length=MAX_DIMENSIONS)] = ()
    #: Beside the count of events, which every roll-up has.
    measures: Annotated[tuple[str, ...], Field(max_length=MAX_MEASURES)] = ()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        return zones.named(name).key

    @field_validator("measures")
    @classmethod
    def _without_the_count(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(text for text in texts if text.strip().lower() != "count")

    def __str__(self) -> str:
        what = ", ".join(("count", *self.measures))
        by = "".join(f", {name}" for name in self.dimensions)
        return f"{what} of {self.table} by {self.bucket} of {self.time} ({self.timezone}){by}"


# A definition, checked against its table.

MAX_ROWS = 500_000
COUNT = "count"

_MOMENTS = {ColumnKind.CLOCK, ColumnKind.INSTANT}
_TYPES = {
    ColumnKind.INTEGER: "bigint",
    ColumnKind.DECIMAL: "numeric",
    ColumnKind.FLOAT: "double precision",
    ColumnKind.BOOLEAN: "boolean",
    ColumnKind.DATE: "date",
    ColumnKind.CLOCK: "timestamp without time zone",
    ColumnKind.INSTANT: "timestamp with time zone",
    ColumnKind.TEXT: "text",
}


class Term(NamedTuple):
    """One aggregate that an engine computes."""

    function: str
    column: EventColumn
    level: Decimal = Decimal(0)


@dataclass(frozen=True)
class RollupPlan:
    table: EventTable
    time: EventColumn
    bucket: Bucket
    zone: str
    dimensions: list[EventColumn]
    measures: list[Measure]
    #: If given, only the events from the first instant up to the second.
    period: tuple[datetime, datetime] | None = None

    @classmethod
    def make(cls, definition: RollupDefinition, table: EventTable) -> Self:
        time = table.column(definition.time)
        zone = definition.timezone if time.kind is ColumnKind.INSTANT else "UTC"
        dimensions = [table.column(name) for name in definition.dimensions]
        measures = [Measure.parse(text) for text in definition.measures]
        plan = cls(table, time, definition.bucket, zone, dimensions, measures)
        plan._check_time()
        plan._check_columns()
        return plan

    @property
    def terms(self) -> list[Term]:
        """A mean is worked out from a sum and a count, since the engines round differently."""
        terms = [Term("count", self.time)]
        for measure in self.measures:
            functions = ["sum", "count"] if measure.function == "mean" else [measure.function]
            column = self.table.column(measure.column)
            terms += [Term(function, column, measure.level) for function in functions]
        return list(dict.fromkeys(terms))

    @property
    def columns(self) -> list[EventColumn]:
        """Those that it reads."""
        return [*self.dimensions, *(term.column for term in self.terms)]

    @property
    def shown(self) -> list[EventColumn]:
        """Those of which it gives more than a count."""
        measured = (term.column for term in self.terms if term.function in {"sum", "quantile"})
        return [self.time, *self.dimensions, *measured]

    @property
    def outputs(self) -> list[EventColumn]:
        """Its own columns. Every figure tells something of the columns that it is grouped by."""
        floor = highest(*(column.label for column in (self.time, *self.dimensions)))
        bucket = self.time.kind if self.bucket is Bucket.HOUR else ColumnKind.DATE
        return [
            EventColumn(self.bucket.value, _TYPES[bucket], floor),
            *(EventColumn(each.name, _TYPES[each.kind], floor) for each in self.dimensions),
            EventColumn(COUNT, "bigint", floor),
            *(
                EventColumn(
                    each.name,
                    _TYPES[self._kind_of(each)],
                    highest(floor, self.table.column(each.column).label),
                )
                for each in self.measures
            ),
        ]

    def _kind_of(self, measure: Measure) -> ColumnKind:
        kind = self.table.column(measure.column).kind
        if measure.function in {"count", "distinct"}:
            return ColumnKind.INTEGER
        return (
            kind
            if kind is ColumnKind.FLOAT or measure.function == "quantile"
            else ColumnKind.DECIMAL
        )

    def _check_time(self) -> None:
        if self.time.kind not in TIMES:
            raise Refusal(f"{self.time.name} is {self.time.type}. Choose a date or a timestamp.")
        if self.bucket is Bucket.HOUR and self.time.kind is ColumnKind.DATE:
            way_out = f"Use {hints.option('bucket', 'day')}."
            raise Refusal(
                f"{self.time.name} is a date, so it has no hours. {way_out}", field="bucket"
            )

    def _check_columns(self) -> None:
        distinct = [term.column for term in self.terms if term.function == "distinct"]
        for column in (*self.dimensions, *distinct):
            if column.kind in {*_MOMENTS, ColumnKind.FLOAT}:
                raise Refusal(f"{column.name} is {column.type}, which is too fine to group by.")
        for term in self.terms:
            if term.function in {"sum", "quantile"} and term.column.kind not in NUMBERS:
                raise Refusal(f"{term.column.name} is {term.column.type}, and not a number.")
        for name, times in Counter(column.name for column in self.outputs).items():
            if times > 1:
                raise Refusal(f"The roll-up would have two columns called {name}. Leave one out.")
            if len(name.encode()) > MAX_NAME_LENGTH:
                raise Refusal(
                    f"The name {name} is longer than PostgreSQL's {MAX_NAME_LENGTH} bytes."
                )


# A plan in each engine's SQL.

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


def for_postgres(plan: RollupPlan, relation: sql.Identifier) -> str:
    """To be run with the plan's zone as the session's."""
    time = sql.Identifier(plan.time.name).as_string()
    groups = [_POSTGRES[plan.bucket].format(time=time)]
    groups += [postgres.expression(column).as_string() for column in plan.dimensions]
    terms = [_postgres_term(term) for term in plan.terms]
    return _select(groups, terms, relation.as_string(), _within(plan, time, "to_timestamp"))


def for_clickhouse(plan: RollupPlan) -> str:
    time, zone = identifier(plan.time.name), literal(plan.zone)
    day = time if plan.time.kind is ColumnKind.DATE else f"toDate({time}, {zone})"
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
    value = postgres.expression(term.column).as_string()
    if term.column.kind is ColumnKind.FLOAT:
        value += "::text::float8"  # ClickHouse has the digits of a `real`, and not its bits.
    return _POSTGRES[term.function].format(value=value, level=_level(term))


def _clickhouse_term(term: Term) -> str:
    value = identifier(term.column.name)
    if (term.function, term.column.kind) == ("sum", ColumnKind.INTEGER):
        value = f"toDecimal128({value}, 0)"  # A sum of Int64 would wrap around.
    return _CLICKHOUSE[term.function].format(value=value, level=_level(term))


def _level(term: Term) -> str:
    return f"{max(term.level - _JUST_BELOW, Decimal(0)):f}"


def _within(plan: RollupPlan, time: str, from_seconds: str) -> str:
    if plan.period is None:
        return f"{time} IS NOT NULL"
    start, end = (f"{from_seconds}({bound.timestamp():.0f})" for bound in plan.period)
    return f"{time} >= {start} AND {time} < {end}"


def _select(groups: list[str], terms: list[str], table: str, where: str) -> str:
    return (
        f"SELECT {', '.join(groups + terms)} FROM {table} WHERE {where} "
        f"GROUP BY {', '.join(groups)} LIMIT {MAX_ROWS + 1}"
    )
