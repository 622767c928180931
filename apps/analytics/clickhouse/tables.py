"""The event tables of a ClickHouse database, and how their columns are held without loss.

18.16 has no fractions of a second, and turns a date outside its range into 1970 without a word.
So a column starts in its narrowest form, and widens to fit the values that it meets.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Self

from pydantic import TypeAdapter

from apps.analytics.clickhouse.connection import identifier, literal
from apps.analytics.events import SIGNALS, ColumnKind, EventColumn, EventTable
from apps.core.errors import Refusal

if TYPE_CHECKING:
    from clickhouse_driver import Client
    from polars import DataFrame

#: Marks a DateTime that stands for a wall clock.
NO_ZONE = "Etc/UTC"
#: A quotient has the scale of its dividend, so an average needs some room.
MIN_SCALE = 6

_TYPES = {
    ColumnKind.INTEGER: "Int64",
    ColumnKind.FLOAT: "Float64",
    ColumnKind.BOOLEAN: "UInt8",
    ColumnKind.DATE: "Date",
    ColumnKind.CLOCK: f"DateTime('{NO_ZONE}')",
    ColumnKind.INSTANT: "DateTime('UTC')",
    ColumnKind.TEXT: "String",
}


@dataclass(frozen=True)
class StoredColumn:
    """How a column is held. It is saved as the column's comment, with its type and label."""

    column: EventColumn
    form: ColumnKind
    #: The most digits that a value has had before and after the point.
    digits: int = 0
    places: int = 0
    nullable: bool = True

    @classmethod
    def narrowest(cls, column: EventColumn, *, nullable: bool = True) -> Self:
        return cls(column, column.kind, nullable=nullable)

    @property
    def comment(self) -> str:
        return literal(_COMMENT.dump_json(self).decode())

    @property
    def name(self) -> str:
        return identifier(self.column.name)

    @property
    def scale(self) -> int:
        return max(self.places, MIN_SCALE)

    @property
    def fraction(self) -> str | None:
        """The column beside it that has the microseconds, if it needs one."""
        is_needed = self.form in {ColumnKind.CLOCK, ColumnKind.INSTANT} and self.places
        return identifier(f"{self.column.name}__microseconds") if is_needed else None

    @property
    def types(self) -> dict[str, str]:
        own = f"Decimal(38, {self.scale})" if self.form is ColumnKind.DECIMAL else _TYPES[self.form]
        types = {self.name: own} | ({self.fraction: "UInt32"} if self.fraction else {})
        return {name: f"Nullable({t})" if self.nullable else t for name, t in types.items()}

    @property
    def definition(self) -> str:
        own, *beside = (f"{name} {type_}" for name, type_ in self.types.items())
        return ", ".join([f"{own} COMMENT {self.comment}", *beside])

    @property
    def as_text(self) -> str:
        """An expression that spells the value for PostgreSQL."""
        if self.form is ColumnKind.DECIMAL:
            return f"toString(toDecimal128({self.name}, {self.places}))"
        if self.form not in {ColumnKind.CLOCK, ColumnKind.INSTANT}:
            return f"toString({self.name})"
        padded = f"'.', substring(toString(1000000 + {self.fraction}), 2), "
        offset = "'+00'" if self.form is ColumnKind.INSTANT else "''"
        return f"concat(toString({self.name}), {padded if self.fraction else ''}{offset})"

    def widened_from(self, old: "StoredColumn | None") -> list[str]:
        """Expressions that give this form's values from a table that has the older form."""
        if old is None:
            return [f"CAST(NULL AS {type_})" for type_ in self.types.values()]
        if self.form is ColumnKind.TEXT:
            return [old.as_text]
        if self.form is ColumnKind.DECIMAL:
            return [f"toDecimal128({old.name}, {self.scale})"]
        return [old.name, *([old.fraction or f"toUInt32({old.name}) * 0"] if self.fraction else [])]


_COMMENT = TypeAdapter(StoredColumn)


# No table is partitioned, so that an insert, or attaching a load, happens whole or not at all.

FRAME_ROWS = 20_000
#: Names that begin with an underscore are loads under way.
_COLUMNS = """
    SELECT table, comment FROM system.columns
    WHERE database = currentDatabase() AND substring(table, 1, 1) != '_'
      AND position(comment, '{"column":') = 1
"""


