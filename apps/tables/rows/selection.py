"""Turning what people type and tick into SQL: values, rows' addresses, searches and filters.

An address is a JSON object of unique columns and their text. In a table with no key it is where
the row lies, and a hash of it, so that it never means another row.
"""

import csv
import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Self
from urllib.parse import parse_qsl

from psycopg import sql
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from apps.core.errors import InvalidInput, NotAllowed, NotFound
from apps.core.text import UNSTORABLE
from apps.tables import links
from apps.tables.catalog import Column, Table
from apps.tables.masks.views import PLACEHOLDER
from apps.tables.rows import search as searching

MAX_FILTERS, MAX_SORT_KEYS = 50, 10
#: With no ORDER BY, either setting would shuffle the rows from one page to the next.
STORED_ORDER = "SET LOCAL synchronize_seqscans = off; SET LOCAL max_parallel_workers_per_gather = 0"
#: The database's own order puts "Z" before "a", and "é" after both.
_AS_IN_A_DICTIONARY = sql.SQL(' COLLATE "und-x-icu"')
_ADDRESS = TypeAdapter(dict[str, str], config=ConfigDict(defer_build=True))
#: PostgreSQL reserves these names, so no column has one. The last stands for the row's hash.
_PLACE_TYPES = {"tableoid": "oid", "ctid": "tid", "xmin": "text"}
_PLACE = list(_PLACE_TYPES)
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?)|[+-]?infinity|nan", re.A | re.I)
DAY_PATTERN = r"\d{4,}-\d\d-\d\d"
_OFFSET = re.compile(r":\d\d(\.\d+)? ?([-+]\d|Z|UTC|GMT)", re.I)
_SCALE = re.compile(r"numeric\(\d+,(-?\d+)\)")
_LENGTH = re.compile(r"character(?: varying)?\((\d+)\)")


class FilterTest(StrEnum):
    IS = "is"
    NOT = "not"
    IN = "in"
    CONTAINS = "contains"
    LACKS = "lacks"
    FROM = "from"
    TO = "to"
    ABOVE = "above"
    BELOW = "below"
    NULL = "null"
    #: NULL, or text with nothing in it.
    EMPTY = "empty"

    def parameter(self, column: str) -> str:
        """The filter's name in a query string."""
        return f"{self}:{column}"


_OPERATORS = {
    FilterTest.IS: "=",
    FilterTest.NOT: "IS DISTINCT FROM",
    FilterTest.FROM: ">=",
    FilterTest.TO: "<=",
    FilterTest.ABOVE: ">",
    FilterTest.BELOW: "<",
}
_YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}


class RowFilter(BaseModel, frozen=True, extra="forbid", defer_build=True):
    test: FilterTest
    column: str
    #: For the tests `null` and `empty`, yes or no. For `in`, a line of CSV.
    value: str
    #: It is joined to the filter before it by "or", which binds more tightly than "and".
    is_alternative: bool = False

    @classmethod
    def parse(cls, parameter: str, value: str) -> Self:
        test, _, column = parameter.partition(":")
        if test not in tuple(FilterTest):
            message = f"There is no filter {test!r}. There are {', '.join(FilterTest)}."
            raise InvalidInput(message, field=parameter)
        return cls(test=FilterTest(test), column=column, value=value)

    @property
    def parameter(self) -> str:
        return self.test.parameter(self.column)

    @property
    def values(self) -> list[str]:
        return split_list(self.value, self.parameter) if self.test == "in" else [self.value]

    def condition(self, table: Table) -> sql.Composed:
        column, test, own = table.column(self.column), self.test, field(self.column)
        if test in (FilterTest.EMPTY, FilterTest.NULL):
            if (is_wanted := _YES_OR_NO.get(self.value)) is None:
                message = f"The filter {self.parameter} takes yes or no."
                raise InvalidInput(message, field=self.parameter)
            if test is FilterTest.EMPTY:
                return sql.SQL("(concat({}) = '') = {}").format(own, is_wanted)
            return comparable(column) + sql.SQL(" IS NULL" if is_wanted else " IS NOT NULL")
        if test in (FilterTest.CONTAINS, FilterTest.LACKS):
            template = "({}) IS NOT TRUE" if test is FilterTest.LACKS else "{}"
            return sql.SQL(template).format(searching.column_contains(table, column, self.value))
        values = sql.SQL(", ").join(_operand(column, each) for each in self.values)
        if test is FilterTest.IN:
            return sql.SQL("{} IN ({})").format(comparable(column), values)
        is_day = column.is_day_or_moment and len(self.value.strip()) == 10
        if is_day and test in (FilterTest.TO, FilterTest.ABOVE):  # All that day.
            template = "{} < {}::date + 1" if test is FilterTest.TO else "{} >= {}::date + 1"
            return sql.SQL(template).format(own, values)
        return sql.SQL("{} {} {}").format(comparable(column), sql.SQL(_OPERATORS[test]), values)

    def require_meaningful(self, table: Table) -> None:
        """For a program, which sees no note on a screen, and would take any rows as the answer."""
        column, test = given_column(table, self.column, self.parameter), self.test
        if not self.value and test not in (FilterTest.IS, FilterTest.NOT):
            raise InvalidInput(f"The filter {self.parameter} has no value.", field=self.parameter)
        if column.is_masked and test is not FilterTest.NULL:
            is_match = test in (FilterTest.IS, FilterTest.NOT, FilterTest.IN)
            if not (is_match and all(map(PLACEHOLDER.fullmatch, self.values))):
                raise needs_values(column, f"The filter {self.parameter}", self.parameter)


