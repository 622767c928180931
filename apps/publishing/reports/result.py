"""The rows that a report gave."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

from apps.core.errors import Refusal
from apps.publishing.reports.block import Minimum


@dataclass(frozen=True)
class Column:
    name: str
    #: Its values are `Decimal`. Those of the others are `bool`, or PostgreSQL's own text.
    is_number: bool = False
    #: The name of the table column that it shows unchanged, if it does.
    origin: str = ""

    @property
    def heading(self) -> str:
        words = self.name.replace("_", " ").strip()
        return words[:1].upper() + words[1:] if self.name.islower() else words


@dataclass(frozen=True)
class Result:
    columns: list[Column]
    rows: list[tuple[Any, ...]]

    def position(self, name: str, option: str, *, number: bool = False) -> int:
        """Where the column that an option names is."""
        names = [column.name for column in self.columns]
        found = [at for at, each in enumerate(names) if each == name] or [
            at for at, each in enumerate(names) if each.lower() == name.lower()
        ]
        if len(found) != 1:
            fault = "more than one column" if found else "no column"
            raise Refusal(f"{option}={name} names {fault}. The result has {', '.join(names)}.")
        if number and not self.columns[found[0]].is_number:
            raise Refusal(f"{option}={name} needs a column of numbers, and this is not one.")
        return found[0]

    def values(self, position: int) -> list[Any]:
        return [row[position] for row in self.rows]

    def without_small_groups(self, minimum: Minimum) -> Self:
        """A group of unknown size may be a single customer, so it goes too."""
        at = self.position(minimum.column, "min_group", number=True)
        kept = [row for row in self.rows if is_finite(row[at]) and row[at] >= minimum.size]
        return replace(self, rows=kept)


def is_finite(value: Decimal | None) -> bool:
    return value is not None and value.is_finite()
