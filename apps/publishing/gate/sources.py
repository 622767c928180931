"""The tables whose confidential values are searched for, wherever they are kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from psycopg import errors, sql

from apps.core.hooks import Hook
from apps.tables import catalog, connections
from apps.tables.catalog import Label

SECONDS = 300
LOCK_SECONDS = 3
BATCH = 50_000
#: A long value is known by its beginning.
BEGINNING = 120
DATE_LENGTH = len("2000-01-31")

Batches = Iterator[Sequence[Sequence[Any]]]

# Booleans, shapes, ranges, intervals and bit strings are no text to look for.
_UNSEARCHED_CATEGORIES = {"B", "G", "R", "T", "V"}
_LEAVES = """, jsonb_path_query(to_jsonb({}),
    'strict $.** ? (@.type() == "string" || @.type() == "number")') AS bulkhead_leaf (leaf)"""


@dataclass(frozen=True)
class SearchColumn:
    name: str
    label: Label | None
    form: Literal["text", "number", "date"]

    @property
    def length(self) -> int:
        """How much of a value is read."""
        return DATE_LENGTH if self.form == "date" else BEGINNING


class SearchSource(ABC):
    """A table. It gives values as text, in batches, and raises a Refusal if it cannot."""

    name: str
    columns: list[SearchColumn]

    @abstractmethod
    def read(
        self,
        column: SearchColumn,
        *,
        among: Collection[str] | None = None,
        beside: Sequence[SearchColumn] = (),
    ) -> Batches:
        """Each value that is not NULL, or only those `among` these, with its row's `beside`."""


class AppTableSource(SearchSource):
    def __init__(self, table: catalog.Table) -> None:
        self.table, self.name = table, str(table.name)
        self.lock_seconds: float = LOCK_SECONDS
        self.columns = [
            SearchColumn(each.name, each.label, _form(each))
            for each in table.columns
            if each.category not in _UNSEARCHED_CATEGORIES and each.base_type != "bytea"
        ]

    def read(
        self,
        column: SearchColumn,
        *,
        among: Collection[str] | None = None,
        beside: Sequence[SearchColumn] = (),
    ) -> Batches:
        query = self._query(column, among, beside)
        with (
            connections.reading(seconds=SECONDS) as connection,
            # A materialized view that was never filled has no values.
            suppress(errors.ObjectNotInPrerequisiteState),
            connection.cursor("values") as cursor,
        ):
            timeout = f"{self.lock_seconds}s"
            connection.execute("SELECT set_config('lock_timeout', %s, true)", [timeout])
            cursor.execute(query)
            while rows := cursor.fetchmany(BATCH // (1 + len(beside))):
                yield rows

    def _query(
        self, column: SearchColumn, among: Collection[str] | None, beside: Sequence[SearchColumn]
    ) -> sql.Composed:
        described = self.table.column(column.name)
        value, leaves = self._text(column), sql.Composed([])
        if described.category in ("A", "C") or described.base_type in ("json", "jsonb"):
            value = sql.SQL("left(bulkhead_leaf.leaf #>> '{{}}', {})").format(column.length)
            leaves = sql.SQL(_LEAVES).format(sql.Identifier("t", column.name))
        wanted = (
            sql.SQL("{} IS NOT NULL").format(sql.Identifier("t", column.name))
            if among is None
            else sql.SQL("{} = ANY ({}::text[])").format(value, list(among))
        )
        return sql.SQL("SELECT {} FROM {} t {} WHERE {}").format(
            sql.SQL(", ").join([value, *map(self._text, beside)]),
            self.table.name.sql,
            leaves,
            wanted,
        )

    def _text(self, column: SearchColumn) -> sql.Composed:
        return sql.SQL("left({}::text, {})").format(sql.Identifier("t", column.name), column.length)


#: Tables that are not app tables: where they are kept, and a function that lists them.
PAGE_SEARCH_SOURCES = Hook[tuple[str, Callable[[], Iterable[SearchSource]]]]("PAGE_SEARCH_SOURCES")


def _form(column: catalog.Column) -> Literal["text", "number", "date"]:
    return "number" if column.category == "N" else "date" if column.category == "D" else "text"
