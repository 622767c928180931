"""The Console's preview: the import itself, rolled back, and a guard that it then does the same.

Of the rows that it adds, changes, deletes or lacks, a window of each kind is kept. Rows beyond that
take another dry run.
"""

import hmac
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import BinaryIO

from psycopg import sql
from pydantic import BaseModel

from apps.core.actors import Actor
from apps.core.errors import Outdated, Refusal
from apps.core.progress import Progress
from apps.tables import catalog, connections, diffs, masks, rises, screening
from apps.tables.catalog import Label
from apps.tables.connections import OpenChange
from apps.tables.diffs import RowDiff, TableDiff, results, rows, tables
from apps.tables.importing import Batch, loading
from apps.tables.importing.loading import Load, RowCounts, identifiers
from apps.tables.importing.options import Destination, ImportMode, ImportOptions, table_names
from apps.tables.importing.remembered import Remembered, recall
from apps.tables.masks import Mask, exposure, placeholders
from apps.tables.masks.reading import mask_of
from apps.tables.reading import Dataset, sheet_names
from apps.tables.reading.dataset import FileColumn, Header, UnreadableFile

PAGE_ROWS = 50
WINDOW_ROWS, WINDOW_CELLS = 1_000, 20_000
#: For each column, so many different values are shown, from so many rows.
EXAMPLES, EXAMPLE_ROWS, EXAMPLE_CHARACTERS = 3, 50, 40
_OTHER_CHANGES = """
    SELECT concat_ws(' ', count(*), max(id), extract(epoch FROM max(began_at)))
    FROM bulkhead.change WHERE id <> %s
"""

_KINDS = {"INSERT": "added", "UPDATE": "changed", "DELETE": "deleted"}
_OPERATIONS = """
    SELECT operation FROM bulkhead.chunk WHERE (change_id, relation_id) = (%s, %s)
    GROUP BY statement, operation ORDER BY statement
"""


@dataclass(frozen=True)
class RowSection:
    table: str
    #: "added", "changed", "deleted" or "missing". Or "replaced" for a table that goes to the trash,
    #: and "different" where the kinds are mixed.
    kind: str
    count: int
    #: The window: `lines` follow `offset` others.
    offset: int
    lines: list[results.DiffLine]
    columns: list[str]
    masked: list[str]

    @property
    def id(self) -> str:
        return f"{self.kind} {self.table}"

    def holds(self, offset: int) -> bool:
        """Whether the window has the page that follows so many rows."""
        return self.offset <= offset < self.offset + len(self.lines)


@dataclass
class TablePreview:
    """Of one table, as far as it got."""

    #: The options as they were run.
    order: ImportOptions
    mode: ImportMode
    remembered: Remembered
    #: The types of the columns that the file has to fit. None if the table is made anew.
    existing: dict[str, str] | None
    problem: str = ""
    #: The options that would settle it.
    remedies: list[str] = field(default_factory=list)
    #: Every column of the file, the skipped ones too.
    headers: list[Header] = field(default_factory=list)
    columns: list[FileColumn] = field(default_factory=list)
    examples: dict[str, list[str]] = field(default_factory=dict)
    rows: int | None = None
    counts: RowCounts = field(default_factory=RowCounts)
    notes: list[str] = field(default_factory=list)

    @property
    def unchanged(self) -> int:
        return (self.rows or 0) - self.counts.added - self.counts.changed

    def refuse(self, refusal: Refusal) -> None:
        """Keep the first refusal, since later ones may follow from it."""
        if not self.problem:
            self.problem = str(refusal)
            self.remedies = [refusal.field, *refusal.facts.get("also", ())]


class ImportPreview(BaseModel, defer_build=True):
    #: The reader's, and `rises.latest()`, as the rows were masked.
    clearance: Label
    labels_at: int
    sheets: list[str] = []
    tables: list[TablePreview] = []
    #: A refusal that is about no single table.
    problem: str = ""
    sections: list[RowSection] = []
    #: `diffs.digest`, unless it was refused. It is never shown.
    digest: str = ""
    #: Equal for as long as no change is made to any table.
    last_change: str = ""

    @property
    def imports(self) -> list[ImportOptions]:
        return [table.order for table in self.tables]

    def is_current_for(self, by: Actor) -> bool:
        """Whether it is still masked as `by` requires."""
        is_unraised = rises.latest() == self.labels_at or not mask_of(by)
        return is_unraised and masks.clearance(by) is self.clearance


