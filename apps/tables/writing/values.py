"""Values as text that PostgreSQL reads back exactly."""

import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import msgspec

DOUBLE_DIGITS = 15
DOUBLE_LIMIT = 10**15
ENCODER = msgspec.json.Encoder(decimal_format="number")


class RawJson(str):
    """A json or jsonb value as PostgreSQL printed it, so that its numbers stay exact."""


def survives_a_double(number: int | float | Decimal) -> bool:
    """Whether a spreadsheet or JavaScript, which keep 15 digits, would show the same number."""
    if isinstance(number, int):
        return abs(number) < DOUBLE_LIMIT
    if isinstance(number, float):
        number = Decimal(repr(number))
    if not number.is_finite() or not -300 < number.adjusted() < DOUBLE_DIGITS:
        return False
    return Decimal(format(float(number), f".{DOUBLE_DIGITS}g")) == number


def as_text(value: Any) -> str:
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case int() | float() | Decimal():
            return _number(value)
        case datetime():
            return value.isoformat(" ")
        case date() | time():
            return value.isoformat()
        case timedelta():
            return _interval(value)
        case bytes() | bytearray() | memoryview():
            return "\\x" + value.hex()
    return _container(value)


def _number(value: int | float | Decimal) -> str:
    if isinstance(value, Decimal):
        return format(value, "f")
    return repr(value) if isinstance(value, int) or math.isfinite(value) else str(Decimal(value))


def _interval(value: timedelta) -> str:
    sign, length = ("-", -value) if value < timedelta() else ("", value)
    clock = (datetime.min + length % timedelta(days=1)).time()  # noqa: DTZ901
    days = f"{sign}{length.days} day{'' if length.days == 1 else 's'} " if length.days else ""
    return f"{days}{sign}{clock}"


def _container(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ",".join(map(_element, value)) + "}"
    if isinstance(value, dict):
        return ENCODER.encode(as_json(value)).decode()
    return str(value)


def _element(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, list | int | float | Decimal):
        return as_text(value)
    return '"' + as_text(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


def as_json(value: Any) -> Any:
    """Prepare a value for ENCODER. A number that many readers would round becomes a string."""
    match value:
        case RawJson():
            return msgspec.Raw(value.replace("\n", " ").replace("\r", " "))
        case None | bool():
            return value
        case str():
            return str(value)
        case float() if math.isfinite(value):
            return value
        case int() | Decimal() if survives_a_double(value):
            return value if isinstance(value, int) else msgspec.Raw(format(value, "f"))
        case datetime():
            return value.isoformat()
        case list() | tuple():
            return [as_json(item) for item in value]
        case dict():
            return {str(key): as_json(item) for key, item in value.items()}
    return as_text(value)
