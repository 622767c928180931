"""From PostgreSQL's spelling of a column's values to what the driver sends."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

import polars as pl

from apps.analytics.clickhouse.storage import Stored
from apps.analytics.events import Kind

#: Inside ClickHouse's range by enough that the start of any week or month is inside it too.
FIRST_DAY, LAST_DAY = date(1970, 2, 2), date(2105, 11, 30)
#: Of a Decimal's 38 digits, the rest are left for sums, which overflow silently.
MAX_DIGITS = 30

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

Encoded = tuple[Stored, list[list[Any]]]


class _DoesNotFit(ValueError):
    pass


def encode(stored: Stored, texts: pl.Series) -> Encoded:
    """The form that these values need, which is `stored` or a wider one, and the values in it."""
    try:
        return _ENCODERS[stored.form](stored, texts)
    except ValueError:  # PostgreSQL also has infinity, NaN and years before Christ.
        return stored.as_plain_text(), [texts.to_list()]


def _decimals(stored: Stored, texts: pl.Series) -> Encoded:
    parts = texts.drop_nulls().str.extract_groups(r"\A-?([0-9]+)\.?([0-9]*)\z").struct.unnest()
    if parts.to_series().has_nulls():
        raise _DoesNotFit
    digits, places = (each or 0 for each in parts.select(pl.all().str.len_bytes().max()).row(0))
    wider = replace(stored, digits=max(stored.digits, digits), places=max(stored.places, places))
    if wider.digits + wider.scale > MAX_DIGITS:
        raise _DoesNotFit
    return wider, [texts.to_list()]


def _dates(stored: Stored, texts: pl.Series) -> Encoded:
    days = texts.str.to_date("%Y-%m-%d", strict=False)
    _require_in_range(days, texts)
    return stored, [days.to_list()]


def _moments(stored: Stored, texts: pl.Series) -> Encoded:
    epoch = _EPOCH if stored.form is Kind.INSTANT else _EPOCH.replace(tzinfo=None)
    parse = datetime.fromisoformat
    spans = [text and (parse(text) - epoch) // _MICROSECOND for text in texts.to_list()]
    micros = pl.Series(spans, dtype=pl.Int64)
    _require_in_range(micros.cast(pl.Datetime("us")).dt.date(), texts)
    seconds, fractions = micros // 1_000_000, micros % 1_000_000
    if stored.fraction or fractions.sum():
        return replace(stored, places=6), [seconds.to_list(), fractions.to_list()]
    return stored, [seconds.to_list()]


def _require_in_range(days: pl.Series, texts: pl.Series) -> None:
    if days.is_between(FIRST_DAY, LAST_DAY).sum() < texts.count():
        raise _DoesNotFit


def _plainly(convert: Callable[[pl.Series], pl.Series]) -> Callable[[Stored, pl.Series], Encoded]:
    return lambda stored, texts: (stored, [convert(texts).to_list()])


def _truth(texts: pl.Series) -> pl.Series:
    return texts.str.contains(r"(?i)\A(?:t|true|y|yes|on|1)\z").cast(pl.UInt8)


_ENCODERS: dict[Kind, Callable[[Stored, pl.Series], Encoded]] = {
    Kind.INTEGER: _plainly(lambda texts: texts.cast(pl.Int64)),
    Kind.FLOAT: _plainly(lambda texts: texts.cast(pl.Float64)),
    Kind.BOOLEAN: _plainly(_truth),
    Kind.TEXT: _plainly(lambda texts: texts),
    Kind.DECIMAL: _decimals,
    Kind.DATE: _dates,
    Kind.CLOCK: _moments,
    Kind.INSTANT: _moments,
}
