"""What a diff says of one table."""

from dataclasses import dataclass, field
from typing import Any

from apps.core.text import counted
from apps.tables.catalog import Label
from apps.tables.queries import with_json_parsed


@dataclass(frozen=True)
class Row:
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
    rows: list[Row] = field(default_factory=list)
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
