"""The tables that a change touched, as they were then, and the queries for their rows.

The undo records have what statements did to rows. The table and its copies in the trash have the
rows of a table that came or went, and the values of a lost column. Each query gives `before`,
`after` and `is_sparse`, with a cell for each of the table's columns.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.conf import settings
from pydantic import BaseModel

from apps.core.actors import Actor
from apps.core.postgres import Connection
from apps.tables import masks
from apps.tables.catalog import Label
from apps.tables.history import text_array

#: Linking a row's records into one takes about 20 µs each. More than these are taken as they are.
MAX_NETTED = 100_000

_LAST_STATEMENT = 2**63 - 1
_ORDER = "ORDER BY statement, place"
# What later statements added is left out, and what they changed or deleted is put back.
_BY_KEY = """(
    SELECT {cells} AS cells FROM {view} t LEFT JOIN {since} s ON {own_key} = {later_key}
    WHERE s.statement IS NULL OR s.before IS NOT NULL
    UNION ALL SELECT before FROM {since} WHERE after IS NULL)
"""
# Sorted by their cells, the rows would tell the order of masked values.
_BY_CELLS = """(
    SELECT cells FROM ((SELECT cells FROM {view} t EXCEPT ALL SELECT after FROM {since})
                       UNION ALL SELECT before FROM {since} WHERE before IS NOT NULL) rows
    ORDER BY md5(cells::text))
"""

_FINGERPRINT = """
    SELECT count(*), sum(('x' || left(hash, 16))::bit(64)::bigint),
           sum(('x' || right(hash, 16))::bit(64)::bigint)
    FROM (SELECT md5(%(salt)s || ROW({before}, {after})::text) AS hash
          FROM ({rows}) rows OFFSET 0) hashes
"""
_NOW = """
    SELECT array_agg(text)
    FROM unnest(ARRAY[now(), now()::timestamptz(3), now()::timestamptz(0)]) AS at,
         unnest(ARRAY[at::text, timezone('UTC', at)::text, timezone(%s, at)::text]) AS text
"""
# A sequence counts only if this transaction has drawn from it.
_DRAWN = r"""
    SELECT attname::text FROM pg_attribute
    LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = %s AND (pg_get_expr(adbin, adrelid) ~ 'random_uuid|uuid_generate_v[14]|uuidv'
        OR EXISTS (SELECT FROM pg_locks JOIN pg_sequence ON seqrelid = relation, pg_depend p
                   WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
                     AND ((p.objid, refobjid) = (d.oid, seqrelid) OR
                          (p.objid, refobjid, refobjsubid) = (seqrelid, attrelid, attnum))))
