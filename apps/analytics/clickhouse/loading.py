"""Loading rows into a table of their own, which then joins or replaces the real one at once."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from clickhouse_driver import Client, errors

from apps.analytics.clickhouse import encoding, tables
from apps.analytics.clickhouse.connection import identifier
from apps.analytics.clickhouse.storage import Stored
from apps.analytics.clickhouse.tables import Layout
from apps.analytics.events import Kind


@dataclass(frozen=True)
class Loaded:
    rows: int
    notes: list[str]


def load(
    client: Client, layout: Layout, frames: Iterable[pl.DataFrame], *, append: bool = False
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


def encode(layout: Layout, frame: pl.DataFrame) -> tuple[Layout, list[list[Any]]]:
    encoded = [encoding.encode(*pair) for pair in zip(layout.columns, frame, strict=True)]
    wider = replace(layout, columns=tuple(stored for stored, _ in encoded))
    return wider, [values for _, lists in encoded for values in lists]


def insert(client: Client, layout: Layout, values: list[list[Any]], **options: Any) -> None:
    client.execute(f"INSERT INTO {layout.sql} VALUES", values, columnar=True, **options)


def _pour(client: Client, source: Layout, target: Layout) -> None:
    expressions = (
        expression
        for stored in target.columns
        for expression in stored.widened_from(source.find(stored.column.name))
    )
    client.execute(f"INSERT INTO {target.sql} SELECT {', '.join(expressions)} FROM {source.sql}")


def _put_in_place(client: Client, staged: Layout, name: str, append: bool) -> None:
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


def _note(table: str, before: Stored, after: Stored) -> str:
    name = f"{table}.{after.column.name}"
    if after.form is not before.form:
        dates = f"a time outside {encoding.FIRST_DAY} to {encoding.LAST_DAY}"
        numbers = f"NaN, infinity or more than {encoding.MAX_DIGITS} digits"
        reason = numbers if before.form is Kind.DECIMAL else dates
        return f"{name} has {reason}, so ClickHouse keeps it as text."
    if after.fraction and not before.fraction:
        return f"{name} has fractions of a second, which are in {after.fraction} beside it."
    return ""
