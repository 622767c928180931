"""A table's diff as a grid of text, for the terminal and the Console."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

from apps.core.text import counted
from apps.tables.diffs.results import ColumnSummary, Row, TableDiff
from apps.tables.writing import as_text

#: Of a cell, in characters.
MAX_LENGTH = 300
#: With more changed rows than this, a summary by column comes first.
FEW_ROWS = 10


@dataclass(frozen=True)
class Cell:
    column: str
    #: One text, or the old and the new, or none where it is not known. None is NULL.
    texts: tuple[str | None, ...]
    #: How it differs from the rest of its row, if it does.
    mark: Literal["", "changed", "added", "dropped"] = ""


@dataclass(frozen=True)
class Line:
    kind: Literal["added", "changed", "deleted"]
    cells: list[Cell]


@dataclass(frozen=True)
class Grid:
    table: TableDiff
    #: The key, then those that changed, so that no scrolling is needed to see them.
    columns: list[str]
    lines: list[Line]
    #: By column, in words.
    summaries: list[tuple[str, str]]

    @property
    def heading(self) -> str:
        table = self.table
        if table.is_withheld or table.is_made or table.is_dropped or not table.rows_before:
            return table.summary
        return f"{table.summary} ({counted(table.rows_before, 'row')} before)"

    @property
    def has_more(self) -> bool:
        return self.table.offset + len(self.table.rows) < self.table.total

    @property
    def extent(self) -> str:
        """Which of the rows these are, if not all."""
        table = self.table
        if not (table.truncated and table.rows):
            return ""
        return f"Rows {table.offset + 1:,} to {table.offset + len(table.rows):,} of {table.total:,}"


def grid(table: TableDiff) -> Grid:
    known = {name for row in table.rows for name in (*(row.before or ()), *(row.after or ()))}
    changed = {name for row in table.rows for name in row.changed}
    columns = [name for name in table.columns if name in known]
    columns.sort(key=lambda name: (name not in table.key, name not in changed))
    lines = [Line(_kind(row), [_cell(row, name) for name in columns]) for row in table.rows]
    is_large = table.changed + table.altered > FEW_ROWS or table.truncated
    summaries = [(each.name, _words(each, table)) for each in table.by_column if is_large]
    return Grid(table, columns, lines, summaries)


def _kind(row: Row) -> Literal["added", "changed", "deleted"]:
    return "added" if row.before is None else "deleted" if row.after is None else "changed"


def _cell(row: Row, name: str) -> Cell:
    texts = [_text(side[name]) for side in (row.before, row.after) if side and name in side]
    if name not in row.changed or not texts:
        return Cell(name, tuple(_cut(text) for text in texts[-1:]))
    if len(texts) == 1:
        return Cell(name, (_cut(texts[0]),), "added" if name in (row.after or ()) else "dropped")
    # Two long texts are cut where they begin to differ.
    pairs = zip(texts[0] or "", texts[1] or "", strict=False)
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    start = same - 20 if same > MAX_LENGTH // 2 else 0
    return Cell(name, tuple(_cut(text, start) for text in texts), "changed")


def _text(value: Any) -> str | None:
    return None if value is None else as_text(value)


def _cut(text: str | None, start: int = 0) -> str | None:
    if text is None:
        return None
    return (
        "…" * bool(start)
        + text[start : start + MAX_LENGTH]
        + "…" * (len(text) > start + MAX_LENGTH)
    )


def _words(column: ColumnSummary, table: TableDiff) -> str:
    if column.changed is None:
        return "masked, and not counted"
    rows = counted(column.changed, "row")
    if (
        column.name not in (*table.dropped_columns, *table.rewritten_columns, *table.filled_columns)
        and table.sampled
    ):
        rows = f"{column.changed:,} of the first {table.sampled:,} rows"
    if column.name in table.dropped_columns:
        return f"lost its value in {rows}"
    if column.emptied == column.changed:
        return f"emptied in {rows}"
    if column.to is not None:
        return f"set to “{_cut(as_text(column.to))}” in {rows}"
    return f"changed in {rows}" + (f", and emptied in {column.emptied:,}" if column.emptied else "")
