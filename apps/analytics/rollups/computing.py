"""A plan's rows, the same in value, type and order from either engine."""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any

from apps.analytics.engines import Engine
from apps.analytics.events import TIMES, Column, Kind
from apps.analytics.rollups.definitions import Measure
from apps.analytics.rollups.plans import MAX_ROWS, Plan, Term
from apps.core.errors import Refusal

MEAN_PLACES = 9

Row = tuple[Any, ...]


class TooManyRows(Refusal):
    """The result would not be a summary."""


def compute(engine: Engine, plan: Plan) -> list[Row]:
    found = engine.aggregate(plan)
    if len(found) > MAX_ROWS:
        raise TooManyRows(
            f"The roll-up has more than {MAX_ROWS:,} rows. Use a longer bucket or fewer dimensions."
        )
    groups, terms = 1 + len(plan.dimensions), plan.terms
    columns = list(zip(*found, strict=True)) or [()] * (groups + len(terms))
    for column, values in zip((plan.time, *plan.dimensions), columns, strict=False):
        _require_ordinary(column, values)
    by_term = dict(zip(terms, columns[groups:], strict=True))
    figures = [_figures(each, plan.table.column(each.column), by_term) for each in plan.measures]
    raw = [*columns[: groups + 1], *figures]
    alike = [_alike(output.kind, each) for output, each in zip(plan.outputs, raw, strict=True)]
    return sorted(zip(*alike, strict=True), key=lambda row: comparable(row[:groups]))


def comparable(row: Row) -> Row:
    """As PostgreSQL compares: NaN equals itself and follows every number, and NULL comes last."""
    return tuple(
        (2, None) if value is None else (0, value) if value == value else (1, None) for value in row
    )


def _require_ordinary(column: Column, values: Sequence[Any]) -> None:
    """A time that Python cannot hold, such as infinity, arrives as text."""
    if column.kind in TIMES and (odd := next((v for v in values if isinstance(v, str)), None)):
        raise Refusal(f"{column.name} has the value {odd}, which no roll-up holds. Make it NULL.")


def _figures(measure: Measure, column: Column, by_term: dict[Term, Any]) -> Sequence[Any]:
    if measure.function == "mean":
        pairs = zip(by_term[Term("sum", column)], by_term[Term("count", column)], strict=True)
        return [_mean(total, count) if count else None for total, count in pairs]
    values: Sequence[Any] = by_term[Term(measure.function, column, measure.level)]
    # Of nothing but NULLs, 18.16 counts NULL distinct values.
    return [value or 0 for value in values] if measure.function == "distinct" else values


def _mean(total: Decimal | float, count: int) -> Decimal | float:
    if isinstance(total, float) or not Decimal(total).is_finite():
        return total / count
    return Decimal(f"{round(Fraction(total) * 10**MEAN_PLACES / count)}e-{MEAN_PLACES}")


def _alike(kind: Kind, values: Sequence[Any]) -> Sequence[Any]:
    convert = _CONVERSIONS.get(kind)
    return [None if value is None else convert(value) for value in values] if convert else values


def _shortest(number: Decimal | int) -> Decimal:
    text = f"{Decimal(number):f}"
    return Decimal(text.rstrip("0").rstrip(".") if "." in text else text)


def _instant(moment: datetime) -> datetime:
    return moment.astimezone(UTC)


_CONVERSIONS: dict[Kind, Any] = {
    Kind.BOOLEAN: bool,
    Kind.DECIMAL: _shortest,
    Kind.CLOCK: lambda moment: moment.replace(tzinfo=None),
    Kind.INSTANT: _instant,
}