class SortKey(BaseModel, frozen=True, extra="forbid", defer_build=True):
    column: str
    descending: bool = False
    #: As people expect it: text whatever its case and accents, and a link by its name.
    as_shown: bool = False

    @classmethod
    def parse(cls, text: str, *, as_shown: bool = False) -> Self:
        """A minus turns it round. A plus is for a name that itself begins with a sign."""
        column = text[text.startswith(("+", "-")) :]
        return cls(column=column, descending=text.startswith("-"), as_shown=as_shown)

    def terms(self, table: Table) -> list[sql.Composable]:
        """What to order by. The last is the column's own value."""
        column = table.column(self.column)
        if column.is_masked:
            raise needs_values(column, "Sorting or grouping", "sort")
        if self.as_shown and self.column in table.links:
            return [self.name(table) + _AS_IN_A_DICTIONARY, comparable(column)]
        if self.as_shown and column.category == "S":
            return [field(column.name) + _AS_IN_A_DICTIONARY]
        return [comparable(column)]

    def name(self, table: Table) -> sql.Composed:
        """That of the linked row, given `join`."""
        return links.name_of(table.links[self.column].names, self._alias(table))

    def join(self, table: Table) -> sql.Composable:
        if not (self.as_shown and (link := table.links.get(self.column))):
            return sql.SQL("")
        alias = self._alias(table)
        return sql.SQL("LEFT JOIN {} {} ON {} = {} ").format(
            link.target.source,
            sql.Identifier(alias),
            sql.Identifier(alias, link.key),
            field(self.column),
        )

    def _alias(self, table: Table) -> str:
        return f"l{list(table.links).index(self.column)}"


