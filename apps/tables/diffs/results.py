"""What a diff says of one table, and that as a grid of text for the terminal and the Console."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal

from apps.core.text import counted
from apps.tables.catalog import Label
from apps.tables.queries import with_json_parsed
from apps.tables.writing import as_text

#: Of a cell, in characters.
MAX_LENGTH = 300
#: With more changed rows than this, a summary by column comes first.
FEW_ROWS = 10


@dataclass(frozen=True)
class RowDiff:
    #: By column, or None where the row did not exist. A cell that is not known is left out.
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    #: The columns that differ, of a row that was there both before and after.
    changed: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    #: In how many rows it changed, and in how many of those to NULL. None if it is masked.
    changed: int | None
    emptied: int | None
    #: The value that it got, if that was the same in all of them and not NULL.
    to: Any = None


@dataclass(frozen=True)
class TableDiff:
    table: str
    #: `Table.id`.
    id: int
    is_made: bool = False
    is_dropped: bool = False
    added: int = 0
    changed: int = 0
    deleted: int = 0
    #: The rows that lost a value, or got another, as columns were dropped or rewritten.
    altered: int = 0
    dropped_columns: list[str] = field(default_factory=list)
    rewritten_columns: list[str] = field(default_factory=list)
    #: Those that were added with values of their own, as when a drop is undone.
    filled_columns: list[str] = field(default_factory=list)
    #: How many rows it had, if that is known. Where that is far more than were touched, roughly.
    rows_before: int | None = None
    key: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    masked: list[str] = field(default_factory=list)
    by_column: list[ColumnSummary] = field(default_factory=list)
    #: How many of the changed rows `by_column` is about, if only the first.
    sampled: int | None = None
    #: One page of the `total` that can be shown, after `offset` others.
    rows: list[RowDiff] = field(default_factory=list)
    offset: int = 0
    total: int = 0
    #: Its counts and rows would confirm a guess, and are left out.
    is_withheld: bool = False
    #: Why something is not shown.
    note: str = ""
    #: The highest among the columns that are not masked.
    label: Label = Label.PUBLIC

    @property
    def truncated(self) -> bool:
        return len(self.rows) < self.total

    @property
    def summary(self) -> str:
        """As in "2 rows added, 1 changed"."""
        if self.is_made or self.is_dropped:
            rows = self.added + self.deleted
            held = f" with {counted(rows, 'row')}" if rows or not self.note else ""
            return f"{'made' if self.is_made else 'dropped'}{held}"
        counts = {"added": self.added, "changed": self.changed, "deleted": self.deleted}
        parts = [f"{counted(count, 'row')} {verb}" for verb, count in counts.items() if count]
        lost = {"dropped": self.dropped_columns, "rewritten": self.rewritten_columns}
        lost["filled in"] = self.filled_columns
        parts += [
            f"column{'s' * (len(names) > 1)} {', '.join(names)} {verb}"
            for verb, names in lost.items()
            if names
        ]
        return ", ".join(parts) or "written to"

    def document(self) -> dict[str, Any]:
        facts = (
            "is_made",
            "is_dropped",
            "dropped_columns",
            "rewritten_columns",
            "filled_columns",
            "masked",
            "note",
        )
        counts = ("added", "changed", "deleted", "altered", "rows_before")
        return {
            "table": self.table,
            **{name: None if self.is_withheld else getattr(self, name) for name in counts},
            **{name: getattr(self, name) for name in facts},
            "by_column": [_parsed(vars(column)) for column in self.by_column],
            "sampled": self.sampled,
            "rows": [{"before": _parsed(r.before), "after": _parsed(r.after)} for r in self.rows],
            "truncated": self.truncated,
        }


def _parsed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _parsed(cell) for name, cell in value.items()}
    return with_json_parsed(value)


@dataclass(frozen=True)
class DiffCell:
    column: str
    #: One text, or the old and the new, or none where it is not known. None is NULL.
    texts: tuple[str | None, ...]
    #: How it differs from the rest of its row, if it does.
    mark: Literal["", "changed", "added", "dropped"] = ""


@dataclass(frozen=True)
class DiffLine:
    kind: Literal["added", "changed", "deleted"]
    cells: list[DiffCell]


@dataclass(frozen=True)
class DiffGrid:
    table: TableDiff
    #: The key, then those that changed, so that no scrolling is needed to see them.
    columns: list[str]
    lines: list[DiffLine]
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
        """As in "Rows 51 to 100 of 830". Empty if all are shown."""
        table = self.table
        if not (table.truncated and table.rows):
            return ""
        return f"Rows {table.offset + 1:,} to {table.offset + len(table.rows):,} of {table.total:,}"


def grid(table: TableDiff) -> DiffGrid:
    known = {name for row in table.rows for name in (*(row.before or ()), *(row.after or ()))}
    changed = {name for row in table.rows for name in row.changed}
    columns = [name for name in table.columns if name in known]
    columns.sort(key=lambda name: (name not in table.key, name not in changed))
    lines = [DiffLine(_kind(row), [_cell(row, name) for name in columns]) for row in table.rows]
    is_large = table.changed + table.altered > FEW_ROWS or table.truncated
    summaries = [(each.name, _words(each, table)) for each in table.by_column if is_large]
    return DiffGrid(table, columns, lines, summaries)


def _kind(row: RowDiff) -> Literal["added", "changed", "deleted"]:
    return "added" if row.before is None else "deleted" if row.after is None else "changed"


def _cell(row: RowDiff, name: str) -> DiffCell:
    texts = [_text(side[name]) for side in (row.before, row.after) if side and name in side]
    if name not in row.changed or not texts:
        return DiffCell(name, tuple(_cut(text) for text in texts[-1:]))
    if len(texts) == 1:
        return DiffCell(
            name, (_cut(texts[0]),), "added" if name in (row.after or ()) else "dropped"
        )
    # Two long texts are cut where they begin to differ.
    pairs = zip(texts[0] or "", texts[1] or "", strict=False)
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    start = same - 20 if same > MAX_LENGTH // 2 else 0
    return DiffCell(name, tuple(_cut(text, start) for text in texts), "changed")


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
