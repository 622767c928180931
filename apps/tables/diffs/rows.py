"""The rows of one table before and after a change. PostgreSQL counts them, and sends one page."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from apps.core.postgres import Connection
from apps.tables.catalog import Label, highest
from apps.tables.diffs import masking
from apps.tables.diffs.results import ColumnSummary, Row, TableDiff
from apps.tables.diffs.sources import Records, Source, Sources
from apps.tables.diffs.tables import Shape, Touched
from apps.tables.names import respell
from apps.tables.queries import MAX_CHARACTERS

#: A table's rows are counted up to here, or to thrice those that were touched, and then estimated.
COUNTED_ROWS = 100_000
#: So many of a table's first rows are judged for personal data, whichever page is shown.
JUDGED_ROWS = 200
#: Of very many changed rows, so many are summed up by column.
SAMPLED_ROWS = 20_000

Cells = list[str | None]
#: Before and after, and the places of the cells that are known on each side.
Texts = tuple[Cells | None, Cells | None, set[int], set[int]]
#: A column's place, how many of its cells changed and were emptied, and its least and greatest.
Summary = tuple[int, list[int], Cells]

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


@dataclass
class Counts:
    added: int = 0
    deleted: int = 0
    total: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        added, deleted = self.added + other.added, self.deleted + other.deleted
        return Counts(added, deleted, self.total + other.total)


def describe(
    connection: Connection, change_id: int, table: Touched, rules: masking.Rules, page: range
) -> TableDiff | None:
    """None if what the change did to it has cancelled out."""
    connection.execute("SET LOCAL timezone = 'UTC'")
    sources, counts, altered, sampled = Sources(connection, change_id, table), Counts(), 0, None
    texts, first, summaries = list[Texts](), list[Texts](), list[Summary]()
    for source in sources:
        own, by_column = _count(connection, table, source)
        start = max(0, page.start - counts.total)
        wanted = range(start, min(own.total, start + len(page) - len(texts)))
        texts += _fetch(connection, table, source, wanted)
        if rules.judges(table):
            first += _fetch(connection, table, source, range(min(own.total, JUDGED_ROWS)))
        if isinstance(source, Records) and table.recorded.get("UPDATE", 0) > SAMPLED_ROWS:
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
        note=" ".join(sources.gaps + [masking.HIDING] * is_hiding),
        label=highest(Label.PUBLIC, *(column.label for column in shown)),
    )


def _count(connection: Connection, table: Touched, source: Source) -> tuple[Counts, list[Summary]]:
    if isinstance(source, Records):
        added, deleted, changed = (table.recorded.get(n, 0) for n in ("INSERT", "DELETE", "UPDATE"))
        sample = Source(source.part(range(SAMPLED_ROWS), "UPDATE")) if changed else None
        by_column = _count(connection, table, sample)[1] if sample else []
        return Counts(added, deleted, source.total), by_column
    if source.is_one_sided:
        (total,) = next(connection.execute(f"SELECT count(*) FROM ({source.query}) rows"))
        is_added = table.is_made if source.known else "INSERT" in table.recorded
        return Counts(total * is_added, total * (not is_added), total), []
    lost = [table.columns.index(column) for column in table.lost]
    places = lost if source.known else list(range(len(table.columns)))
    counts, by_column = Counts(), list[Summary]()
    for start in range(0, len(places) or 1, 500):  # A query has at most 1,664 columns.
        some = places[start : start + 500]
        differs = "before[{0}] IS DISTINCT FROM after[{0}] AND num_nulls(before, after) = 0"
        terms = "".join(_BY_COLUMN.format(differs=differs.format(at + 1), n=at + 1) for at in some)
        found = next(connection.execute(_COUNTS.format(terms, source.query)))
        counts = Counts(*found[:3])
        by_column += zip(some, found[3::2], found[4::2], strict=True)
    return counts, [each for each in by_column if each[1][0]]


def _fetch(connection: Connection, table: Touched, source: Source, wanted: range) -> list[Texts]:
    if not wanted:
        return []
    query = f"SELECT before, after, is_sparse FROM ({source.part(wanted)}) rows"
    found: list[Texts] = []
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
    table: Touched, before: Cells | None, after: Cells | None, is_sparse: bool
) -> tuple[set[int], set[int]]:
    """Where a record may lack a cell, NULL on both sides means that it is not known."""
    known = {
        at
        for at, column in enumerate(table.columns)
        if (column.is_recorded and not is_sparse)
        or any(side and side[at] is not None for side in (before, after))
    }
    return known, known


def _by_column(table: Touched, texts: list[Texts]) -> list[list[str]]:
    sides = [side for row in texts for side in row[:2] if side]
    return [[text for side in sides if (text := side[at])] for at in range(len(table.columns))]


def _rows(
    connection: Connection,
    table: Touched,
    rules: masking.Rules,
    hidden: set[int],
    texts: list[Texts],
) -> list[Row]:
    def cells(row: Texts, side: int) -> Iterator[tuple[int, Shape, str | None]]:
        found, known = (row[0], row[2]) if side == 0 else (row[1], row[3])
        for at in sorted(known) if found is not None else ():
            column = table.columns[at]
            is_whole = table.is_made or table.is_dropped
            shape = column.latest if is_whole else column.after if side else column.before
            if shape and found:
                yield at, shape, found[at]

    wanted: dict[tuple[int, Shape], set[str]] = defaultdict(set)
    for at, shape, text in (cell for row in texts for side in (0, 1) for cell in cells(row, side)):
        wanted[at, shape].update(() if text is None else [text])
    loaded = {
        (at, shape): (masking.placeholders if at in hidden else masking.values)(
            connection, shape, list(found)
        )
        for (at, shape), found in wanted.items()
    }

    def values(row: Texts, side: int) -> dict[str, Any] | None:
        def value(at: int, shape: Shape, text: str) -> Any:
            is_new = side and rules.is_pending and not (row[0] and row[0][at] == text)
            is_unstored = is_new and (at in hidden or rules.hides_new_values)
            return masking.UNSTORED if is_unstored else loaded[at, shape][text]

        found = {
            table.columns[at].name: None if text is None else value(at, shape, text)
            for at, shape, text in cells(row, side)
        }
        return None if row[side] is None else found

    def changed(before: Cells | None, after: Cells | None) -> frozenset[str]:
        pairs = zip(table.columns, before, after, strict=True) if before and after else ()
        return frozenset(column.name for column, old, new in pairs if old != new)

    return [Row(values(row, 0), values(row, 1), changed(row[0], row[1])) for row in texts]


def _summary(
    connection: Connection,
    table: Touched,
    rules: masking.Rules,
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
    value = masking.values(connection, column.latest, [least])[least]
    return ColumnSummary(column.name, changed, emptied, value)


def _rows_before(sources: Sources, counts: Counts) -> int | None:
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