"""


class ColumnShape(BaseModel, frozen=True, defer_build=True):
    name: str
    type: str
    #: The oid of the built-in type whose text it has, if there is one.
    built_in: int | None


class TouchedColumn(BaseModel, frozen=True, defer_build=True):
    #: Its attribute.
    id: int
    #: None where it did not exist.
    before: ColumnShape | None
    after: ColumnShape | None
    label: Label
    is_decided: bool
    is_shown: bool
    is_rewritten: bool
    #: Every record of a row has it. One that was added or dropped on the way may be missing.
    is_recorded: bool
    #: Its names in `TouchedTable.earlier` and `TouchedTable.later`.
    in_earlier: str | None
    in_later: str | None

    @property
    def latest(self) -> ColumnShape:
        shape = self.after or self.before
        assert shape is not None
        return shape

    @property
    def name(self) -> str:
        return self.latest.name


class LaterWrites(BaseModel, frozen=True, defer_build=True):
    """The statements that wrote to a table after the change."""

    first: int
    last: int
    rows: int
    #: The attributes by which their sparse records tell a row.
    key: list[int] | None
    has_one_key: bool


class TouchedTable(BaseModel, frozen=True, defer_build=True):
    id: int
    name: str
    is_made: bool
    is_dropped: bool
    #: How many rows are recorded for INSERT, UPDATE and DELETE, and by how many statements.
    recorded: dict[str, int]
    statements: int
    columns: list[TouchedColumn]
    #: The attributes that tell its rows apart, if any do.
    key: list[int]
    #: The id of the first copy that the change made of it.
    earlier: int | None
    #: The id of the table or copy that holds its rows as the change left them, but for `since`.
    later: int | None
    since: LaterWrites | None
    #: Its own id and oid, if it exists now, in the trash or outside.
    current: int | None
    oid: int | None
    #: The planner's count of its rows now, and how many more those are than before the change.
    estimate: int | None
    growth: int

    @cached_property
    def key_places(self) -> list[int]:
        return self.places_of(self.key)

    @cached_property
    def lost(self) -> list[TouchedColumn]:
        """The columns whose values went, or were computed anew, in a table that stayed."""
        is_whole = self.is_made or self.is_dropped
        return [c for c in self.columns if (c.is_rewritten or not c.after) and not is_whole]

    def places_of(self, attributes: list[int]) -> list[int]:
        """The indexes of these attributes among the columns. Empty unless all are there."""
        places = [at for at, column in enumerate(self.columns) if column.id in attributes]
        return places if len(places) == len(attributes) else []


def touched(connection: Connection, change_id: int, by: Actor) -> list[TouchedTable]:
    """The tables that the change touched, in order, but for any that it both made and dropped."""
    call = "SELECT * FROM bulkhead.tables_in(%s, %s, %s)"
    found = connection.execute(call, [change_id, *masks.reader(by)])
    tables = (TouchedTable.model_validate_json(text) for (text,) in found)
    return [table for table in tables if not (table.is_made and table.is_dropped)]


@dataclass(frozen=True)
class RowQuery:
    query: str
    order: str = ""
    #: Unless they are undo records: the places of the cells that are known before, and after.
    known: tuple[set[int], set[int]] | None = None
    #: Its rows are all added, or all deleted.
    is_one_sided: bool = False

    def whole(self) -> str:
        return self.query

    def part(self, wanted: range) -> str:
        limits = f"OFFSET {wanted.start} LIMIT {len(wanted)}"
        return f"SELECT * FROM ({self.query}) rows {self.order} {limits}"


@dataclass(frozen=True, kw_only=True)
class RecordQuery(RowQuery):
    """Very many undo records, of which only those that are asked for are read."""

    total: int
    lend: Callable[[str | None, range], str]

    def whole(self) -> str:
        return f"TABLE {self.lend(None, range(self.total))}"

    def part(self, wanted: range, operation: str | None = None) -> str:
        return f"TABLE {self.lend(operation, wanted)} {_ORDER}"


@dataclass(frozen=True)
class RowQueries:
    connection: Connection
    change_id: int
    table: TouchedTable

    def __iter__(self) -> Iterator[RowQuery]:
        table = self.table
        if table.recorded and not table.is_made:
            yield self._records()
        if table.is_dropped and table.earlier:
            yield self._whole(*self._earlier())
        elif (table.is_made or table.is_dropped) and self._has_later:
            yield self._whole(*self._later())
        elif table.earlier and (source := self._lost_values()):
            yield source

    @property
    def gaps(self) -> list[str]:
        """What the queries cannot show, in words for the diff's note."""
        table, found = self.table, []
        is_read = self._has_later or (table.is_dropped and table.earlier)
        if (table.is_made or table.is_dropped) and not is_read:
            found.append("Its rows are not shown: too many have changed since, or were erased.")
        if any(column.after for column in table.lost) and not self._can_pair:
            found.append("The rewritten values are not shown, since their rows cannot be matched.")
        elif table.recorded and any(column.before and column.after for column in table.lost):
            found.append("A row that a statement wrote is shown as it was at that statement.")
        may_repeat = table.statements > 1 and table.recorded.keys() not in ({"INSERT"}, {"DELETE"})
        if self._is_large and may_repeat and not table.is_made:
            found.append("It is large, so a row counts once for each statement that wrote it.")
        return found

    def count_now(self, most: int) -> int:
        view = self._lend("lend_cells", self.table.current, [])
        query = f"SELECT count(*) FROM (SELECT FROM {view} LIMIT {most}) rows"
        return int(next(self.connection.execute(query))[0])

    @cached_property
    def _attributes(self) -> list[int]:
        return [column.id for column in self.table.columns]

    @property
    def _is_large(self) -> bool:
        return sum(self.table.recorded.values()) > MAX_NETTED

    @property
    def _has_later(self) -> bool:
        table, since = self.table, self.table.since
        if not (table.later and since):
            return bool(table.later)
        is_identified = since.has_one_key and (not since.key or bool(table.places_of(since.key)))
        return is_identified and since.rows <= MAX_NETTED

    @property
    def _can_pair(self) -> bool:
        """Whether each row of the copy can be found among those that the change left."""
        table = self.table
        is_key_lost = any(column.id in table.key for column in table.lost)
        return self._has_later and not is_key_lost and bool(table.key_places or not table.recorded)

    def _records(self) -> RowQuery:
        table, own = self.table, (self.change_id, self.table.id, self._attributes)

        def lend(operation: str | None, wanted: range) -> str:
            return self._lend("lend_records", *own, operation, wanted.start, len(wanted))

        if self._is_large:
            return RecordQuery("", total=sum(table.recorded.values()), lend=lend)
        view = self._lend("lend_net_rows", *own, table.key, 0, _LAST_STATEMENT)
        is_one_sided = table.recorded.keys() in ({"INSERT"}, {"DELETE"})
        return RowQuery(f"TABLE {view}", _ORDER, None, is_one_sided)

    def _whole(self, rows: str, known: set[int]) -> RowQuery:
        before, after = ("NULL::text[]", "cells")[:: 1 if self.table.is_made else -1]
        query = f"SELECT {before} AS before, {after} AS after, false AS is_sparse FROM {rows} t"
        return RowQuery(query, "", (known, known), is_one_sided=True)

    def _earlier(self, only: set[int] | None = None) -> tuple[str, set[int]]:
        return self._cells(self.table.earlier, [c.in_earlier for c in self.table.columns], only)

    def _later(self, only: set[int] | None = None) -> tuple[str, set[int]]:
        """The rows as the change left them: those of today, with the later writes taken back."""
        table, since = self.table, self.table.since
        view, known = self._cells(
            table.later, [each.in_later for each in table.columns], None if since else only
        )
        if not since:
            return view, known
        span = since.first, since.last
        net = self._lend("lend_net_rows", None, table.id, self._attributes, None, *span)
        if not (key := table.places_of(since.key or table.key)):
            return _BY_CELLS.format(view=view, since=net), known
        cells = [
            f"CASE WHEN s.before[{n}] IS DISTINCT FROM s.after[{n}] THEN s.before[{n}] "
            f"ELSE t.cells[{n}] END"
            for n in range(1, len(table.columns) + 1)
        ]
        keys = {"own_key": _of("t.cells", key), "later_key": _of("s.after", key)}
        return _BY_KEY.format(view=view, since=net, cells=text_array(cells), **keys), known

    def _lost_values(self) -> RowQuery | None:
        table = self.table
        places = {column: table.columns.index(column) for column in table.lost}
        rewritten = {at for column, at in places.items() if column.after and self._can_pair}
        if not (lost := rewritten | {at for column, at in places.items() if not column.after}):
            return None
        in_earlier = {at for at, column in enumerate(table.columns) if column.in_earlier}
        # Without a key, all its other cells tell a row.
        told = (set(table.key_places) or in_earlier) - set(places.values())
        earlier, _ = self._earlier(told | lost)

        def row(side: str, known: set[int]) -> str:
            terms = {at: f"old.cells[{at + 1}]" for at in told}
            terms |= {at: f"{side}.cells[{at + 1}]" for at in known}
            return text_array([terms.get(at, "NULL") for at in range(len(table.columns))])

        def numbered(rows: str) -> str:
            by = _of("cells", sorted(told))
            n = "1" if table.key_places else f"row_number() OVER (PARTITION BY {by} ORDER BY place)"
            return (
                f"(SELECT *, {by} AS ident, {n} AS n "
                f"FROM (SELECT row_number() OVER () AS place, cells FROM {rows} t) placed)"
            )

        pairs, order = f"{earlier} old", ""
        if rewritten:
            later, _ = self._later(told | lost)
            pairs = f"{numbered(earlier)} old JOIN {numbered(later)} new USING (ident, n)"
            order = "ORDER BY place"
        query = (
            f"SELECT * FROM (SELECT {'old.place, ' * bool(rewritten)}{row('old', lost)} AS before, "
            f"{row('new', rewritten)} AS after, false AS is_sparse FROM {pairs} OFFSET 0) pairs "
            "WHERE before <> after"
        )
        return RowQuery(query, order, ((told | lost) & in_earlier, told | rewritten))

    def _cells(
        self, table_id: int | None, names: list[str | None], only: set[int] | None
    ) -> tuple[str, set[int]]:
        names = [name if only is None or at in only else None for at, name in enumerate(names)]
        view = self._lend("lend_cells", table_id, names)
        # Or the cells would be spelled anew for each one that is used.
        return f"(SELECT cells FROM {view} OFFSET 0)", {at for at, n in enumerate(names) if n}

    def _lend(self, function: str, *arguments: Any) -> str:
        call = f"SELECT * FROM bulkhead.{function}({', '.join(['%s'] * len(arguments))})"
        return str(next(self.connection.execute(call, arguments))[0])


