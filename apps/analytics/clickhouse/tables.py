"""The event tables of a ClickHouse database.

None is partitioned, so that one insert, or the attaching of one load, happens whole or not at all.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from clickhouse_driver import Client

from apps.analytics.clickhouse.connection import identifier
from apps.analytics.clickhouse.storage import Stored
from apps.analytics.events import SIGNALS, EventTable

if TYPE_CHECKING:
    from polars import DataFrame

FRAME_ROWS = 20_000
#: Names that begin with an underscore are loads under way.
_COLUMNS = """
    SELECT table, comment FROM system.columns
    WHERE database = currentDatabase() AND substring(table, 1, 1) != '_'
      AND position(comment, '{"column":') = 1
"""


@dataclass(frozen=True)
class Layout:
    name: str
    columns: tuple[Stored, ...]
    order: str = "tuple()"

    @classmethod
    def narrowest(cls, table: EventTable) -> Self:
        if table.name == SIGNALS.name:
            columns = (Stored.narrowest(column, nullable=False) for column in table.columns)
            # With a page's day in one run, counting its visitors stays in the processor's cache.
            return cls(table.name, tuple(columns), order="(toDate(occurred_at), slug)")
        return cls(table.name, tuple(map(Stored.narrowest, table.columns)))

    @property
    def sql(self) -> str:
        return identifier(self.name)

    @property
    def table(self) -> EventTable:
        return EventTable(self.name, tuple(stored.column for stored in self.columns))

    @property
    def types(self) -> dict[str, str]:
        return {name: type_ for each in self.columns for name, type_ in each.types.items()}

    def stored(self, column: str) -> Stored:
        return self.columns[self.table.columns.index(self.table.column(column))]

    def find(self, column: str) -> Stored | None:
        return next((each for each in self.columns if each.column.name == column), None)


def layouts(client: Client) -> dict[str, Layout]:
    found = defaultdict(list)
    for name, comment in client.execute(_COLUMNS):
        found[name].append(Stored.from_comment(comment))
    return {name: Layout(name, tuple(found[name])) for name in sorted(found)}


def database_engine(client: Client) -> str:
    query = "SELECT engine FROM system.databases WHERE name = currentDatabase()"
    return str(client.execute(query)[0][0])


def create(client: Client, layout: Layout) -> None:
    engine = "ReplicatedMergeTree" if database_engine(client) == "Replicated" else "MergeTree"
    columns = ", ".join(stored.definition for stored in layout.columns)
    drop(client, layout.name)
    client.execute(
        f"CREATE TABLE {layout.sql} ({columns}) ENGINE = {engine} ORDER BY {layout.order}"
    )


def describe_again(client: Client, old: Layout, new: Layout) -> None:
    """Store what has changed about columns whose types have not."""
    for stored in (each for each in new.columns if each not in old.columns):
        client.execute(f"ALTER TABLE {old.sql} COMMENT COLUMN {stored.name} {stored.comment}")


def drop(client: Client, name: str) -> None:
    client.execute(f"DROP TABLE IF EXISTS {identifier(name)}")


def count(client: Client, name: str, where: str = "1") -> int:
    return int(client.execute(f"SELECT count() FROM {identifier(name)} WHERE {where}")[0][0])


def sample(client: Client, layout: Layout, rows: int = 1_000) -> dict[str, list[str]]:
    """By column, the values of about so many rows from all over the table."""
    texts = ", ".join(f"substringUTF8({each.as_text}, 1, 2000)" for each in layout.columns)
    stride = max(1, count(client, layout.name) // rows)
    found = client.execute(f"SELECT {texts} FROM {layout.sql} WHERE rand() % {stride} = 0")
    names = enumerate(layout.table.names)
    return {name: [row[at] for row in found if row[at]] for at, name in names}


def read(client: Client, layout: Layout) -> Iterator["DataFrame"]:
    import polars  # It is slow to load, and a query needs none of it.

    texts = ", ".join(stored.as_text for stored in layout.columns)
    schema = dict.fromkeys(layout.table.names, polars.String)
    for rows in client.execute_iter(
        f"SELECT {texts} FROM {layout.sql}",
        settings={"max_block_size": FRAME_ROWS},
        chunk_size=FRAME_ROWS,
    ):
        yield polars.DataFrame(rows, schema=schema, orient="row")
