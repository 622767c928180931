"""Values as people read them. The CSV file keeps them exact."""

import re
from collections.abc import Sequence
from decimal import MAX_PREC, ROUND_HALF_UP, Context, Decimal
from typing import Any

from apps.publishing.reports.block import Options
from apps.publishing.reports.result import Column, Result, is_finite

#: Headings of whole numbers that name something, and do not count it.
NAMING = re.compile(
    r"(^|[_ ])(id|key|code|no|nr|number|ref|sku|zip|postcode)$"
    r"|^((?!(\w*[_ ])?(per|this|last|next|prior|previous|a|by|in|of)[_ ])\w+[_ ])?"
    r"(year|yr|month|quarter|week|period|date)$"
)
YEARS = range(1900, 2101)
MIDNIGHT = re.compile(r"\d{4}-\d\d-\d\d 00:00:00([+-]\d\d(:\d\d)?)?")
#: Past this many digits on either side of the point, a number is written with an exponent.
MAX_LENGTH = 24
_EXACT = Context(prec=MAX_PREC, rounding=ROUND_HALF_UP)


def cells(result: Result, options: Options) -> list[list[str]]:
    """The text of every cell, column by column."""
    plain = {result.position(name, "plain") for name in options.plain}
    return [
        numbers(result.values(at), column, options.decimals, plain=at in plain)
        if column.is_number
        else _texts(result.values(at))
        for at, column in enumerate(result.columns)
    ]


def numbers(
    values: Sequence[Decimal | None], column: Column, decimals: int | None, *, plain: bool = False
) -> list[str]:
    known = [value for value in values if value is not None and is_finite(value)]
    whole = all(value == value.to_integral_value() for value in known)
    if plain or (whole and _are_names(column, known)):
        return ["" if value is None else _ungrouped(value, whole) for value in values]
    if decimals is not None and any(map(_scale, known)):
        return ["" if value is None else _rounded(value, decimals) for value in values]
    places = _places(known, whole)
    return ["" if value is None else _rounded(value, _enough(value, places)) for value in values]


def _are_names(column: Column, values: list[Decimal]) -> bool:
    if NAMING.search(column.name.lower()) or NAMING.search(column.origin.lower()):
        return True
    return all(YEARS.start <= value < YEARS.stop and not _scale(value) for value in values)


def _places(values: list[Decimal], whole: bool) -> int:
    """Two, or what gives the largest value four digits, but never more than the data has."""
    written = max(map(_scale, values), default=0)
    if whole:
        return min(written, 2)
    needed = max(_scale(value.normalize(_EXACT)) for value in values)
    largest = max(value.copy_abs() for value in values)
    return min(written, max(2, min(needed, 3 - largest.adjusted())))


def _enough(value: Decimal, places: int) -> int:
    """A small value among large ones keeps two digits, so that it does not read as nothing."""
    if not value or not value.is_finite():
        return places
    return max(places, min(1 - value.adjusted(), _scale(value.normalize(_EXACT))))


def _rounded(value: Decimal, places: int) -> str:
    if not value.is_finite():
        return str(value)
    if value and abs(value.adjusted()) > MAX_LENGTH:
        return f"{value:.3e}"
    return f"{_EXACT.quantize(value, Decimal(1).scaleb(-min(places, MAX_LENGTH + 2))):z,f}"


def _ungrouped(value: Decimal, whole: bool) -> str:
    return f"{value.to_integral_value() if whole else value:f}"


def _scale(value: Decimal) -> int:
    return max(0, -int(value.as_tuple().exponent))


def _texts(values: list[Any]) -> list[str]:
    # date_trunc() gives a month as its first moment.
    days = all(MIDNIGHT.fullmatch(str(value)) for value in values if value is not None)
    words = {None: "", True: "Yes", False: "No"}
    return [
        words[value] if not isinstance(value, str) else value[:10] if days else value
        for value in values
    ]