def _of(cells: str, places: list[int]) -> str:
    return text_array([f"{cells}[{at + 1}]" for at in places])


def fingerprints(
    connection: Connection, change_id: int, table: TouchedTable, key: bytes
) -> list[str]:
    """Hashes of what the change did to the rows, whatever their order and their unchanged cells."""
    (now,) = next(connection.execute(_NOW, [settings.TIME_ZONE]))
    drawn = {name for (name,) in connection.execute(_DRAWN, [table.oid])}
    before, after = [], []
    for n, column in enumerate(table.columns, 1):
        is_identified = not table.key_places or n - 1 in table.key_places
        matters = "true" if is_identified else f"before[{n}] IS DISTINCT FROM after[{n}]"
        before.append(f"CASE WHEN {matters} THEN before[{n}] END")
        after.append(
            f"CASE WHEN before IS NULL AND {column.in_later in drawn} THEN NULL "
            f"WHEN after[{n}] = ANY (%(now)s::text[]) THEN 'now' WHEN {matters} THEN after[{n}] END"
        )
    sides = {"before": text_array(["(before IS NULL)::text", *before])}
    sides["after"] = text_array(["(after IS NULL)::text", *after])
    found = []
    for source in RowQueries(connection, change_id, table):
        query = _FINGERPRINT.format(rows=source.whole(), **sides)
        sums = next(connection.execute(query, {"salt": key.hex(), "now": now}))
        found += [repr((table.name, [c.name for c in table.columns], sums))] if sums[0] else []
    return found
