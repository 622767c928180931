"""A column's values as the text that people read and type."""

import re
from decimal import Decimal

from psycopg import sql

from apps.core.errors import Refusal
from apps.tables.catalog import Column

_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?)|[+-]?infinity|nan", re.A | re.I)
_DAY = r"\d{4,}-\d\d-\d\d"
_OFFSET = re.compile(r":\d\d(\.\d+)? ?([-+]\d|Z|UTC|GMT)", re.I)
_SCALE = re.compile(r"numeric\(\d+,(-?\d+)\)")


def field(name: str) -> sql.Identifier:
    return sql.Identifier("t", name)


def as_text(name: str, *, most: int) -> sql.Composed:
    """The type's own spelling, which it reads back unchanged. A cast's is up to the app."""
    template = "CASE num_nulls({0}) WHEN 0 THEN left(concat({0}), {1}) END"
    return sql.SQL(template).format(field(name), most)


def literal(column: Column, text: str | None) -> sql.Literal:
    """What someone typed, unless PostgreSQL would guess at its meaning or round it."""
    if text is None:
        return sql.Literal(None)
    if "\0" in text:
        raise Refusal(f"{column.name} cannot hold a NUL character.")
    if column.category != "S":
        text = text.strip()
    if column.is_number:
        _require_exact_number(column, text)
    elif column.is_day_or_moment:
        _require_clear_moment(column, text)
    return sql.Literal(text)


def _require_clear_moment(column: Column, text: str) -> None:
    rest = "( BC)?" if column.base_type == "date" else "([ T].*)?"
    if not re.fullmatch(f"{_DAY}{rest}|-?infinity", text):
        raise Refusal(f"Write {column.name} with the year first, as in 2026-12-31.")
    if column.base_type == "timestamp without time zone" and _OFFSET.search(text):
        raise Refusal(f"{column.name} has no time zone, and would lose the offset. Leave it out.")


def _require_exact_number(column: Column, text: str) -> None:
    if not _NUMBER.fullmatch(text):
        raise Refusal(f"Write {column.name} as a number with no separators, as in 1234.5.")
    number, scale = Decimal(text), _SCALE.fullmatch(column.stored_type)
    if scale and number.is_finite():
        numerator, denominator = number.as_integer_ratio()
        places = int(scale[1])
        if numerator * 10 ** max(places, 0) % (denominator * 10 ** max(-places, 0)):
            raise Refusal(f"{column.name} is {column.stored_type}, which would round {text}.")
