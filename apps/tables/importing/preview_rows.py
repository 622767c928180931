"""The rows of an import's preview: those that it adds, changes or deletes, and those it lacks.

A window of each kind is kept. Rows beyond it take another dry run.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from psycopg import sql

from apps.tables import catalog
from apps.tables.connections import OpenChange
from apps.tables.diffs import Row, TableDiff, layout, masking, rows, tables
from apps.tables.importing import merging
from apps.tables.importing.loading import Load
from apps.tables.importing.staging import identifiers
from apps.tables.masks import Mask, exposure

PAGE_ROWS = 50
WINDOW_ROWS, WINDOW_CELLS = 1_000, 20_000

_KINDS = {"INSERT": "added", "UPDATE": "changed", "DELETE": "deleted"}
_OPERATIONS = """
    SELECT operation FROM bulkhead.chunk WHERE (change_id, relation_id) = (%s, %s)
    GROUP BY statement, operation ORDER BY statement
"""
# Two runs must give the rows in one order, and temporary views have no statistics to plan by.
_PLANNING = """
    SET LOCAL synchronize_seqscans = off; SET LOCAL max_parallel_workers_per_gather = 0;
    SET LOCAL enable_nestloop = off; SET LOCAL jit = off
"""


@dataclass(frozen=True)
class Section:
    table: str
    #: "added", "changed", "deleted" or "missing". Or "replaced" for a table that goes to the trash,
    #: and "different" where the kinds are mixed.
    kind: str
    count: int
    #: The window: `lines` follow `offset` others.
    offset: int
    lines: list[layout.Line]
    columns: list[str]
    masked: list[str]

    @property
    def id(self) -> str:
        return f"{self.kind} {self.table}"

    def holds(self, offset: int) -> bool:
        """Whether the window has the page that follows so many rows."""
        return self.offset <= offset < self.offset + len(self.lines)


def sections(change: OpenChange, loads: list[Load], offsets: Mapping[str, int]) -> list[Section]:
    """Also of the tables that the import reaches by a trigger or a cascade."""
    with exposure.pinned(change.connection):
        change.connection.execute(_PLANNING)
        touched = tables.touched(change.connection, change.id, change.by)
        rules = masking.Rules.before_commit(change, touched, change.by)
        found = [each for table in touched for each in _written(change, table, rules, offsets)]
        found += [
            _missing(each, offsets) for each in loads if each.counts.missing > each.counts.deleted
        ]
    names = list(
        dict.fromkeys([*(str(each.order.table) for each in loads), *(e.table for e in found)])
    )
    kinds = ["changed", "added", "different", "deleted", "missing", "replaced"]
    return sorted(found, key=lambda each: (names.index(each.table), kinds.index(each.kind)))


def _written(
    change: OpenChange, table: tables.Touched, rules: masking.Rules, offsets: Mapping[str, int]
) -> Iterator[Section]:
    describe = partial(rows.describe, change.connection, change.id, _as_widened(table), rules)
    size = _window(len(table.columns))
    if (first := describe(range(size))) is None:
        return
    start = 0
    for kind, count in _kinds(change, first):
        offset = _offset(offsets, kind, first.table, count)
        wanted = range(start + offset, start + min(count, offset + size))
        if wanted.stop <= len(first.rows):
            page = replace(first, rows=first.rows[wanted.start : wanted.stop])
        else:
            page = describe(wanted) or first
        yield _section(page, kind, count, offset)
        start += count


def _as_widened(table: tables.Touched) -> tables.Touched:
    """Columns widen before any row is written, so both sides of a record have the new type."""
    columns = [
        each.model_copy(update={"before": each.after}) if each.before and each.after else each
        for each in table.columns
    ]
    return tables.Touched(**dict(table) | {"columns": columns})


def _kinds(change: OpenChange, diff: TableDiff) -> list[tuple[str, int]]:
    """In the diff's order, which is the statements'. Retyped values follow, and are left out."""
    counts = {"added": diff.added, "changed": diff.changed, "deleted": diff.deleted}
    if diff.is_dropped:
        return [("replaced", diff.deleted)] * bool(diff.deleted)
    found = [(kind, count) for kind, count in counts.items() if count]
    written = [
        _KINDS.get(each) for (each,) in change.connection.execute(_OPERATIONS, [change.id, diff.id])
    ]
    if len(found) < 2:
        return found
    if sorted(map(str, written)) == [kind for kind, _ in found]:
        return sorted(found, key=lambda each: written.index(each[0]))
    return [("different", sum(counts.values()))]


def _missing(load: Load, offsets: Mapping[str, int]) -> Section:
    connection, count = load.connection, load.counts.missing
    table = catalog.table(connection, load.order.table)
    hidden = Mask.load(connection, load.by).columns.get(table.oid, [])
    offset = _offset(offsets, "missing", str(table.name), count)

    def cell(column: catalog.Column) -> sql.Composed:
        text = "CASE num_nulls(t.{0}) WHEN 0 THEN concat(t.{0}) END"
        if column.name not in hidden:
            text = "t.{0}" if column.category == "B" else f"left({text}, {layout.MAX_LENGTH + 1})"
        return sql.SQL(text).format(sql.Identifier(column.name))

    # The order of a masked key would say something of its values.
    order = load.key if set(load.key).isdisjoint(hidden) else ["tableoid", "ctid"]
    query = sql.SQL("SELECT {} FROM {} ORDER BY {} OFFSET {} LIMIT {}").format(
        sql.SQL(", ").join(map(cell, table.columns)),
        merging.missing_rows(load, table),
        identifiers(order, "t"),
        offset,
        _window(len(table.columns)),
    )
    names = [column.name for column in table.columns]
    found = [dict(zip(names, values, strict=True)) for values in connection.execute(query)]
    for name in hidden:
        shape = tables.Shape(name=name, type=table.column(name).type, built_in=None)
        texts = [row[name] for row in found if row[name] is not None]
        shown = masking.placeholders(connection, shape, texts)
        found = [row | {name: shown.get(row[name])} for row in found]
    page = [Row(row, None) for row in found]
    diff = TableDiff(str(table.name), 0, key=load.key, columns=names, masked=hidden, rows=page)
    return _section(diff, "missing", count, offset)


def _section(diff: TableDiff, kind: str, count: int, offset: int) -> Section:
    grid = layout.grid(diff)
    return Section(diff.table, kind, count, offset, grid.lines, grid.columns, diff.masked)


def _offset(offsets: Mapping[str, int], kind: str, table: str, count: int) -> int:
    return min(offsets.get(f"{kind} {table}", 0), (count - 1) // PAGE_ROWS * PAGE_ROWS)


def _window(columns: int) -> int:
    """In whole pages."""
    return max(1, min(WINDOW_ROWS, WINDOW_CELLS // max(columns, 1)) // PAGE_ROWS) * PAGE_ROWS
