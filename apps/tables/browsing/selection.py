"""Which rows someone is looking at, and in what order: a search, filters and a sort."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from psycopg import sql

from apps.core.errors import Refusal
from apps.tables import masks
from apps.tables.browsing import values
from apps.tables.catalog import Column, Table

MAX_WORDS = 20
#: A function takes at most 100 arguments.
_COLUMNS_PER_CALL = 90


class Test(StrEnum):
    IS = "is"
    CONTAINS = "contains"
    FROM = "from"
    TO = "to"
    EMPTY = "empty"


@dataclass(frozen=True)
class Filter:
    test: Test
    column: Column
    value: str

    @property
    def parameter(self) -> str:
        return parameter(self.test, self.column.name)

    def __str__(self) -> str:
        if self.test is Test.EMPTY:
            return f"{self.column.name} is {'empty' if self.value == 'yes' else 'not empty'}"
        return f"{self.column.name} {self.test} {self.value}"

    @property
    def condition(self) -> sql.Composed:
        field = values.field(self.column.name)
        if self.test is Test.EMPTY:
            return sql.SQL("(concat({}) = '') = {}").format(field, self.value == "yes")
        if self.test is Test.CONTAINS:
            return _contains([field], self.value)
        # A bound may be more exact than the column, so it is read as the bare type.
        bare = self.column.model_copy(update={"stored_type": self.column.base_type})
        value = values.literal(bare, self.value)
        if self.test is Test.TO and self.column.is_day_or_moment and len(self.value.strip()) == 10:
            return sql.SQL("{} < {}::date + 1").format(field, value)  # To the end of that day.
        operator = sql.SQL({Test.IS: "=", Test.FROM: ">=", Test.TO: "<="}[self.test])
        return sql.SQL("{} {} {}").format(_comparable(self.column), operator, value)


@dataclass(frozen=True)
class Selection:
    table: Table
    search: str = ""
    filters: tuple[Filter, ...] = ()
    sort: Column | None = None
    descending: bool = False

    @classmethod
    def parse(cls, table: Table, query: Mapping[str, str]) -> Self:
        """From a query string such as `q=ana&from:score=10&sort=score&order=desc`."""
        if any("\0" in value for value in query.values()):
            raise Refusal("A search cannot hold a NUL character.")
        if len(query.get("q", "").split()) > MAX_WORDS:
            raise Refusal(f"Search for at most {MAX_WORDS} words.")
        return cls(
            table,
            search=query.get("q", "").strip(),
            filters=tuple(_filters(table, query)),
            sort=table.column(query["sort"]) if query.get("sort") else None,
            descending=query.get("order") == "desc",
        )

    @property
    def is_narrowed(self) -> bool:
        return bool(self.search or self.filters)

    @property
    def where(self) -> sql.Composable:
        """Every filter holds, and every word is in some column."""
        conditions = [each.condition for each in self.filters]
        conditions += [_contains(self._searched(word), word) for word in self.search.split()]
        return sql.SQL(" AND ").join(conditions) if conditions else sql.SQL("true")

    @property
    def order(self) -> sql.Composable:
        """An ORDER BY in which no two rows tie, or nothing, for the order in which they lie."""
        terms: list[sql.Composable] = [values.field(name) for name in self.table.key]
        if self.sort:
            if not terms and self.table.kind != "view":
                terms = [values.field("tableoid"), values.field("ctid")]
            terms = [_comparable(self.sort), *(terms or [sql.SQL("concat(t.*)")])]
            terms = [term + sql.SQL(" DESC" * self.descending) for term in terms]
            if not self.sort.not_null:
                terms[0] += sql.SQL(" NULLS LAST")
        return sql.SQL("ORDER BY " if terms else "") + sql.SQL(", ").join(terms)

    def _searched(self, word: str) -> list[sql.Identifier]:
        """A short word or a number would be found in placeholders by chance."""
        columns = (c for c in self.table.columns if not c.is_masked or masks.PREFIX in word)
        return [values.field(column.name) for column in columns]


def parameter(test: Test, column: str) -> str:
    return f"{test}:{column}"


def _filters(table: Table, query: Mapping[str, str]) -> Iterator[Filter]:
    for name, value in query.items():
        test, colon, column = name.partition(":")
        if colon and test not in tuple(Test):
            raise Refusal(f"There is no filter {test!r}. There are {', '.join(Test)}.")
        if colon and test == Test.EMPTY and value not in ("yes", "no", ""):
            raise Refusal(f"The filter {name} takes yes or no.")
        if colon and value:
            yield Filter(Test(test), table.column(column), value)


def _comparable(column: Column) -> sql.Composable:
    """Types such as json and point have no order of their own, so their text stands in."""
    field = values.field(column.name)
    has_order = column.category in "BDEINST" or column.base_type == "uuid"
    return field if has_order else sql.SQL("nullif(concat({}), '')").format(field)


def _contains(fields: Sequence[sql.Composable], text: str) -> sql.Composed:
    calls = (
        sql.SQL("concat_ws(' ', {})").format(
            sql.SQL(", ").join(fields[i : i + _COLUMNS_PER_CALL] or [sql.NULL])
        )
        for i in range(0, len(fields) or 1, _COLUMNS_PER_CALL)
    )
    return sql.SQL("strpos(lower({}), lower({})) > 0").format(
        sql.SQL(" || ' ' || ").join(calls), text
    )
