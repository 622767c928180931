"""Turning what people type and tick into SQL: values, rows' addresses, searches and filters.

An address is a JSON object of unique columns and their text. In a table with no key it is where
the row lies, and a hash of it, so that it never means another row.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import Self

from psycopg import sql
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from apps.core.errors import InvalidInput, NotFound
from apps.tables import masks
from apps.tables.catalog import Column, Table

MAX_WORDS = 20
#: A function takes at most 100 arguments.
_COLUMNS_PER_CALL = 90
_ADDRESS = TypeAdapter(dict[str, str], config=ConfigDict(defer_build=True))
#: PostgreSQL reserves these names, so no column has one. The last stands for the row's hash.
_PLACE = ["tableoid", "ctid", "xmin"]
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?)|[+-]?infinity|nan", re.A | re.I)
_DAY = r"\d{4,}-\d\d-\d\d"
_OFFSET = re.compile(r":\d\d(\.\d+)? ?([-+]\d|Z|UTC|GMT)", re.I)
_SCALE = re.compile(r"numeric\(\d+,(-?\d+)\)")
_LENGTH = re.compile(r"character(?: varying)?\((\d+)\)")


class FilterTest(StrEnum):
    IS = "is"
    CONTAINS = "contains"
    FROM = "from"
    TO = "to"
    EMPTY = "empty"

    def parameter(self, column: str) -> str:
        """The filter's name in a query string."""
        return f"{self}:{column}"


class RowFilter(BaseModel, frozen=True, extra="forbid", defer_build=True):
    test: FilterTest
    column: str
    #: For the test `empty`, yes or no.
    value: str

    def __str__(self) -> str:
        if self.test is FilterTest.EMPTY:
            return f"{self.column} is {'empty' if self.value == 'yes' else 'not empty'}"
        return f"{self.column} {self.test} {self.value}"

    def condition(self, table: Table) -> sql.Composed:
        column, test = table.column(self.column), self.test
        if test is FilterTest.EMPTY:
            if self.value not in ("yes", "no"):
                raise InvalidInput(f"The filter {test.parameter(self.column)} takes yes or no.")
            return sql.SQL("(concat({}) = '') = {}").format(field(self.column), self.value == "yes")
        if test is FilterTest.CONTAINS:
            return _contains([field(self.column)], self.value)
        # A bound may be more exact than the column, so it is read as the bare type.
        value = literal(column.model_copy(update={"stored_type": column.base_type}), self.value)
        if test is FilterTest.TO and column.is_day_or_moment and len(self.value.strip()) == 10:
            return sql.SQL("{} < {}::date + 1").format(field(self.column), value)  # All that day.
        operator = {FilterTest.IS: "=", FilterTest.FROM: ">=", FilterTest.TO: "<="}[test]
        return sql.SQL("{} {} {}").format(_comparable(column), sql.SQL(operator), value)


