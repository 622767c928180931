"""Samples of the values that were written, and recognising a copy by them.

That finds a copy which passed through a client or a file, where no statement shows it.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from psycopg import sql
from psycopg.types.composite import RecordLoader

from apps.core.postgres import Connection
from apps.tables.catalog import Label
from apps.tables.screening.evidence import ScreenedColumn, ScreenedTable

ROWS = 1_000
#: At least this many rows of each change are looked at, however many changes wait.
ROWS_OF_EACH = 20
PAGES = 40
MAX_LENGTH = 2_000

#: By attribute.
Values = dict[int, list[str]]

_WRITTEN = Path(__file__).with_suffix(".sql").read_text()
_SIZE = "SELECT sum(pg_relation_size(part)) / 8192 FROM unnest(%s::oid[]) AS part"
_RECORDED = """
    SELECT DISTINCT change_id FROM bulkhead.chunk
    WHERE change_id = ANY (%s::bigint[]) AND relation_id = %s AND side = 'new'
      -- Or only some of its rows may have a record.
      AND NOT EXISTS (SELECT FROM bulkhead.relation
                      WHERE (id, created_in) = (relation_id, change_id))
"""

#: The share of a sample's different values that must occur in the other column.
MOSTLY = 0.8
#: How unlikely the matches must be by chance, as a power of ten. No one value is enough.
SURPRISE, MAX_OF_ONE = 6.0, 4.5
#: For what an agent wrote after it was shown the other column, which makes chance less likely.
SURPRISE_IF_SHOWN = 1.5
PER_CHARACTER = 0.4
SAMPLED, QUOTED = 100, 20_000
MAX_COMPARED = 200

_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?")
_DAY = re.compile(r"(\d{4}-\d\d-\d\d)( 00:00:00(\+00)?)?")
_WORD = re.compile(r"\w(?:\S*\w)?")
_GROUPED = re.compile(r"\d{1,3}(,\d{3})+(\.\d+)?")
_YEARS = range(1900, 2101)

Key = str | Decimal | date


def written(connection: Connection, table_id: int, changes: Collection[int]) -> dict[int, Values]:
    """By change, some of the values that it put in. A change with no undo records is left out."""
    recorded = [change for (change,) in connection.execute(_RECORDED, [list(changes), table_id])]
    found: dict[int, Values] = {change: defaultdict(list) for change in recorded}
    rows = max(ROWS_OF_EACH, ROWS // max(1, len(recorded)))
    for change, attribute, value in _new_values(connection, table_id, recorded, rows):
        found[change][attribute].append(value[:MAX_LENGTH])
    return found


def written_columns(connection: Connection, table_id: int, change: int) -> set[int] | None:
    """All the attributes in which the change put a value. None if it has no undo records."""
    if not connection.execute(_RECORDED, [[change], table_id]).rowcount:
        return None
    return {attribute for _, attribute, _ in _new_values(connection, table_id, [change], 2**62)}


def stored(reader: Connection, table: ScreenedTable) -> Values:
    """Values from the table's first rows, and from pages all over it."""
    columns = [column for column in table.columns if column.type != "bytea"]
    if not (columns and table.filled and table.is_readable):
        return {}
    (pages,) = next(reader.execute(_SIZE, [table.oids]))
    # concat() spells a value as its type does, where a cast could run an app's function.
    texts = sql.SQL(", ").join(
        sql.SQL("left(concat({}), {})").format(sql.Identifier(each.name), MAX_LENGTH)
        for each in columns
    )
    query = sql.SQL(
        "(SELECT {0} FROM {1} LIMIT {2} / 10) UNION ALL "
        "(SELECT {0} FROM {1} TABLESAMPLE SYSTEM ({3}) REPEATABLE (0) "
        "ORDER BY md5(ctid::text) LIMIT {2})"
    ).format(texts, table.table_name.sql, ROWS, min(100, 100 * PAGES / max(1, int(pages or 0))))
    rows = reader.execute(query).fetchall()
    return {each.id: [row[at] for row in rows if row[at]] for at, each in enumerate(columns)}


def _new_values(
    connection: Connection, table_id: int, changes: list[int], rows: int
) -> Iterator[tuple[int, int, str]]:
    if not changes:
        return
    loader, wanted = RecordLoader(0, connection), {"table": table_id, "changes": changes}
    with connection.transaction(), connection.cursor("written") as cursor:
        cursor.itersize = ROWS
        for change, attributes, new, old in cursor.execute(_WRITTEN, wanted | {"rows": rows}):
            before = dict(zip(attributes, loader.load(old.encode()), strict=False)) if old else {}
            for attribute, value in zip(attributes, loader.load(new.encode()), strict=False):
                if value and value != before.get(attribute):
                    yield change, attribute, value


@dataclass(frozen=True, eq=False)
class ValueSample:
    """Values that were written to a column."""

    column: ScreenedColumn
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
        """The values in a form that compares, since a client may turn 81234 into 81234.0."""
        return set(map(_key, self.texts))

    @property
    def is_distinctive(self) -> bool:
        """Whether it would be taken for a copy, were all of it found in a small column."""
        return self.column.category != "B" and _surprise(self.keys, 2, 10_000) >= SURPRISE

    def may_come_from(self, source: ScreenedColumn, label: Label) -> bool:
        return label.is_above(Label.UNLABELLED)


@dataclass(frozen=True, eq=False)
class Quotation(ValueSample):
    """Values that the agent wrote, in which it may quote a column that it has been shown."""

    #: It sees every confidential column.
    sees_confidential: bool
    is_whole: ClassVar[bool] = False

    @cached_property
    def texts(self) -> list[str]:
        phrases = (phrase for value in self.values for phrase in _phrases(value))
        return list(dict.fromkeys([*self.values, *phrases]))[:QUOTED]

    def may_come_from(self, source: ScreenedColumn, label: Label) -> bool:
        is_seen = source.is_revealed or (self.sees_confidential and label is Label.CONFIDENTIAL)
        return is_seen and label is not Label.RESTRICTED


@dataclass
class _ClosedColumn:
    reader: Connection
    table: ScreenedTable
    column: ScreenedColumn
    found: set[Key] = field(default_factory=set)

    @property
    def _kind(self) -> type[Key]:
        if self.column.category == "N" and self.column.type != "money":
            return Decimal
        return date if self.column.type == "date" else str

    def look_for(self, samples: list[ValueSample]) -> None:
        keys = {key for sample in samples for key in sample.keys}
        if self._kind is str:
            # Digits in a text column are spelled as they were sent, or without a client's ".0".
            texts = {text[:MAX_COMPARED] for each in samples for text in each.texts}
            wanted: list[Key] = [*texts, *(text.removesuffix(".0") for text in texts)]
            value, cast = f"left(concat({{}}), {MAX_COMPARED})", "text"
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

    def is_copied_by(self, sample: ValueSample) -> bool:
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


def copied_from(
    reader: Connection, table: ScreenedTable, column: ScreenedColumn, samples: list[ValueSample]
) -> Iterator[ValueSample]:
    """The samples that seem to come from this column of this table."""
    if column.category != "B" and column.type != "bytea":
        source = _ClosedColumn(reader, table, column)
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
    return value[:MAX_COMPARED]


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
