"""Keyset paging: an order in which no two rows tie, and a cursor that marks a place in it.

The order ends with the primary key. Without one it ends with another unique key, or else with where
the row lies. In a view it ends with the row's hash, and its number among its duplicates. A cursor
is made of the table as its reader sees it, so it holds a masked value only as its placeholder.
"""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import msgspec
from psycopg import sql

from apps.core.errors import InvalidInput, Outdated
from apps.core.postgres import Connection
from apps.core.text import UNSTORABLE
from apps.tables.catalog import Column, Table
from apps.tables.rows.selection import (
    STORED_ORDER,
    RowSelection,
    as_text,
    comparable,
    field,
    has_order,
)

#: A longer value is in a cursor only as its hash, so that the cursor fits into a URL.
MAX_VALUE_BYTES = 200

_STORAGE = """
    SELECT relfilenode, relhassubclass, (
        SELECT array_agg(attname::text ORDER BY place)
        FROM pg_index, unnest((indkey::int2[])[:indnkeyatts - 1]) WITH ORDINALITY k (attnum, place)
        JOIN pg_attribute a ON (attrelid, a.attnum) = (c.oid, k.attnum)
        WHERE indrelid = c.oid AND indisunique AND indisvalid
          AND indpred IS NULL AND indexprs IS NULL
        GROUP BY indexrelid HAVING bool_and(attnotnull) ORDER BY indexrelid LIMIT 1)
    FROM pg_class c WHERE oid = %s
"""
_NUMBERED = """(
    SELECT t.*, md5(concat(t.*)) AS "bulkhead hash",
           row_number() OVER (PARTITION BY {leading}, md5(concat(t.*))) AS "bulkhead copy",
           count(*) OVER (PARTITION BY {leading}) AS "bulkhead ties"
    FROM {source} t WHERE {where})
"""
_FIRST_PLACES = " AND t.ctid = ANY (ARRAY(SELECT t.ctid {} LIMIT {}))"

#: The text of each term of the order, for one row.
Place = Sequence[str | None]
#: Names the order, and then has a `Place`, in which a list stands for a long value's hash.
_CURSOR = msgspec.json.Decoder(tuple[str, list[str | tuple[str] | None]])


@dataclass(frozen=True)
class _Term:
    value: sql.Composable
    descending: bool = False
    nullable: bool = False

    @classmethod
    def of(cls, column: Column, descending: bool) -> Self:
        return cls(comparable(column), descending, not (column.not_null and has_order(column)))

    @property
    def ordering(self) -> sql.Composed:
        return self.value + sql.SQL(" DESC" * self.descending + " NULLS LAST" * self.nullable)

    def test(self, template: str, *values: object) -> sql.Composed:
        """In the template, > means later in this term's order."""
        template = template.replace(">", "<") if self.descending else template
        return sql.SQL(template).format(self.value, *values)