class RowSelection(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """Which rows someone means, and in what order. By default, all."""

    #: Every word of it is in some column.
    search: str = ""
    filters: tuple[RowFilter, ...] = ()
    #: If given, only these rows.
    addresses: tuple[str, ...] | None = None
    sort: str = ""
    descending: bool = False

    @classmethod
    def parse(cls, query: Mapping[str, str]) -> Self:
        """From a query string such as `q=ana&from:score=10&sort=score&order=desc`."""
        return cls(
            search=query.get("q", "").strip(),
            filters=tuple(_filters(query)),
            sort=query.get("sort", ""),
            descending=query.get("order") == "desc",
        )

    @property
    def is_narrowed(self) -> bool:
        return bool(self.search or self.filters) or self.addresses is not None

    def where(self, table: Table) -> sql.Composable:
        words = self.search.split()
        if len(words) > MAX_WORDS:
            raise InvalidInput(f"Search for at most {MAX_WORDS} words.", field="search")
        conditions = [each.condition(table) for each in self.filters]
        conditions += [_contains(_searched(table, word), word) for word in words]
        if self.addresses is not None:
            rows = [matching(parse_address(table, address)) for address in self.addresses]
            conditions.append(
                sql.SQL("({})").format(sql.SQL(" OR ").join(rows or [sql.SQL("false")]))
            )
        return sql.SQL(" AND ").join(conditions) if conditions else sql.SQL("true")

    def order(self, table: Table) -> sql.Composable:
        """An ORDER BY in which no two rows tie, or nothing, for the order in which they lie."""
        terms: list[sql.Composable] = [field(name) for name in table.key]
        if self.sort:
            column = table.column(self.sort)
            if not terms and table.kind != "view":
                terms = [field("tableoid"), field("ctid")]
            terms = [_comparable(column), *(terms or [sql.SQL("concat(t.*)")])]
            terms = [term + sql.SQL(" DESC" * self.descending) for term in terms]
            if not column.not_null:
                terms[0] += sql.SQL(" NULLS LAST")
        return sql.SQL("ORDER BY " if terms else "") + sql.SQL(", ").join(terms)


def _filters(query: Mapping[str, str]) -> Iterator[RowFilter]:
    for name, value in query.items():
        test, colon, column = name.partition(":")
        if colon and test not in tuple(FilterTest):
            raise InvalidInput(f"There is no filter {test!r}. There are {', '.join(FilterTest)}.")
        if colon and value:
            yield RowFilter(test=FilterTest(test), column=column, value=value)


def _searched(table: Table, word: str) -> list[sql.Identifier]:
    """A short word or a number would be found in placeholders by chance."""
    return [field(c.name) for c in table.columns if not c.is_masked or masks.PREFIX in word]


def _comparable(column: Column) -> sql.Composable:
    """Types such as json and point have no order of their own, so their text stands in."""
    if column.category in "BDEINST" or column.base_type == "uuid":
        return field(column.name)
    return sql.SQL("nullif(concat({}), '')").format(field(column.name))


def _contains(fields: Sequence[sql.Composable], text: str) -> sql.Composed:
    if "\0" in text:
        raise InvalidInput("A search cannot hold a NUL character.")
    calls = (
        sql.SQL("concat_ws(' ', {})").format(
            sql.SQL(", ").join(fields[i : i + _COLUMNS_PER_CALL] or [sql.NULL])
        )
        for i in range(0, len(fields) or 1, _COLUMNS_PER_CALL)
    )
    return sql.SQL("strpos(lower({}), lower({})) > 0").format(
        sql.SQL(" || ' ' || ").join(calls), text
    )


def format_address(values: Mapping[str, str]) -> str:
    return json.dumps(dict(values), ensure_ascii=False, separators=(",", ":"))


def parse_address(table: Table, address: str) -> dict[str, str]:
    try:
        values = _ADDRESS.validate_json(address)
    except ValidationError:
        values = {}
    unique = [table.key, _PLACE]
    unique += [key.target_columns for key in table.foreign_keys if key.target == table.name]
    if not values or not any(set(values) == set(names) for names in unique):
        raise NotFound(f"That is not the address of a row of {table.name}.")
    return values


def own_address(table: Table) -> sql.Composable:
    """The SQL for a row's address. A view's rows have none."""
    if table.kind == "view":
        return sql.NULL
    names = table.key or _PLACE
    texts = sql.SQL(", ").join(sql.SQL("concat({})").format(_term(name)) for name in names)
    return sql.SQL("json_object({}::text[], ARRAY[{}])::text").format(names, texts)


def matching(address: Mapping[str, str]) -> sql.Composable:
    return sql.SQL(" AND ").join(
        sql.SQL("{} = {}").format(_term(name), text) for name, text in address.items()
    )


def _term(name: str) -> sql.Composable:
    return sql.SQL("md5(concat(t.*))") if name == _PLACE[-1] else field(name)


def field(name: str) -> sql.Identifier:
    return sql.Identifier("t", name)


def as_text(name: str, *, most: int) -> sql.Composed:
    """The type's own spelling, which it reads back unchanged. A cast's is up to the app."""
    template = "CASE num_nulls({0}) WHEN 0 THEN left(concat({0}), {1}) END"
    return sql.SQL(template).format(field(name), most)


def literal(column: Column, text: str | None) -> sql.Literal:
    """What someone typed, unless PostgreSQL would guess at its meaning, round it or cut it."""
    if text is not None:
        text = text if column.category == "S" else text.strip()
        if fault := _fault_of(column, text):
            raise InvalidInput(fault, field=column.name)
    return sql.Literal(text)


def _fault_of(column: Column, text: str) -> str | None:
    if "\0" in text:
        return f"{column.name} cannot hold a NUL character."
    if (most := _LENGTH.fullmatch(column.stored_type)) and len(text.rstrip(" ")) > int(most[1]):
        return f"{column.name} holds at most {most[1]} characters, and this has {len(text):,}."
    if column.is_day_or_moment:
        rest = "( BC)?" if column.base_type == "date" else "([ T].*)?"
        if not re.fullmatch(f"{_DAY}{rest}|-?infinity", text):
            return f"Write {column.name} with the year first, as in 2026-12-31."
        if column.base_type == "timestamp without time zone" and _OFFSET.search(text):
            return f"{column.name} has no time zone, and would lose the offset. Leave it out."
    if column.is_number:
        if not _NUMBER.fullmatch(text):
            return f"Write {column.name} as a number with no separators, as in 1234.5."
        if (scale := _SCALE.fullmatch(column.stored_type)) and Decimal(text).is_finite():
            numerator, denominator = Decimal(text).as_integer_ratio()
            places = int(scale[1])
            if numerator * 10 ** max(places, 0) % (denominator * 10 ** max(-places, 0)):
                return f"{column.name} is {column.stored_type}, which would round {text}."
    return None
