"""Recognising a copy by its values, for one that passed through a client or a file."""

import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import ClassVar

from psycopg import sql

from apps.core.postgres import Connection
from apps.tables.catalog import Label
from apps.tables.screening.evidence import Attribute, ScreenedTable

#: The share of a sample's different values that must occur in the other column.
MOSTLY = 0.8
#: How unlikely the matches must be by chance, as a power of ten. No one value is enough.
SURPRISE, MAX_OF_ONE = 6.0, 4.5
#: For what an agent wrote after it was shown the other column, which makes chance less likely.
SURPRISE_IF_SHOWN = 1.5
PER_CHARACTER = 0.4
SAMPLED, QUOTED = 100, 20_000
MAX_LENGTH = 200

_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?")
_DAY = re.compile(r"(\d{4}-\d\d-\d\d)( 00:00:00(\+00)?)?")
_WORD = re.compile(r"\w(?:\S*\w)?")
_GROUPED = re.compile(r"\d{1,3}(,\d{3})+(\.\d+)?")
_YEARS = range(1900, 2101)

Key = str | Decimal | date


@dataclass(frozen=True, eq=False)
class Sample:
    """Values that were written to a column."""

    column: Attribute
    values: Collection[str]
    #: A match shows that the column is a copy, and not just that it may hold one.
    is_whole: ClassVar[bool] = True

    @cached_property
    def texts(self) -> list[str]:
        """What to look for."""
        distinct = list(dict.fromkeys(self.values))
        return distinct[:: math.ceil(len(distinct) / SAMPLED) or 1]

    @cached_property
    def keys(self) -> set[Key]:
        """A client may turn 81234 into 81234.0, and a date into a timestamp."""
        return set(map(_key, self.texts))

    @property
    def could_tell(self) -> bool:
        """Whether it would be taken for a copy, were all of it found in a small column."""
        return self.column.category != "B" and _surprise(self.keys, 2, 10_000) >= SURPRISE

    def may_come_from(self, source: Attribute, label: Label) -> bool:
        return label.is_above(Label.UNLABELLED)


class Quotation(Sample):
    """Values that the agent wrote, in which it may quote a column that it has been shown."""

    is_whole = False

    @cached_property
    def texts(self) -> list[str]:
        phrases = (phrase for value in self.values for phrase in _phrases(value))
        return list(dict.fromkeys([*self.values, *phrases]))[:QUOTED]

    def may_come_from(self, source: Attribute, label: Label) -> bool:
        return source.is_revealed and label is not Label.RESTRICTED


@dataclass
class _Source:
    reader: Connection
    table: ScreenedTable
    column: Attribute
    found: set[Key] = field(default_factory=set)

    @property
    def _kind(self) -> type[Key]:
        if self.column.category == "N" and self.column.type != "money":
            return Decimal
        return date if self.column.type == "date" else str

    def look_for(self, samples: list[Sample]) -> None:
        keys = {key for sample in samples for key in sample.keys}
        if self._kind is str:
            # Digits in a text column are spelled as they were sent, or without a client's ".0".
            texts = {text[:MAX_LENGTH] for each in samples for text in each.texts}
            wanted: list[Key] = [*texts, *(text.removesuffix(".0") for text in texts)]
            value, cast = f"left(concat({{}}), {MAX_LENGTH})", "text"
        else:
            wanted = [key for key in keys if isinstance(key, self._kind)]
            value, cast = ("{}::numeric", "numeric") if self._kind is Decimal else ("{}", "date")
        if wanted:
            spelled = sql.SQL(value).format(sql.Identifier(self.column.name))
            query = sql.SQL("SELECT DISTINCT ({0})::text FROM {1} WHERE {0} = ANY ({2}::{3}[])")
            rows = self.reader.execute(
                query.format(spelled, self.table.table_name.sql, wanted, sql.SQL(cast))
            )
            self.found = {_key(text) for (text,) in rows}

    def is_copied_by(self, sample: Sample) -> bool:
        shared = sample.keys & self.found
        if not sample.is_whole:
            return bool(shared) and _surprise(shared, *self._spread) >= SURPRISE_IF_SHOWN
        if len(shared) < MOSTLY * len(sample.keys) or _surprise(shared, 2, 10_000) < SURPRISE:
            return False
        # Where a column holds most of the numbers or days of its range, any other's are among them.
        is_namesake = sample.column.name == self.column.name and self._kind is Decimal
        return is_namesake or _surprise(shared, *self._spread) >= SURPRISE

    @cached_property
    def _spread(self) -> tuple[int, int]:
        """How many different values it has, and over how many days."""
        days = "max({0}) FILTER (WHERE isfinite({0})) - min({0}) FILTER (WHERE isfinite({0}))"
        query = "SELECT count(DISTINCT concat({0})), " + (days if self._kind is date else "10000")
        names = sql.Identifier(self.column.name), self.table.table_name.sql
        count, span = next(self.reader.execute(sql.SQL(query + " FROM {1}").format(*names)))
        return count, span or 1


def copies(
    reader: Connection, table: ScreenedTable, column: Attribute, samples: list[Sample]
) -> Iterator[Sample]:
    """The samples that seem to come from this column of this table."""
    if column.category != "B" and column.type != "bytea":
        source = _Source(reader, table, column)
        source.look_for(samples)
        yield from filter(source.is_copied_by, samples)


def _phrases(text: str) -> Iterator[str]:
    """Each run of up to four words, and each number without its commas."""
    words = list(_WORD.finditer(text))
    for at, first in enumerate(words):
        yield from (text[first.start() : last.end()] for last in words[at : at + 4])
        if _GROUPED.fullmatch(first[0]):
            yield first[0].replace(",", "")


def _key(value: str) -> Key:
    if _NUMBER.fullmatch(value):
        return Decimal(value)
    if day := _DAY.fullmatch(value):
        with suppress(ValueError):
            return date.fromisoformat(day[1])
    return value[:MAX_LENGTH]


def _surprise(keys: Collection[Key], count: int, days: int) -> float:
    """How unlikely it is that all are among `count` values by chance, as a power of ten."""
    return sum(min(MAX_OF_ONE, max(0, _surprise_of(key, count, days))) for key in keys)


def _surprise_of(key: Key, count: int, days: int) -> float:
    if isinstance(key, str):
        return PER_CHARACTER * len(key)
    if isinstance(key, date):
        return math.log10(days / count) - 0.5
    if key == int(key) and (abs(key) < 100 or int(key) in _YEARS):
        return 0
    _, digits, exponent = key.normalize().as_tuple()
    # People choose round numbers, so a trailing zero counts for half a digit.
    return len(digits) - 0.5 + max(0, int(exponent)) / 2 - math.log10(count)
