"""A column's values as JSON, to and from the text that PostgreSQL reads and writes.

What is read can be written back unchanged. What PostgreSQL would round, cut or guess is refused.
"""

import math
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

import msgspec
from django.utils import timezone
from psycopg import postgres, pq
from psycopg.adapt import Transformer

from apps.core.errors import InvalidInput
from apps.core.jsonable import MAX_SAFE_INTEGER
from apps.tables.catalog import Column
from apps.tables.rows.selection import DAY_PATTERN, literal
from apps.tables.writing import ENCODER

JSON_TYPES = ("json", "jsonb")
MAX_DIMENSIONS = 6
INTEGERS, _FLOATS = ("smallint", "integer", "bigint"), ("real", "double precision")
#: As lists, the first two would look like arrays of more dimensions. The third has no commas.
_ARRAYS_AS_TEXT = ("json[]", "jsonb[]", "box[]")

_CLOCK = r"\d\d?:\d\d(:[0-5]\d(\.\d+)?)?"
_ZONE = r" ?(Z|UTC|[+-]\d\d(:?\d\d){0,2})"
#: By type, the only form that is taken, and an example. PostgreSQL would make something of others.
_FORMS = {
    "bytea": (r"\\x([0-9a-fA-F]{2})*", r"\x00ff"),
    "money": (r"-?\$?(\d+|\d{1,3}(,\d{3})+)(\.\d\d?0*)?", "1234.50"),
    "interval": (r"(?s).*[A-Za-z:].*", "3 days or P3D"),
    "time without time zone": (_CLOCK, "14:30:00"),
    "time with time zone": (_CLOCK + _ZONE, "14:30:00+01:00"),
    "timestamp without time zone": (
        rf"{DAY_PATTERN}([ T]{_CLOCK})?( BC)?|-?infinity",
        "2026-12-31T14:30:00",
    ),
    "timestamp with time zone": (
        rf"{DAY_PATTERN}([ T]{_CLOCK}({_ZONE})?)?( BC)?|-?infinity",
        "2026-12-31T14:30:00+01:00",
    ),
}
_FIELDS = {
    "year": " years?",
    "month": " (year|mon|month)s?",
    "day": " (year|mon|month|day)s?",
    "hour": " (year|mon|month|day|hour)s?|:00(:00)?",
    "minute": r" (year|mon|month|day|hour|minute)s?|:\d\d:00",
}
_PRECISION = re.compile(r"\((\d+)\)")
_FRACTION = re.compile(r"\.(\d*[1-9])")


@lru_cache(maxsize=256)
def reader(type_name: str) -> Callable[[str], Any] | None:
    """What turns a value's text into what `ENCODER` takes. None if the text is that already."""
    if type_name.endswith("[]") and type_name not in _ARRAYS_AS_TEXT:
        return partial(_read_array, reader(type_name[:-2]))
    return _READERS.get(type_name)


def _read_bigint(text: str) -> int | str:
    number = int(text)
    return number if -MAX_SAFE_INTEGER <= number <= MAX_SAFE_INTEGER else text


