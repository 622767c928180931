"""A definition, checked against its table."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple, Self

from apps.analytics.events import NUMBERS, TIMES, Column, EventTable, Kind
from apps.analytics.rollups.definitions import Bucket, Definition, Measure
from apps.core.errors import Refusal
from apps.tables.catalog import highest
from apps.tables.names import MAX_NAME_LENGTH

MAX_ROWS = 500_000
COUNT = "count"

_MOMENTS = {Kind.CLOCK, Kind.INSTANT}
_TYPES = {
    Kind.INTEGER: "bigint",
    Kind.DECIMAL: "numeric",
    Kind.FLOAT: "double precision",
    Kind.BOOLEAN: "boolean",
    Kind.DATE: "date",
    Kind.CLOCK: "timestamp without time zone",
    Kind.INSTANT: "timestamp with time zone",
    Kind.TEXT: "text",
}


class Term(NamedTuple):
    """One aggregate that an engine computes."""

    function: str
    column: Column
    level: Decimal = Decimal(0)


@dataclass(frozen=True)
class Plan:
    table: EventTable
    time: Column
    bucket: Bucket
    zone: str
    dimensions: list[Column]
    measures: list[Measure]
    #: If given, only the events from the first instant up to the second.
    period: tuple[datetime, datetime] | None = None

    @classmethod
    def make(cls, definition: Definition, table: EventTable) -> Self:
        time = table.column(definition.time)
        zone = definition.timezone if time.kind is Kind.INSTANT else "UTC"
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
    def columns(self) -> list[Column]:
        """Those that it reads."""
        return [*self.dimensions, *(term.column for term in self.terms)]

    @property
    def shown(self) -> list[Column]:
        """Those of which it gives more than a count."""
        measured = (term.column for term in self.terms if term.function in {"sum", "quantile"})
        return [self.time, *self.dimensions, *measured]

    @property
    def outputs(self) -> list[Column]:
        """Its own columns. Every figure tells something of the columns that it is grouped by."""
        floor = highest(*(column.label for column in (self.time, *self.dimensions)))
        bucket = self.time.kind if self.bucket is Bucket.HOUR else Kind.DATE
        return [
            Column(self.bucket.value, _TYPES[bucket], floor),
            *(Column(each.name, _TYPES[each.kind], floor) for each in self.dimensions),
            Column(COUNT, "bigint", floor),
            *(
                Column(
                    each.name,
                    _TYPES[self._kind_of(each)],
                    highest(floor, self.table.column(each.column).label),
                )
                for each in self.measures
            ),
        ]

    def _kind_of(self, measure: Measure) -> Kind:
        kind = self.table.column(measure.column).kind
        if measure.function in {"count", "distinct"}:
            return Kind.INTEGER
        return kind if kind is Kind.FLOAT or measure.function == "quantile" else Kind.DECIMAL

    def _check_time(self) -> None:
        if self.time.kind not in TIMES:
            raise Refusal(f"{self.time.name} is {self.time.type}. Choose a date or a timestamp.")
        if self.bucket is Bucket.HOUR and self.time.kind is Kind.DATE:
            raise Refusal(f"{self.time.name} is a date, so it has no hours. Use --bucket day.")

    def _check_columns(self) -> None:
        distinct = [term.column for term in self.terms if term.function == "distinct"]
        for column in (*self.dimensions, *distinct):
            if column.kind in {*_MOMENTS, Kind.FLOAT}:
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
