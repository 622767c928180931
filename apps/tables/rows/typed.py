"""Reading values as people type and paste them, by the rules that an import has for a file's."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal

from psycopg import sql

from apps.core.actors import Actor
from apps.core.errors import InvalidInput
from apps.core.text import fold
from apps.tables import kinds, links
from apps.tables.catalog import Column, Table
from apps.tables.masks import pool
from apps.tables.names import TableName
from apps.tables.rows import search, values
from apps.tables.rows.selection import field

#: A decimal mark, or the order of a date.
Style = Literal["", ".", ",", "dmy", "mdy"]

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?", re.A)
_PLAIN_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?|-?infinity", re.A)
_SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW"}
_YES_NO = {"t": "t", "true": "t", "yes": "t", "f": "f", "false": "f", "no": "f"}


@dataclass(frozen=True)
class Misfit:
    #: A sentence, which may quote the text.
    why: str
    is_ambiguous: bool = False


#: By the text: the value as PostgreSQL spells it, None for NULL, or why it is none.
Readings = dict[str, str | Misfit | None]


def plain_newlines(text: str | None) -> str:
    """Browsers send every line break as CR LF."""
    return (text or "").replace("\r\n", "\n").replace("\r", "\n")


def read_cells(table: Table, name: str, texts: Collection[str], *, by: Actor) -> Readings:
    if (key := table.reference(name)) and not table.column(name).is_masked:
        return read_links(key.target, key.target_columns[0], texts, by=by)
    return read(table.column(name), texts)


def read_one(table: Table, name: str, text: str, *, by: Actor) -> str | None:
    if isinstance(value := read_cells(table, name, [text], by=by)[text], Misfit):
        raise InvalidInput(value.why, field=name)
    values.check(table.column(name), value)
    return value


def read(column: Column, texts: Collection[str], style: Style = "") -> Readings:
    """The texts are read together, so that 31/12 settles what 01/02 means."""
    if column.category == "S" and not kinds.is_file(column):
        empty = "" if column.not_null else None
        return {text: plain_newlines(text) or empty for text in texts}
    filled = list({text.strip() for text in texts} - {""})
    found: Readings = dict(zip(filled, filled, strict=True))
    if kinds.is_file(column):
        found = dict.fromkeys(filled, Misfit("A file cannot be typed. Open the row to upload one."))
    elif column.members:
        found = _choices(column, filled)
    elif column.category == "B":
        found = _booleans(filled)
    elif column.is_number:
        found = _numbers(column, filled, style if style in ".," else "")
    elif column.is_day_or_moment:
        found = _moments(column, filled, "" if style in ".," else style)
    return {text: found.get(text.strip()) for text in texts}


def read_links(table: TableName, key: str, texts: Collection[str], *, by: Actor) -> Readings:
    """Each text is the name of one row of `table`, or else its `key`."""
    wanted = sorted({text.strip() for text in texts} - {""})
    with pool.table(table, by=by) as (connection, target):
        names = [] if _hides_names(target) else links.name_columns(target)
        name = links.name_of(names, "t") if names else sql.SQL("NULL::text")
        query = sql.SQL(
            "SELECT text, count(*), min(concat({key})) FROM unnest({texts}::text[]) text "
            "JOIN {source} t ON {own} = {given} WHERE {key} IS NOT NULL GROUP BY 1"
        )

        def matching(own: sql.Composable, given: sql.Composable) -> Readings:
            parts = {"key": field(key), "texts": sql.Literal(wanted), "source": target.source}
            return {
                text: value if count == 1 else _namesakes(text, count, table)
                for text, count, value in connection.execute(
                    query.format(own=own, given=given, **parts)
                )
            }

        text = sql.SQL("text.text")
        by_key = matching(
            sql.SQL("concat({})").format(field(key)), sql.SQL("ltrim({}, '#')").format(text)
        )
        found = by_key | matching(*(search.folded(_spaced(each)) for each in (name, text)))
        found |= matching(name, text)
    found = {t: found.get(t, Misfit(f"No row of {table} is called “{t}”.")) for t in wanted}
    return {text: found.get(text.strip()) for text in texts}


def _hides_names(table: Table) -> bool:
    """A masked column has become text, and could be taken for the name."""
    return any(table.column(name).is_masked for name in links.name_columns(table))


def _spaced(text: sql.Composable) -> sql.Composed:
    return sql.SQL(r"btrim(regexp_replace({}, '[\s\u00a0]+', ' ', 'g'))").format(text)


def _namesakes(text: str, count: int, table: TableName) -> Misfit:
    return Misfit(f"{count:,} rows of {table} are called “{text}”. Pick one from the list.")


def simplified(text: str) -> str:
    return " ".join(fold(text).split())


def _choices(column: Column, texts: list[str]) -> Readings:
    known = {simplified(member): member for member in reversed(column.members)}
    listed = ", ".join(column.members[:12]) + ", …" * (len(column.members) > 12)
    return {
        text: text
        if text in column.members
        else known.get(simplified(text), Misfit(f"“{text}” is not one of {listed}."))
        for text in texts
    }


def _booleans(texts: list[str]) -> Readings:
    found = [_YES_NO.get(text.lower()) for text in texts]
    if None in found:
        found = [each and each[0] for each in _parsed("boolean", "", texts)]
    pairs = zip(texts, found, strict=True)
    return {text: value or Misfit(f"“{text}” is neither yes nor no.") for text, value in pairs}


def _numbers(column: Column, texts: list[str], style: str) -> Readings:
    if style != "," and all(map(_PLAIN_NUMBER.fullmatch, texts)):
        return dict(zip(texts, texts, strict=True))
    currency = kinds.currency_of(column)
    readings = {mark: _parsed("numeric", mark, texts) for mark in style or ".,"}
    if currency or column.base_type in values.INTEGERS:
        # In such a column 1,000 is a thousand, and not one with three decimals.
        for at in (at for at, _ in enumerate(texts) if all(each[at] for each in readings.values())):
            for each in (e for e in readings.values() if re.search(r"\.\d{3}$", e[at] or "")):
                each[at] = None if len({e[at] for e in readings.values()}) > 1 else each[at]
    found = _agreed(texts, list(readings.values()), "a number, such as 1234.5")
    for text in (text for text in texts if isinstance(found[text], str)):
        signs = {_SIGNS.get(sign, sign) for sign in re.findall(r"[A-Z]{3}|[€£₹₩]", text)}
        if re.match(r"-?0\d|\+\d{7,}$", text):
            found[text] = Misfit(f"“{text}” would lose its leading {text.lstrip('-')[0]}.")
        elif currency and not Decimal(str(found[text])).is_finite():
            found[text] = Misfit(f"“{text}” is not an amount.")
        elif currency and (signs - {currency} or ("$" in text and currency in _SIGNS.values())):
            found[text] = Misfit(f"“{text}” is not in {currency}.")
    return found


def _moments(column: Column, texts: list[str], style: str) -> Readings:
    readings: list[list[str | None]] = [list(texts)]
    if not all(map(_PLAIN_MOMENT.fullmatch, texts)):
        readings = [
            _parsed("timestamp", order, texts) for order in ([style] if style else ["dmy", "mdy"])
        ]
    fitting = [[text and _fitted(column, text) for text in each] for each in readings]
    example = (
        "a date, such as 2026-12-31"
        if column.base_type == "date"
        else "a time, such as 2026-12-31 14:30"
    )
    return _agreed(texts, fitting, example)


def _fitted(column: Column, text: str) -> str | None:
    if column.base_type == "date":
        text = re.sub(r"[ T]00:00(:00)?([+-][\d:]+)?$", "", text)
    with suppress(ValueError, InvalidInput):
        if "infinity" not in text:
            date.fromisoformat(text[:10])
        values.check(column, text)
        return text
    return None


def _agreed(texts: list[str], readings: list[list[str | None]], wanted: str) -> Readings:
    """What the styles that fit the most texts make of each."""
    fewest = min(each.count(None) for each in readings)
    best = [each for each in readings if each.count(None) == fewest]
    found: Readings = {}
    for text, *options in zip(texts, *best, strict=True):
        meanings = list({_meaning(each): each for each in options if each}.values())
        if len(meanings) == 1:
            found[text] = meanings[0]
        elif meanings:
            found[text] = Misfit(f"“{text}” could be {' or '.join(meanings)}.", is_ambiguous=True)
        else:
            found[text] = Misfit(f"“{text}” is not {wanted}.")
    return found


def _meaning(text: str) -> Decimal | str:
    return Decimal(text) if _PLAIN_NUMBER.fullmatch(text) else text


def _parsed(type_name: str, style: str, texts: list[str]) -> list[str | None]:
    # Polars is slow to load, and what the grid's own editors send needs none of it.
    import polars as pl

    from apps.tables.reading.datetimes import Datetimes
    from apps.tables.reading.options import ColumnType
    from apps.tables.reading.values import Booleans, Numbers

    target = ColumnType.parse(type_name)
    readers = {
        "boolean": Booleans(target),
        "numeric": Numbers(target, style),
        "timestamp": Datetimes(target, style, None),
    }
    return readers[type_name].parse(pl.Series(texts, dtype=pl.String)).to_list()