def _read_float(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _read_moment(text: str) -> str:
    """ISO 8601, which has no BC. PostgreSQL shortens the offset +01:00 to +01."""
    if text.endswith("BC"):
        return text
    return text.replace(" ", "T") + (":00" if text[-3] in "+-" else "")


def _read_array(read: Callable[[str], Any] | None, text: str) -> Any:
    """One that does not count from 1 stays text, which says so."""

    def converted(item: Any) -> Any:
        if isinstance(item, list):
            return [converted(each) for each in item]
        return read(item) if read and item is not None else item

    return text if text.startswith("[") else converted(_items(text))


def _items(array: str) -> Any:
    loader = Transformer().get_loader(postgres.types["text"].array_oid, pq.Format.TEXT)
    return loader.load(array.encode())


_READERS: dict[str, Callable[[str], Any]] = {
    "smallint": int,
    "integer": int,
    "bigint": _read_bigint,
    "boolean": "t".__eq__,
    "time with time zone": _read_moment,
    "timestamp with time zone": _read_moment,
    "timestamp without time zone": _read_moment,
    **dict.fromkeys(_FLOATS, _read_float),
    **dict.fromkeys(JSON_TYPES, msgspec.Raw),
}


def text_of(column: Column, value: Any) -> str | None:
    """The text to store for a JSON value, whose fractions are Decimals."""
    if value is None:
        # Both read as null, and only JSON's own can be in such a column.
        return "null" if column.base_type in JSON_TYPES and column.not_null else None
    text = _spelled(column, value)
    check(column, text)
    return text


def check(column: Column, text: str | None) -> None:
    """Refuse a value's text if PostgreSQL would round it, cut it or guess at it."""
    literal(column, text)
    if text is not None and (fault := _fault_of(column, text)):
        raise InvalidInput(f"{column.name} {fault}.", field=column.name)


def _spelled(column: Column, value: Any) -> str:
    kind = column.base_type
    if kind in JSON_TYPES:
        with suppress(UnicodeError, RecursionError):
            return ENCODER.encode(value).decode()
        raise InvalidInput(f"{column.name} is not Unicode, or too deep.", field=column.name)
    match value:
        case str():
            if kind.endswith("[]") and kind not in _ARRAYS_AS_TEXT:
                _check_array(column, value)
            return value
        case bool() if column.category == "B":
            return str(value).lower()
        case int() | float() | Decimal() if column.category == "N" and type(value) is not bool:
            is_whole = kind in INTEGERS and -(10**20) < value < 10**20 and value == int(value)
            return str(int(value) if is_whole else value)
        case list() if kind.endswith("[]"):
            return _array(_element(column), value)
    forms = {"A": "a list", "B": "true or false", "N": "a number, or a string of one"}
    message = (
        f"{column.name} is {column.type}, so it takes {forms.get(column.category, 'a string')}."
    )
    raise InvalidInput(message, field=column.name)


def _element(column: Column) -> Column:
    """As if each item of an array were a column's value."""
    kind = column.base_type.removesuffix("[]")
    is_number = kind in (*INTEGERS, *_FLOATS, "numeric", "money")
    is_moment = kind == "date" or kind.startswith("timestamp ")
    facts = {
        "base_type": kind,
        "stored_type": column.stored_type.removesuffix("[]"),
        "type": f"a list of {kind}",
        "category": "N" if is_number else "D" if is_moment else "B" if kind == "boolean" else "S",
        "not_null": False,
    }
    return column.model_copy(update=facts)


def _array(element: Column, items: list[Any], depth: int = 1) -> str:
    def spelled(item: Any) -> str:
        if (
            isinstance(item, list)
            and element.base_type not in JSON_TYPES
            and depth < MAX_DIMENSIONS
        ):
            return _array(element, item, depth + 1)
        text = text_of(element, item)
        return "NULL" if text is None else '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'

    return "{" + (";" if element.base_type == "box" else ",").join(map(spelled, items)) + "}"


def _check_array(column: Column, text: str) -> None:
    """Of one in PostgreSQL's own form, which may begin with its bounds."""
    literal(column, text)
    if not re.fullmatch(r"(?s)((\[-?\d+:-?\d+\])+=)?\{.*\}", text):
        raise InvalidInput(
            f"{column.name} is {column.type}, so it takes a list.", field=column.name
        )
    for quoted, bare in re.findall(
        r'"((?:[^"\\]|\\.)*)"|([^{},"]+)', text[text.index("{") :], re.S
    ):
        if quoted or bare.strip().upper() not in ("", "NULL"):
            text_of(_element(column), re.sub(r"(?s)\\(.)", r"\1", quoted or bare.strip()))


def _fault_of(column: Column, text: str) -> str | None:
    """What may stand in a filter, and must not be stored."""
    kind, size = column.base_type, _PRECISION.search(column.stored_type)
    if kind in _FORMS and not re.fullmatch(_FORMS[kind][0], text, re.A):
        return f"takes the form {_FORMS[kind][1]}"
    if kind == "character varying" and size and len(text) > int(size[1]):
        return f"holds at most {size[1]} characters, and this has {len(text):,}"
    if kind in _FLOATS and _is_rounded(Decimal(text.strip()), kind):
        return f"is {kind}, which would round {text}"
    if kind in _FORMS and kind.startswith(("time", "interval")):
        places = int(size[1]) if size else 6
        if any(len(digits) > places for digits in _FRACTION.findall(text)):
            return f"keeps {places} decimals of a second, and would round this"
    if kind == "interval" and _drops_fields(column.stored_type, text):
        return f"is {column.stored_type}, which would cut this. Write it as in 1 year 2 mons 3 days"
    if kind == "timestamp with time zone" and _is_ambiguous(text):
        return "needs an offset here, since the clocks skip or repeat that time"
    return None


def _is_rounded(number: Decimal, kind: str) -> bool:
    """Whether the nearest binary number is off by as much as the last digit that was given."""
    if not number.is_finite() or not number:
        return False
    stored = float(number)
    with suppress(OverflowError):  # PostgreSQL refuses that itself.
        stored = struct.unpack("f", struct.pack("f", stored))[0] if kind == "real" else stored
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
    return abs(Decimal(stored) - number) >= Decimal(f"1e{number.adjusted() - len(digits) + 1}")


def _drops_fields(stored_type: str, text: str) -> bool:
    """`interval day` and the like keep nothing finer than their last word."""
    finest = _FIELDS.get(stored_type.rpartition(" ")[2])
    return bool(finest) and not re.fullmatch(rf"00:00:00|([+-]?\d+({finest}) ?)+", text)


def _is_ambiguous(text: str) -> bool:
    """A time with no offset is in the installation's zone."""
    with suppress(ValueError, OverflowError):
        if (moment := datetime.fromisoformat(text)).tzinfo is None:
            zone = timezone.get_default_timezone()
            return zone.utcoffset(moment) != zone.utcoffset(moment.replace(fold=1))
    return False
