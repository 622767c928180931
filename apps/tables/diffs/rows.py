"""The rows of one table before and after a change, masked for their reader.

PostgreSQL counts them, and sends one page.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Self

import psycopg
from django.conf import settings
from psycopg.adapt import Transformer
from psycopg.pq import Format

from apps.core.actors import Actor
from apps.core.postgres import Connection
from apps.tables import masks
from apps.tables.catalog import Label, Table, highest
from apps.tables.connections import OpenChange
from apps.tables.diffs.results import ColumnSummary, RowDiff, TableDiff
from apps.tables.diffs.tables import (
    ColumnShape,
    RecordQuery,
    RowQueries,
    RowQuery,
    TouchedColumn,
    TouchedTable,
)
from apps.tables.masks.exposure import Exposure, written_tables
from apps.tables.names import TableName, respell
from apps.tables.queries import MAX_CHARACTERS

#: A table's rows are counted up to here, or to thrice those that were touched, and then estimated.
COUNTED_ROWS = 100_000
#: So many of a table's first rows are judged for personal data, whichever page is shown.
SCREENED_ROWS = 200
#: Of very many changed rows, so many are summed up by column.
SAMPLED_ROWS = 20_000

Cells = list[str | None]
#: Before and after, and the places of the cells that are known on each side.
RowTexts = tuple[Cells | None, Cells | None, set[int], set[int]]
#: A column's place, how many of its cells changed and were emptied, and its least and greatest.
ColumnCounts = tuple[int, list[int], Cells]

_COUNTS = """
    SELECT count(*) FILTER (WHERE before IS NULL), count(*) FILTER (WHERE after IS NULL), count(*)
           {}
    FROM ({}) rows
"""
_BY_COLUMN = """,
    ARRAY[count(*) FILTER (WHERE {differs}),
          count(*) FILTER (WHERE {differs} AND after[{n}] IS NULL)],
    ARRAY[min(after[{n}] COLLATE "C") FILTER (WHERE {differs}),
          max(after[{n}] COLLATE "C") FILTER (WHERE {differs})]