def preview_import(
    file: BinaryIO,
    name: str,
    imports: Sequence[ImportOptions],
    *,
    by: Actor,
    progress: Progress,
    offsets: Mapping[str, int],
) -> ImportPreview:
    """By `RowSection.id`, `offsets` says how many rows to pass over. A refusal is in the result."""
    screening.screen()
    seen = ImportPreview(clearance=masks.clearance(by), labels_at=rises.latest())
    batch = Batch(file, name, imports, by, progress)
    with connections.reading() as connection:
        (before,) = next(connection.execute(_OTHER_CHANGES, [0]))

    def look(change: connections.OpenChange) -> None:
        progress("Comparing", 0, 0)
        loads = [batch.loads[place] for place in sorted(batch.loads)]
        for table, load in zip(seen.tables, loads, strict=True):
            table.counts, table.notes = load.counts, table.notes + load.notes
        seen.sections = sections(change, loads, offsets)
        seen.digest, seen.last_change = diffs.digest(change), before

    try:
        seen.sheets = sheet_names(file, name)
        for options in imports:
            by.require_app(options.table.app)
        with ExitStack() as stack:
            read = [_read(batch, options, seen, stack) for options in imports]
            batch.check()
            if not any(table.problem for table in seen.tables):
                targets, datasets = zip(*filter(None, read), strict=True)
                connections.rolled_back(partial(batch.write, [*targets], [*datasets]), look)
    except Refusal as refusal:
        if batch.at_fault is None:
            seen.problem = str(refusal)
        else:
            seen.tables[batch.at_fault].refuse(refusal)
    return seen


@contextmanager
def expecting(shown: ImportPreview) -> Iterator[None]:
    """Refuse an import in the block that does something other than what was shown.

    Where nothing has changed since, it is the same import, even if a default is random.
    """

    def compare(change: connections.OpenChange) -> None:
        (now,) = next(change.connection.execute(_OTHER_CHANGES, [change.id]))
        if now != shown.last_change and not hmac.compare_digest(diffs.digest(change), shown.digest):
            raise Outdated(
                "Nothing was loaded, because the table has changed since the preview, and the "
                "import would now do something else."
            )

    with connections.inspecting(compare):
        yield


def _read(
    batch: Batch, options: ImportOptions, seen: ImportPreview, stack: ExitStack
) -> tuple[Destination, Dataset] | None:
    target, problem = _target(options)
    target = _with_sheet(target, seen.sheets)
    existing = target.mode.types_to_fit(target.table)
    table = TablePreview(target.options, target.mode, target.remembered, existing)
    if problem:
        table.refuse(problem)
    seen.tables.append(table)
    try:
        dataset = stack.enter_context(batch.read(target))
    except Refusal as refusal:
        table.refuse(refusal)
        table.headers = [*refusal.headers] if isinstance(refusal, UnreadableFile) else []
        return None
    table.headers, table.columns, table.rows = dataset.headers, dataset.columns, dataset.rows
    table.notes = dataset.notes
    hidden = mask_of(batch.by).columns.get(target.table.oid, []) if target.table else []
    table.examples = _examples(dataset, hidden)
    return target, dataset


def _target(options: ImportOptions) -> tuple[Destination, Refusal | None]:
    """The file is read even if the options are refused, so that a key can be chosen."""
    with connections.reading() as connection:
        try:
            return options.destination(connection), None
        except Refusal as refusal:
            table = catalog.find(connection, options.table)
            return Destination(options, table, ImportMode.MERGE, recall(connection, table)), refusal


def _with_sheet(target: Destination, sheets: list[str]) -> Destination:
    """The page shows which sheet goes into the table, so one is chosen outright."""
    options, before = target.options, target.remembered.reading
    if options.reading.sheet or not sheets[1:]:
        return target
    namesakes = [sheet for sheet, name in table_names(sheets).items() if name == options.table.name]
    sheet = next(each for each in [before and before.sheet, *namesakes, *sheets] if each in sheets)
    reading = options.reading.model_copy(update={"sheet": sheet})
    return replace(target, options=options.model_copy(update={"reading": reading}))


