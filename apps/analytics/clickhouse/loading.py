"""Loading rows into a table of their own, which then joins or replaces the real one at once."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

import polars as pl
from clickhouse_driver import Client, errors

from apps.analytics.clickhouse import tables
from apps.analytics.clickhouse.connection import identifier
from apps.analytics.clickhouse.tables import StoredColumn, TableLayout
from apps.analytics.events import ColumnKind


@dataclass(frozen=True)
class Loaded:
    rows: int
    notes: list[str]


def load(
    client: Client, layout: TableLayout, frames: Iterable[pl.DataFrame], *, append: bool = False
) -> Loaded:
    """The frames have the layout's columns. Hold the table's lock."""
    names = [f"_{number}_{layout.name}" for number in (0, 1)]
    try:
        staged, rows = replace(layout, name=names[0]), 0
        tables.create(client, staged)
        for frame in frames:
            wider, values = encode(staged, frame)
            if wider.types != staged.types:
                wider = replace(wider, name=names[staged.name == names[0]])
                tables.create(client, wider)
                _pour(client, staged, wider)
            staged, rows = wider, rows + frame.height
            insert(client, staged, values)
        _put_in_place(client, staged, layout.name, append)
    finally:
        # What is left behind is dropped by the next load.
        with suppress(errors.Error, EOFError, OSError):
            for name in names:
                tables.drop(client, name)
    notes = (_note(layout.name, *pair) for pair in zip(layout.columns, staged.columns, strict=True))
    return Loaded(rows, [note for note in notes if note])


def encode(layout: TableLayout, frame: pl.DataFrame) -> tuple[TableLayout, list[list[Any]]]:
    encoded = [encode_column(*pair) for pair in zip(layout.columns, frame, strict=True)]
    wider = replace(layout, columns=tuple(stored for stored, _ in encoded))
    return wider, [values for _, lists in encoded for values in lists]


def insert(client: Client, layout: TableLayout, values: list[list[Any]], **options: Any) -> None:
    client.execute(f"INSERT INTO {layout.sql} VALUES", values, columnar=True, **options)


def _pour(client: Client, source: TableLayout, target: TableLayout) -> None:
    expressions = (
        expression
        for stored in target.columns
        for expression in stored.widened_from(source.find(stored.column.name))
    )
    client.execute(f"INSERT INTO {target.sql} SELECT {', '.join(expressions)} FROM {source.sql}")


def _put_in_place(client: Client, staged: TableLayout, name: str, append: bool) -> None:
    old = tables.layouts(client).get(name)
    if old and append and old.types == staged.types:
        tables.describe_again(client, old, staged)
        client.execute(f"ALTER TABLE {old.sql} ATTACH PARTITION tuple() FROM {staged.sql}")
        return
    tables.describe_again(client, replace(staged, columns=()), staged)
    if old is None:
        client.execute(f"RENAME TABLE {staged.sql} TO {identifier(name)}")
        return
    if append:
        _pour(client, old, staged)
    if tables.database_engine(client) != "Ordinary":
        client.execute(f"EXCHANGE TABLES {old.sql} AND {staged.sql}")
        return
    spare = identifier(f"_old_{name}")
    tables.drop(client, f"_old_{name}")
    client.execute(f"RENAME TABLE {old.sql} TO {spare}, {staged.sql} TO {old.sql}")
    tables.drop(client, f"_old_{name}")


def _note(table: str, before: StoredColumn, after: StoredColumn) -> str:
    name = f"{table}.{after.column.name}"
    if after.form is not before.form:
        dates = f"a time outside {FIRST_DAY} to {LAST_DAY}"
        numbers = f"NaN, infinity or more than {MAX_DIGITS} digits"
        reason = numbers if before.form is ColumnKind.DECIMAL else dates
        return f"{name} has {reason}, so ClickHouse keeps it as text."
    if after.fraction and not before.fraction:
        return f"{name} has fractions of a second, which are in {after.fraction} beside it."
    return ""


# From PostgreSQL's spelling of a column's values to what the driver sends.

#: Inside ClickHouse's range by enough that the start of any week or month is inside it too.
FIRST_DAY, LAST_DAY = date(1970, 2, 2), date(2105, 11, 30)
#: Of a Decimal's 38 digits, the rest are left for sums, which overflow silently.
MAX_DIGITS = 30

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

Encoded = tuple[StoredColumn, list[list[Any]]]


def encode_column(stored: StoredColumn, texts: pl.Series) -> Encoded:
    """The form that these values need, which is `stored` or a wider one, and the values in it."""
    try:
        return _ENCODERS[stored.form](stored, texts)
    except ValueError:  # PostgreSQL also has infinity, NaN and years before Christ.
        return replace(stored, form=ColumnKind.TEXT, digits=0, places=0), [texts.to_list()]


def _decimals(stored: StoredColumn, texts: pl.Series) -> Encoded:
    parts = texts.drop_nulls().str.extract_groups(r"\A-?([0-9]+)\.?([0-9]*)\z").struct.unnest()
    if parts.to_series().has_nulls():
        raise ValueError("not a finite number")
    digits, places = (each or 0 for each in parts.select(pl.all().str.len_bytes().max()).row(0))
    wider = replace(stored, digits=max(stored.digits, digits), places=max(stored.places, places))
    if wider.digits + wider.scale > MAX_DIGITS:
        raise ValueError("too many digits")
    return wider, [texts.to_list()]


def _dates(stored: StoredColumn, texts: pl.Series) -> Encoded:
    days = texts.str.to_date("%Y-%m-%d", strict=False)
    _require_in_range(days, texts)
    return stored, [days.to_list()]


def _moments(stored: StoredColumn, texts: pl.Series) -> Encoded:
    epoch = _EPOCH if stored.form is ColumnKind.INSTANT else _EPOCH.replace(tzinfo=None)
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
        raise ValueError("outside ClickHouse's dates")


def _plainly(
    convert: Callable[[pl.Series], pl.Series],
) -> Callable[[StoredColumn, pl.Series], Encoded]:
    return lambda stored, texts: (stored, [convert(texts).to_list()])


def _truth(texts: pl.Series) -> pl.Series:
    return texts.str.contains(r"(?i)\A(?:t|true|y|yes|on|1)\z").cast(pl.UInt8)


_ENCODERS: dict[ColumnKind, Callable[[StoredColumn, pl.Series], Encoded]] = {
    ColumnKind.INTEGER: _plainly(lambda texts: texts.cast(pl.Int64)),
    ColumnKind.FLOAT: _plainly(lambda texts: texts.cast(pl.Float64)),
    ColumnKind.BOOLEAN: _plainly(_truth),
    ColumnKind.TEXT: _plainly(lambda texts: texts),
    ColumnKind.DECIMAL: _decimals,
    ColumnKind.DATE: _dates,
    ColumnKind.CLOCK: _moments,
    ColumnKind.INSTANT: _moments,
}