"""

#: In place of a masked value that has not been stored. Its placeholder would tell what it equals.
UNSTORED = f"{masks.PREFIX}new"
HIDING = "New values are not shown beforehand, because a trigger has seen masked columns."

_ASSIGNMENTS = re.compile(r"\bset\b(.*?)(?=\bwhere\b[^)]*(?:;|$)|$)", re.I | re.S)


@dataclass
class DiffCounts:
    added: int = 0
    deleted: int = 0
    total: int = 0

    def __add__(self, other: "DiffCounts") -> "DiffCounts":
        added, deleted = self.added + other.added, self.deleted + other.deleted
        return DiffCounts(added, deleted, self.total + other.total)


@dataclass(frozen=True)
class DiffMask:
    """What a reader is shown of a diff.

    A change that has not committed leaves no trace, and has not been screened. So a masked reader
    gets less of it: nothing that would confirm a guess, and nothing that a trigger may have copied.
    """

    by: Actor
    is_pending: bool = False
    #: Code that sees masked columns has run, and may have written their values anywhere.
    hides_new_values: bool = False
    #: By id, what is said in place of the tables in which the writer may be trying a guess.
    withheld: dict[int, TableDiff] = field(default_factory=dict)

    @classmethod
    def before_commit(cls, change: OpenChange, found: list[TouchedTable], by: Actor) -> Self:
        exposure = Exposure.load(change.connection, by)
        written = written_tables(change.connection)
        refilled = {each.oid for each in found if each.recorded.keys() >= {"INSERT", "DELETE"}}
        withheld = {
            table.id: _withheld(table, hidden)
            for table in exposure.tables
            if table.id and table.oid in written and change.scripts and by == change.by
            if (hidden := _guessed_columns(table, exposure, change.scripts, table.oid in refilled))
        }
        return cls(by, True, any(each.table_oid in written for each in exposure.acting()), withheld)

    def screens(self, table: TouchedTable) -> bool:
        """Whether to run the detector here, since screening skips open changes and the trash."""
        is_unscreened = self.is_pending or table.is_made or table.earlier or table.is_dropped
        return bool(is_unscreened) and masks.sees_only_open(self.by)

    def hidden(self, table: TouchedTable, texts: Sequence[Sequence[str]]) -> set[int]:
        """The places of the masked columns, given some of the values in each column."""
        hidden = {at for at, column in enumerate(table.columns) if not column.is_shown}
        if self.screens(table):
            hidden |= {
                at
                for at, column in enumerate(table.columns)
                if at not in hidden and _looks_personal(table, column, texts[at])
            }
        return hidden


def describe(
    connection: Connection, change_id: int, table: TouchedTable, rules: DiffMask, page: range
) -> TableDiff | None:
    """One page of the table's diff, or None if the change's writes to it cancel out."""
    connection.execute("SET LOCAL timezone = 'UTC'")
    sources = RowQueries(connection, change_id, table)
    counts, altered, sampled = DiffCounts(), 0, None
    texts, first, summaries = list[RowTexts](), list[RowTexts](), list[ColumnCounts]()
    for source in sources:
        own, by_column = _count(connection, table, source)
        start = max(0, page.start - counts.total)
        wanted = range(start, min(own.total, start + len(page) - len(texts)))
        texts += _fetch(connection, table, source, wanted)
        if rules.screens(table):
            first += _fetch(connection, table, source, range(min(own.total, SCREENED_ROWS)))
        if isinstance(source, RecordQuery) and table.recorded.get("UPDATE", 0) > SAMPLED_ROWS:
            sampled = SAMPLED_ROWS
        summaries += by_column
        altered += own.total if source.known and not source.is_one_sided else 0
        counts += own
    if not (counts.total or table.is_made or table.is_dropped or table.lost):
        return None
    rows_before = _rows_before(sources, counts)
    is_hiding = rules.hides_new_values and counts.total > counts.deleted
    connection.execute("SELECT set_config('timezone', %s, true)", [settings.TIME_ZONE])
    hidden = rules.hidden(table, _by_column(table, first))
    shown = [column for at, column in enumerate(table.columns) if at not in hidden]
    return TableDiff(
        respell(table.name),
        table.id,
        table.is_made,
        table.is_dropped,
        added=counts.added,
        changed=counts.total - counts.added - counts.deleted - altered,
        deleted=counts.deleted,
        altered=altered,
        dropped_columns=[c.name for c in table.lost if not c.after],
        rewritten_columns=[c.name for c in table.lost if c.after and c.before],
        filled_columns=[c.name for c in table.lost if not c.before],
        rows_before=rows_before,
        key=[table.columns[at].name for at in table.key_places],
        columns=list(dict.fromkeys(column.name for column in table.columns)),
        masked=[table.columns[at].name for at in sorted(hidden)],
        by_column=[_summary(connection, table, rules, hidden, *each) for each in summaries],
        sampled=sampled,
        rows=_rows(connection, table, rules, hidden, texts),
        offset=page.start,
        total=counts.total,
        note=" ".join(sources.gaps + [HIDING] * is_hiding),
        label=highest(Label.PUBLIC, *(column.label for column in shown)),
    )


def _count(
    connection: Connection, table: TouchedTable, source: RowQuery
) -> tuple[DiffCounts, list[ColumnCounts]]:
    if isinstance(source, RecordQuery):
        added, deleted, changed = (table.recorded.get(n, 0) for n in ("INSERT", "DELETE", "UPDATE"))
        sample = RowQuery(source.part(range(SAMPLED_ROWS), "UPDATE")) if changed else None
        by_column = _count(connection, table, sample)[1] if sample else []
        return DiffCounts(added, deleted, source.total), by_column
    if source.is_one_sided:
        (total,) = next(connection.execute(f"SELECT count(*) FROM ({source.query}) rows"))
        is_added = table.is_made if source.known else "INSERT" in table.recorded
        return DiffCounts(total * is_added, total * (not is_added), total), []
    lost = [table.columns.index(column) for column in table.lost]
    places = lost if source.known else list(range(len(table.columns)))
    counts, by_column = DiffCounts(), list[ColumnCounts]()
    for start in range(0, len(places) or 1, 500):  # A query has at most 1,664 columns.
        some = places[start : start + 500]
        differs = "before[{0}] IS DISTINCT FROM after[{0}] AND num_nulls(before, after) = 0"
        terms = "".join(_BY_COLUMN.format(differs=differs.format(at + 1), n=at + 1) for at in some)
        found = next(connection.execute(_COUNTS.format(terms, source.query)))
        counts = DiffCounts(*found[:3])
        by_column += zip(some, found[3::2], found[4::2], strict=True)
    return counts, [each for each in by_column if each[1][0]]


def _fetch(
    connection: Connection, table: TouchedTable, source: RowQuery, wanted: range
) -> list[RowTexts]:
    if not wanted:
        return []
    query = f"SELECT before, after, is_sparse FROM ({source.part(wanted)}) rows"
    found: list[RowTexts] = []
    characters = 0
    with closing(connection.cursor().stream(query)) as stream:  # type: ignore[type-var]
        for before, after, is_sparse in stream:
            # The rest is read and dropped, since cancelling the query would abort the change.
            if characters <= MAX_CHARACTERS:
                characters += sum(len(cell or "") for cell in (*(before or ()), *(after or ())))
                known = source.known or _recorded(table, before, after, is_sparse)
                found.append((before, after, *known))
    return found


def _recorded(
    table: TouchedTable, before: Cells | None, after: Cells | None, is_sparse: bool
) -> tuple[set[int], set[int]]:
    """The known cells of each side. In a sparse record, NULL on both sides means "not recorded"."""
    known = {
        at
        for at, column in enumerate(table.columns)
        if (column.is_recorded and not is_sparse)
        or any(side and side[at] is not None for side in (before, after))
    }
    return known, known


def _by_column(table: TouchedTable, texts: list[RowTexts]) -> list[list[str]]:
    sides = [side for row in texts for side in row[:2] if side]
    return [[text for side in sides if (text := side[at])] for at in range(len(table.columns))]


def _rows(
    connection: Connection,
    table: TouchedTable,
    rules: DiffMask,
    hidden: set[int],
    texts: list[RowTexts],
) -> list[RowDiff]:
    def cells(row: RowTexts, side: int) -> Iterator[tuple[int, ColumnShape, str | None]]:
        found, known = (row[0], row[2]) if side == 0 else (row[1], row[3])
        for at in sorted(known) if found is not None else ():
            column = table.columns[at]
            is_whole = table.is_made or table.is_dropped
            shape = column.latest if is_whole else column.after if side else column.before
            if shape and found:
                yield at, shape, found[at]

    wanted: dict[tuple[int, ColumnShape], set[str]] = defaultdict(set)
    for at, shape, text in (cell for row in texts for side in (0, 1) for cell in cells(row, side)):
        wanted[at, shape].update(() if text is None else [text])
    loaded = {
        (at, shape): (_masked if at in hidden else _loaded)(connection, shape, list(found))
        for (at, shape), found in wanted.items()
    }

    def values(row: RowTexts, side: int) -> dict[str, Any] | None:
        def value(at: int, shape: ColumnShape, text: str) -> Any:
            is_new = side and rules.is_pending and not (row[0] and row[0][at] == text)
            is_unstored = is_new and (at in hidden or rules.hides_new_values)
            return UNSTORED if is_unstored else loaded[at, shape][text]

        found = {
            table.columns[at].name: None if text is None else value(at, shape, text)
            for at, shape, text in cells(row, side)
        }
        return None if row[side] is None else found

    def changed(before: Cells | None, after: Cells | None) -> frozenset[str]:
        pairs = zip(table.columns, before, after, strict=True) if before and after else ()
        return frozenset(column.name for column, old, new in pairs if old != new)

    return [RowDiff(values(row, 0), values(row, 1), changed(row[0], row[1])) for row in texts]


def _summary(
    connection: Connection,
    table: TouchedTable,
    rules: DiffMask,
    hidden: set[int],
    at: int,
    counts: list[int],
    extremes: Cells,
) -> ColumnSummary:
    column, (changed, emptied), (least, most) = table.columns[at], counts, extremes
    if at in hidden:
        return ColumnSummary(column.name, None, None)
    if least is None or least != most or emptied or rules.hides_new_values:
        return ColumnSummary(column.name, changed, emptied)
    value = _loaded(connection, column.latest, [least])[least]
    return ColumnSummary(column.name, changed, emptied, value)


def _rows_before(sources: RowQueries, counts: DiffCounts) -> int | None:
    table = sources.table
    if table.is_made:
        return 0
    if table.is_dropped:
        return None if sources.gaps else max(0, counts.deleted - counts.added)
    if not table.current:
        return None
    most = max(COUNTED_ROWS, 3 * counts.total)
    now = sources.count_now(most)
    return max(0, (now if now < most else max(now, table.estimate or 0)) - table.growth)


def _masked(connection: Connection, shape: ColumnShape, texts: list[str]) -> dict[str, Any]:
    return dict(zip(texts, masks.placeholders(connection, texts, shape.type), strict=True))


def _loaded(connection: Connection, shape: ColumnShape, texts: list[str]) -> dict[str, Any]:
    """By text, the Python value that a query would return."""
    if shape.built_in is None:
        return {text: text for text in texts}
    loader = Transformer(connection).get_loader(shape.built_in, Format.TEXT)

    def load(text: str) -> Any:
        try:
            value = loader.load(text.encode())
        except (psycopg.DataError, ValueError, ArithmeticError):
            return text  # It was recorded before the column got this type.
        # The loader of booleans takes any other text for false.
        return text if isinstance(value, bool) and text not in ("t", "f") else value

    return {text: load(text) for text in texts}


def _looks_personal(table: TouchedTable, column: TouchedColumn, texts: Sequence[str]) -> bool:
    if column.is_decided or not texts or column.label.is_above(masks.clearance(masks.ANY_VIEWER)):
        return False
    from apps.tables import personal_data  # The detector takes a while to load.

    others = [each.name for each in table.columns if each is not column]
    name = TableName.parse(table.name).name
    return bool(
        personal_data.classify(
            column.name, column.latest.type, texts, table=name, neighbours=others
        )
    )


def _guessed_columns(
    table: Table, exposure: Exposure, scripts: list[str], is_refilled: bool
) -> list[str]:
    """The masked columns that the SQL sets. A row's absence from the diff would confirm a guess."""
    assigned = " ".join(found for script in scripts for found in _ASSIGNMENTS.findall(script))
    return [
        name
        for name in exposure.mask.columns[table.oid]
        if is_refilled or re.search(rf"(?<![\w$]){re.escape(name)}(?![\w$])", assigned, re.I)
    ]


def _withheld(table: Table, hidden: list[str]) -> TableDiff:
    note = (
        f"This gives values to {', '.join(hidden)}, which you may not see. Which rows would differ "
        "is not shown beforehand, since that would tell what they hold now."
    )
    return TableDiff(str(table.name), table.id or 0, masked=hidden, is_withheld=True, note=note)