@dataclass(frozen=True)
class TableLayout:
    name: str
    columns: tuple[StoredColumn, ...]
    order: str = "tuple()"

    @classmethod
    def narrowest(cls, table: EventTable) -> Self:
        if table.name == SIGNALS.name:
            columns = (StoredColumn.narrowest(column, nullable=False) for column in table.columns)
            # With a page's day in one run, counting its visitors stays in the processor's cache.
            return cls(table.name, tuple(columns), order="(toDate(occurred_at), slug)")
        return cls(table.name, tuple(map(StoredColumn.narrowest, table.columns)))

    @property
    def sql(self) -> str:
        return identifier(self.name)

    @property
    def table(self) -> EventTable:
        return EventTable(self.name, tuple(stored.column for stored in self.columns))

    @property
    def types(self) -> dict[str, str]:
        return {name: type_ for each in self.columns for name, type_ in each.types.items()}

    def stored(self, column: str) -> StoredColumn:
        return self.columns[self.table.columns.index(self.table.column(column))]

    def find(self, column: str) -> StoredColumn | None:
        return next((each for each in self.columns if each.column.name == column), None)


def layouts(client: "Client") -> dict[str, TableLayout]:
    found = defaultdict(list)
    for name, comment in client.execute(_COLUMNS):
        found[name].append(_COMMENT.validate_json(comment))
    return {name: TableLayout(name, tuple(found[name])) for name in sorted(found)}


def database_engine(client: "Client") -> str:
    query = "SELECT engine FROM system.databases WHERE name = currentDatabase()"
    return str(client.execute(query)[0][0])


def create(client: "Client", layout: TableLayout) -> None:
    engine = "ReplicatedMergeTree" if database_engine(client) == "Replicated" else "MergeTree"
    columns = ", ".join(stored.definition for stored in layout.columns)
    drop(client, layout.name)
    client.execute(
        f"CREATE TABLE {layout.sql} ({columns}) ENGINE = {engine} ORDER BY {layout.order}"
    )


def describe_again(client: "Client", old: TableLayout, new: TableLayout) -> None:
    """Store what has changed about columns whose types have not."""
    for stored in (each for each in new.columns if each not in old.columns):
        client.execute(f"ALTER TABLE {old.sql} COMMENT COLUMN {stored.name} {stored.comment}")


def drop(client: "Client", name: str) -> None:
    client.execute(f"DROP TABLE IF EXISTS {identifier(name)}")


def count(client: "Client", name: str, where: str = "1") -> int:
    return int(client.execute(f"SELECT count() FROM {identifier(name)} WHERE {where}")[0][0])


def sample(client: "Client", layout: TableLayout, rows: int = 1_000) -> dict[str, list[str]]:
    """By column, the values of about so many rows from all over the table."""
    texts = ", ".join(f"substringUTF8({each.as_text}, 1, 2000)" for each in layout.columns)
    stride = max(1, count(client, layout.name) // rows)
    found = client.execute(f"SELECT {texts} FROM {layout.sql} WHERE rand() % {stride} = 0")
    names = enumerate(layout.table.names)
    return {name: [row[at] for row in found if row[at]] for at, name in names}


def read(client: "Client", layout: TableLayout) -> Iterator["DataFrame"]:
    import polars  # It is slow to load, and a query needs none of it.

    texts = ", ".join(stored.as_text for stored in layout.columns)
    schema = dict.fromkeys(layout.table.names, polars.String)
    for rows in client.execute_iter(
        f"SELECT {texts} FROM {layout.sql}",
        settings={"max_block_size": FRAME_ROWS},
        chunk_size=FRAME_ROWS,
    ):
        yield polars.DataFrame(rows, schema=schema, orient="row")


# Deleting old rows. ClickHouse keeps no copy of them.

MAX_SECONDS = 3600
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def older_than(stored: StoredColumn, cutoff: str) -> str:
    """A condition. 18.16 would delete the rows for which one is NULL."""
    if stored.form is ColumnKind.INTEGER:
        number = int(cutoff)
    else:
        moment = datetime.fromisoformat(cutoff)
        number = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    return f"ifNull({_as_number(stored)} < {number}, 0)"


def nth_newest(client: "Client", layout: TableLayout, stored: StoredColumn, n: int) -> str | None:
    rows = client.execute(
        f"SELECT {stored.as_text} FROM {layout.sql} WHERE {stored.name} IS NOT NULL "
        f"ORDER BY {_as_number(stored)} DESC LIMIT {n - 1}, 1"
    )
    return next((str(text) for (text,) in rows), None)


def delete(client: "Client", layout: TableLayout, condition: str) -> int:
    """Return once the rows are gone, which ClickHouse sees to in the background."""
    deadline = time.monotonic() + MAX_SECONDS
    if found := count(client, layout.name, condition):
        client.execute(f"ALTER TABLE {layout.sql} DELETE WHERE {condition}")
    while count(client, layout.name, condition):
        if time.monotonic() > deadline:
            raise Refusal("ClickHouse is still deleting. See its table system.mutations.")
        time.sleep(0.3)
    return found


def _as_number(stored: StoredColumn) -> str:
    if stored.form is ColumnKind.INTEGER:
        return stored.name
    micros = 86_400_000_000 if stored.form is ColumnKind.DATE else 1_000_000
    return f"toInt64(toUInt32({stored.name})) * {micros} + {stored.fraction or 0}"