def _examples(dataset: Dataset, hidden: list[str]) -> dict[str, list[str]]:
    first = dataset.preview(EXAMPLE_ROWS)
    rows = [[text and text[:EXAMPLE_CHARACTERS] for text in row] for row in first]
    return {
        column.name: [*dict.fromkeys(filter(None, values))][:EXAMPLES]
        for column, *values in zip(dataset.columns, *rows, strict=True)
        if column.name not in hidden
    }


def sections(change: OpenChange, loads: list[Load], offsets: Mapping[str, int]) -> list[RowSection]:
    """Also of the tables that the import reaches by a trigger or a cascade."""
    with exposure.pinned(change.connection):
        change.connection.execute(diffs.PLANNER_SETTINGS)
        touched = tables.touched(change.connection, change.id, change.by)
        rules = rows.DiffMask.before_commit(change, touched, change.by)
        found = [each for table in touched for each in _written(change, table, rules, offsets)]
        found += [
            _missing(each, offsets) for each in loads if each.counts.missing > each.counts.deleted
        ]
    names = list(
        dict.fromkeys([*(str(each.options.table) for each in loads), *(e.table for e in found)])
    )
    kinds = ["changed", "added", "different", "deleted", "missing", "replaced"]
    return sorted(found, key=lambda each: (names.index(each.table), kinds.index(each.kind)))


def _written(
    change: OpenChange, table: tables.TouchedTable, rules: rows.DiffMask, offsets: Mapping[str, int]
) -> Iterator[RowSection]:
    describe = partial(rows.describe, change.connection, change.id, table, rules)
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


def _missing(load: Load, offsets: Mapping[str, int]) -> RowSection:
    connection, count = load.connection, load.counts.missing
    table = catalog.table(connection, load.options.table)
    hidden = Mask.load(connection, load.by).columns.get(table.oid, [])
    offset = _offset(offsets, "missing", str(table.name), count)

    def cell(column: catalog.Column) -> sql.Composed:
        text = "CASE num_nulls(t.{0}) WHEN 0 THEN concat(t.{0}) END"
        if column.name not in hidden:
            text = "t.{0}" if column.category == "B" else f"left({text}, {results.MAX_LENGTH + 1})"
        return sql.SQL(text).format(sql.Identifier(column.name))

    # The order of a masked key would say something of its values.
    order = load.key if set(load.key).isdisjoint(hidden) else ["tableoid", "ctid"]
    query = sql.SQL("SELECT {} FROM {} ORDER BY {} OFFSET {} LIMIT {}").format(
        sql.SQL(", ").join(map(cell, table.columns)),
        loading.missing_rows(load, table),
        identifiers(order, "t"),
        offset,
        _window(len(table.columns)),
    )
    names = [column.name for column in table.columns]
    found = [dict(zip(names, values, strict=True)) for values in connection.execute(query)]
    for name in hidden:
        texts = [row[name] for row in found if row[name] is not None]
        shown = dict(
            zip(texts, placeholders(connection, texts, table.column(name).type), strict=True)
        )
        found = [row | {name: shown.get(row[name])} for row in found]
    page = [RowDiff(row, None) for row in found]
    diff = TableDiff(str(table.name), 0, key=load.key, columns=names, masked=hidden, rows=page)
    return _section(diff, "missing", count, offset)


def _section(diff: TableDiff, kind: str, count: int, offset: int) -> RowSection:
    grid = results.grid(diff)
    return RowSection(diff.table, kind, count, offset, grid.lines, grid.columns, diff.masked)


def _offset(offsets: Mapping[str, int], kind: str, table: str, count: int) -> int:
    return min(offsets.get(f"{kind} {table}", 0), (count - 1) // PAGE_ROWS * PAGE_ROWS)


def _window(columns: int) -> int:
    """In whole pages."""
    return max(1, min(WINDOW_ROWS, WINDOW_CELLS // max(columns, 1)) // PAGE_ROWS) * PAGE_ROWS