class RowSelection(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """Which rows someone means, and in what order. By default, all."""

    #: Every word of it is in some column.
    search: str = ""
    filters: Annotated[tuple[RowFilter, ...], Field(max_length=MAX_FILTERS + 2)] = ()
    #: If given, only these rows.
    addresses: tuple[str, ...] | None = None
    #: The same, as an array of where they lie. See `matches`.
    places: str | None = None
    sort: tuple[SortKey, ...] = ()

    @classmethod
    def parse(cls, query: str) -> Self:
        """From the grid's query string, such as `q=ana&is:stage=won&or:from:score=10&sort=-score`.

        The rows of a `group` come together, so it is sorted by first.
        """
        pairs = parse_qsl(query)
        named, filters = dict(pairs), [_filter(*pair) for pair in pairs if ":" in pair[0]]
        listed = split_list(named["sort"], "sort") if "sort" in named else []
        keys = {key.column: key for key in (SortKey.parse(each, as_shown=True) for each in listed)}
        if group := named.get("group"):
            keys = {group: SortKey(column=group, as_shown=True)} | keys
        if len(filters) > MAX_FILTERS or len(keys) > MAX_SORT_KEYS:
            raise InvalidInput(
                f"Use at most {MAX_FILTERS} filters, and sort by at most {MAX_SORT_KEYS} columns."
            )
        return cls(
            search=named.get("q", "").strip(), filters=tuple(filters), sort=tuple(keys.values())
        )

    @property
    def is_narrowed(self) -> bool:
        return bool(self.search or self.filters) or self.addresses is not None

    def where(self, table: Table) -> sql.Composable:
        either: list[list[sql.Composable]] = []
        for each in self.filters:
            either += [] if each.is_alternative and either else [[]]
            either[-1].append(each.condition(table))
        if self.places is not None:
            either.append([sql.SQL("t.ctid = ANY ({}::tid[])").format(self.places)])
        either += [
            [searching.row_contains(table, word)] for word in searching.words_of(self.search)
        ]
        if self.addresses is not None:
            rows = [matching(table, parse_address(table, address)) for address in self.addresses]
            either.append(rows or [sql.SQL("false")])
        conditions = [
            sql.SQL("({})" if each[1:] else "{}").format(sql.SQL(" OR ").join(each))
            for each in either
        ]
        return sql.SQL(" AND ").join(conditions) if conditions else sql.SQL("true")

    def joins(self, table: Table) -> sql.Composed:
        """What its order needs after the table."""
        return sql.Composed([key.join(table) for key in self.sort])

    def order(self, table: Table) -> sql.Composable:
        """An ORDER BY in which no two rows tie, or nothing, for the order in which they lie."""
        terms: list[sql.Composable] = []
        for key in self.sort:
            last = " NULLS LAST" * (not table.column(key.column).not_null)
            terms += [term + sql.SQL(" DESC" * key.descending + last) for term in key.terms(table)]
        ties: list[sql.Composable] = [field(name) for name in table.key]
        if self.sort and not ties:
            ties = [sql.SQL("concat(t.*)")] if table.kind == "view" else [*map(field, _PLACE[:2])]
        terms += [
            tie + sql.SQL(" DESC" * any(key.descending for key in self.sort[-1:])) for tie in ties
        ]
        return sql.SQL("ORDER BY " if terms else "") + sql.SQL(", ").join(terms)


def _filter(parameter: str, value: str) -> RowFilter:
    found = RowFilter.parse(parameter.removeprefix("or:"), value)
    return found.model_copy(update={"is_alternative": parameter.startswith("or:")})


def split_list(text: str, parameter: str) -> list[str]:
    """Items with commas between them. As in CSV, one that has a comma is in double quotes."""
    try:
        return next(csv.reader([text], strict=True)) or [""]
    except csv.Error:
        message = f"{parameter} is not a list. Put an item that has a comma in double quotes."
        raise InvalidInput(message, field=parameter) from None


def given_column(table: Table, name: str, parameter: str) -> Column:
    """The table is there, so an unknown column is a fault of the input."""
    try:
        return table.column(name)
    except NotFound as unknown:
        raise InvalidInput(str(unknown), code="no_column", field=parameter, column=name) from None


def key_filters(table: Table, key: str) -> tuple[RowFilter, ...]:
    """For the row with this primary key, which is a list if it has several columns."""
    require_key(table)
    values = split_list(key, "key") if table.key[1:] else [key]
    if len(values) != len(table.key):
        raise InvalidInput(f"The key of {table.name} is {','.join(table.key)}.", field="key")
    pairs = zip(table.key, values, strict=True)
    return tuple(RowFilter(test=FilterTest.IS, column=name, value=value) for name, value in pairs)


def require_key(table: Table) -> None:
    if not table.key:
        raise InvalidInput(f"{table.name} has no primary key. Pick its rows with filters.")


def needs_values(column: Column, what: str, parameter: str) -> NotAllowed:
    return NotAllowed(
        f"{what} needs the values of {column.name}, and you get only placeholders. Those can be "
        "tested for NULL and against each other.",
        code="masked",
        field=parameter,
        column=column.name,
    )


def has_order(column: Column) -> bool:
    return column.category in "BDEINST" or column.base_type in ("uuid", "bytea")


def comparable(column: Column) -> sql.Composable:
    """Types such as json and point have no order of their own, so their text stands in."""
    if not has_order(column):
        return sql.SQL("nullif(concat({}), '')").format(field(column.name))
    if column.category == "E" and column.base_type != column.bare_type:
        # A domain over an enum has no operators.
        return sql.SQL("{}::{}").format(field(column.name), sql.SQL(column.base_type))
    return field(column.name)


def _operand(column: Column, text: str) -> sql.Composable:
    """A bound may be more exact than the column, so it is read as the bare type."""
    value = literal(column.model_copy(update={"stored_type": column.base_type}), text)
    if has_order(column):
        return value
    return sql.SQL("concat({}::{})").format(value, sql.SQL(column.base_type))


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
    texts = sql.SQL(", ").join(sql.SQL("concat({})").format(_term(table, name)) for name in names)
    return sql.SQL("json_object({}::text[], ARRAY[{}])::text").format(names, texts)


def matching(table: Table, address: Mapping[str, str]) -> sql.Composable:
    return sql.SQL(" AND ").join(
        sql.SQL("{} = {}").format(_term(table, name), text) for name, text in address.items()
    )


def joined_addresses(table: Table, addresses: Mapping[int, str]) -> Iterator[sql.Composed]:
    """Joins of the rows `t` to their numbers `a.n`, one for each key that the addresses go by."""
    by_key: dict[tuple[str, ...], list[sql.Composable]] = {}
    for number, address in addresses.items():
        values = dict(sorted(parse_address(table, address).items()))
        line = sql.SQL("({})").format(sql.SQL(", ").join([number, *values.values()]))
        by_key.setdefault(tuple(values), []).append(line)
    for names, lines in by_key.items():
        matches = (
            sql.SQL("{} = a.c{}::{}").format(
                _term(table, name),
                at,
                sql.SQL(_PLACE_TYPES.get(name) or table.column(name).base_type),
            )
            for at, name in enumerate(names)
        )
        yield sql.SQL("(VALUES {}) a (n{}) JOIN {} t ON {}").format(
            sql.SQL(", ").join(lines),
            sql.SQL("".join(f", c{at}" for at in range(len(names)))),
            table.source,
            sql.SQL(" AND ").join(matches),
        )


def row_hash(table: Table, *more: sql.Composable) -> sql.Composed:
    """Not of t.*, which in a mask's view has more columns than in the table."""
    cells = sql.SQL(", ").join([*more, *(field(column.name) for column in table.columns)])
    return sql.SQL("md5(concat(ROW({})))").format(cells)


def _term(table: Table, name: str) -> sql.Composable:
    return row_hash(table) if name == _PLACE[-1] else field(name)


def field(name: str) -> sql.Identifier:
    return sql.Identifier("t", name)


def as_text(value: sql.Composable, *, most: int | None = None) -> sql.Composed:
    """The type's own spelling, which it reads back unchanged. A cast's is up to the app."""
    text = "concat({0})" if most is None else "left(concat({0}), {1})"
    return sql.SQL(f"CASE num_nulls({{0}}) WHEN 0 THEN {text} END").format(value, most)


def literal(column: Column, text: str | None) -> sql.Literal:
    """What someone typed, unless PostgreSQL would guess at its meaning, round it or cut it."""
    if text is not None:
        text = text if column.category == "S" else text.strip()
        if fault := _fault_of(column, text):
            raise InvalidInput(fault, field=column.name)
    return sql.Literal(text)


def _fault_of(column: Column, text: str) -> str | None:
    if UNSTORABLE.search(text):
        return f"{column.name} cannot hold a NUL character, or text that is not Unicode."
    if (most := _LENGTH.fullmatch(column.stored_type)) and len(text.rstrip(" ")) > int(most[1]):
        return f"{column.name} holds at most {most[1]} characters, and this has {len(text):,}."
    if column.is_day_or_moment:
        rest = "( BC)?" if column.base_type == "date" else "([ T].*)?"
        if not re.fullmatch(f"{DAY_PATTERN}{rest}|-?infinity", text):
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