class Keyset:
    """The selected rows of a table, in order. NULL comes last in both directions."""

    def __init__(
        self,
        connection: Connection,
        table: Table,
        selection: RowSelection,
        origins: Mapping[str, str] | None = None,
    ) -> None:
        """`origins` are those of `places`."""
        self.connection, self.table, sort = connection, table, selection.sort
        self.source: sql.Composable = table.source
        self.joins, self.where = selection.joins(table), selection.where(table)
        self.terms: list[_Term] = []
        for key in sort:
            *names, own = key.terms(table)
            self.terms += [_Term(name, key.descending, True) for name in names]
            self.terms.append(
                replace(_Term.of(table.column(key.column), key.descending), value=own)
            )
        self._names = [key.column for key in sort]
        self._is_sorted, self._file = True, 0
        if table.kind == "view":
            self._end_with_hash()
        elif table.key:
            self._end_with(table.key)
        else:
            self._end_without_key(origins, is_whole=not (sort or origins or selection.is_narrowed))

    def _end_with(self, names: Sequence[str]) -> None:
        # In the direction of what comes before, so that one index can serve both.
        descending = bool(self.terms) and self.terms[-1].descending
        for name in (name for name in names if name not in self._names):
            self.terms.append(_Term.of(self.table.column(name), descending))
            self._names.append(name)

    def _end_without_key(self, origins: Mapping[str, str] | None, *, is_whole: bool) -> None:
        file, has_parts, unique = next(self.connection.execute(_STORAGE, [self.table.oid]))
        if unique:
            self._end_with(unique)
            return
        self._file = file
        if origins:
            origin = sql.SQL("coalesce(({}::jsonb ->> t.ctid::text)::tid, t.ctid)")
            self.terms.append(_Term(origin.format(msgspec.json.encode(origins).decode())))
        self.terms += [_Term(field(name)) for name in ["tableoid"] * has_parts + ["ctid"]]
        if is_whole and not has_parts:
            # PostgreSQL does not know that a plain scan is in this order, and would sort it all.
            self.connection.execute(STORED_ORDER)
            self._is_sorted = False

    def _end_with_hash(self) -> None:
        self._end_with([column.name for column in self.table.columns[:1]])
        leading = sql.SQL(", ").join([term.value for term in self.terms] or [sql.SQL("1")])
        self.source = sql.SQL(_NUMBERED).format(
            leading=leading, source=self.source, where=self.where
        )
        self.where = sql.SQL("true")
        self.terms += [_Term(field("bulkhead hash")), _Term(field("bulkhead copy"))]

    @property
    def order(self) -> sql.Composed:
        return sql.SQL(", ").join(term.ordering for term in self.terms)

    @property
    def place(self) -> list[sql.Composable]:
        """What a query must return for `cursor`."""
        ties = [field("bulkhead ties")] * (self.table.kind == "view")
        return [as_text(value) for value in [term.value for term in self.terms] + ties]

    def queries(
        self, outputs: Sequence[sql.Composable], cursor: str, most: int | None = None
    ) -> list[sql.Composed]:
        """Their results, one after another, are the rows that follow the cursor.

        The first term's NULLs have a query of their own, so that its index can serve the other.
        With `most`, each finds that many places first: sorting whole rows takes twice as long.
        """
        first, *rest = self.terms
        filled = [replace(first, nullable=False), *rest]
        place = self._read(cursor) if cursor else None
        if place and place[0] is None:
            parts = [(first.test("{} IS NULL AND ({})", _later(rest, place[1:])), rest)]
        else:
            later = first.test("{} IS NOT NULL") if first.nullable else sql.Composed([_TRUE])
            if place:
                later = first.test("{} >= {} AND ({})", place[0], _later(filled, place))
            parts = [(later, filled), *[(first.test("{} IS NULL"), rest)] * first.nullable]
        source = sql.SQL(" FROM {} t {} WHERE {} AND ").format(self.source, self.joins, self.where)
        select, queries = sql.SQL("SELECT ") + sql.SQL(", ").join(outputs), []
        for condition, terms in parts:
            rows, order = source + condition, self._order_by(terms)
            if most is not None:
                rows += sql.SQL(_FIRST_PLACES).format(rows + order, most)
            queries.append(select + rows + order)
        return queries

    def _order_by(self, terms: list[_Term]) -> sql.Composable:
        if not (terms and self._is_sorted):
            return sql.SQL("")
        return sql.SQL(" ORDER BY ") + sql.SQL(", ").join(term.ordering for term in terms)

    def cursor(self, place: Place) -> str:
        if self.table.kind == "view":
            # A row that ties with no other needs no hash, and so may change without coming again.
            place = place[:-3] if place[-1] == "1" and place[:-3] else place[:-1]
        values = [
            [_md5(text)] if text and len(text.encode()) > MAX_VALUE_BYTES else text
            for text in place
        ]
        packed = msgspec.json.encode([self._digest, values])
        return base64.urlsafe_b64encode(packed).decode().rstrip("=")

    @property
    def _digest(self) -> str:
        """Of all that gives a place its meaning. Rewriting a table moves its rows to a new file."""
        table = self.table
        columns = [(c.name, c.base_type, c.is_masked) for c in map(table.column, self._names)]
        directions = [term.descending for term in self.terms]
        hashed = table.masked if table.kind == "view" else []
        return _md5(repr([table.name, columns, directions, self._file, hashed]))[:12]

    def _read(self, cursor: str) -> Place:
        malformed = InvalidInput("That is no cursor. Follow `next` as it is.", field="after")
        try:
            digest, values = _CURSOR.decode(base64.urlsafe_b64decode(cursor + "=="))
        except (ValueError, msgspec.DecodeError):
            raise malformed from None
        if digest != self._digest:
            raise _outdated("is for another order, or the table has been rebuilt or relabelled")
        sizes = {len(self.terms), len(self.terms) - 2 * (self.table.kind == "view")}
        texts = (each[0] if isinstance(each, tuple) else each or "" for each in values)
        if not values or len(values) not in sizes or any(map(UNSTORABLE.search, texts)):
            raise malformed
        return [
            self._long_value(term, each[0]) if isinstance(each, tuple) else each
            for term, each in zip(self.terms, values, strict=False)
        ]

    def _long_value(self, term: _Term, hash: str) -> str:
        query = sql.SQL("SELECT concat({0}) FROM {1} t {2} WHERE md5(concat({0})) = {3} LIMIT 1")
        for (text,) in self.connection.execute(
            query.format(term.value, self.source, self.joins, hash)
        ):
            return str(text)
        raise _outdated("ends at a long value that has changed since")


_TRUE, _FALSE = sql.SQL("true"), sql.SQL("false")


def _later(terms: list[_Term], place: Place) -> sql.Composable:
    pairs = list(zip(terms, place, strict=False))
    if len({term.descending for term, _ in pairs}) == 1 and not any(t.nullable for t, _ in pairs):
        row = sql.SQL(", ").join(term.value for term, _ in pairs)
        return replace(terms[0], value=row).test("({}) > ({})", sql.SQL(", ").join(place))
    later: sql.Composable = _FALSE
    for term, text in reversed(pairs):
        if text is None:
            later = term.test("{} IS NULL AND ({})", later)
        else:
            nulls = " OR {0} IS NULL" * term.nullable
            later = term.test("{0} > {1} OR {0} = {1} AND ({2})" + nulls, text, later)
    return later


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def _outdated(why: str) -> Outdated:
    return Outdated(f"That cursor {why}. Begin again at the first page.", field="after")
