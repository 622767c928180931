"""An event table, as both engines describe it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self

from apps.core.errors import NotFound, Refusal
from apps.tables import catalog
from apps.tables.catalog import Label
from apps.tables.names import TableName
from apps.tables.reading.options import INTEGER_BITS, ColumnType

#: The app that holds event tables on PostgreSQL, and the private server's database.
APP = "analytics"


class ColumnKind(StrEnum):
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    BOOLEAN = "boolean"
    DATE = "date"
    #: A date and a time with no zone.
    CLOCK = "clock"
    INSTANT = "instant"
    TEXT = "text"


NUMBERS = {ColumnKind.INTEGER, ColumnKind.DECIMAL, ColumnKind.FLOAT}
TIMES = {ColumnKind.DATE, ColumnKind.CLOCK, ColumnKind.INSTANT}
_KINDS = dict.fromkeys(INTEGER_BITS, ColumnKind.INTEGER) | {
    "numeric": ColumnKind.DECIMAL,
    "real": ColumnKind.FLOAT,
    "double precision": ColumnKind.FLOAT,
    "boolean": ColumnKind.BOOLEAN,
    "date": ColumnKind.DATE,
    "timestamp": ColumnKind.CLOCK,
    "timestamptz": ColumnKind.INSTANT,
}


@dataclass(frozen=True)
class EventColumn:
    name: str
    #: Its type in PostgreSQL, wherever it is now.
    type: str
    label: Label = Label.INTERNAL
    #: Empty if nothing has yet. The detector yields to a person.
    judged_by: Literal["", "detector", "person"] = ""

    @property
    def kind(self) -> ColumnKind:
        return _KINDS.get(ColumnType.parse(self.type).base, ColumnKind.TEXT)


@dataclass(frozen=True)
class EventTable:
    name: str
    columns: tuple[EventColumn, ...]

    @classmethod
    def like(cls, name: str, table: catalog.Table) -> Self:
        columns = (
            EventColumn(
                each.name,
                each.type,
                each.label or Label.UNLABELLED,
                "person" if each.label_is_decided else "detector",
            )
            for each in table.columns
        )
        return cls(name, tuple(columns))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str) -> EventColumn:
        for column in self.columns:
            if column.name == name:
                return column
        raise NotFound(f"{self.name} has no column {name}. It has {', '.join(self.names)}.")


SIGNALS = EventTable(
    "signals",
    (
        EventColumn("id", "bigint"),
        EventColumn("occurred_at", "timestamptz"),
        EventColumn("kind", "text"),
        EventColumn("slug", "text"),
        EventColumn("visitor", "bigint"),
        EventColumn("referrer", "text"),
    ),
)


def parse_name(text: str) -> str:
    """`clicks` and `analytics.clicks` are the same table."""
    bare = text.strip().removeprefix(f"{APP}.")
    try:
        name = TableName.parse(f"{APP}.{bare}").name
    except Refusal:
        name = ""
    if not name[:1].isalpha():
        raise Refusal(
            f"{text!r} is not a name such as page_views. Use up to 63 letters, digits and "
            "underscores, and begin with a letter."
        )
    return name
