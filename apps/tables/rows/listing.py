"""Reading rows for a program: whole values, a page at a time, and the rows that they relate to."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Annotated, Any, cast

from psycopg import sql
from pydantic import Field

from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor
from apps.core.errors import InvalidInput, NotAllowed, NotFound, Refusal
from apps.core.postgres import Connection
from apps.tables.catalog import Column, Table
from apps.tables.masks import pool
from apps.tables.masks.views import PLACEHOLDER
from apps.tables.names import TableName
from apps.tables.rows import selection, values
from apps.tables.rows.keyset import Keyset
from apps.tables.rows.selection import MAX_FILTERS, MAX_SORT_KEYS, RowFilter, RowSelection, SortKey

DEFAULT_ROWS, MAX_ROWS = 100, 10_000
#: A page ends early once its text has passed this many characters.
MAX_CHARACTERS = 20_000_000
MAX_RELATIONS = 5
#: For each row and relation, and for a relation in all.
DEFAULT_RELATED, MAX_RELATED, MAX_RELATED_IN_ALL = 20, 1_000, 20_000
#: The key of a row under which its related rows are.
RELATED = "_related"
_ROWS_AT_ONCE = 128

Line = Sequence[str | None]
Filters = Annotated[Sequence[RowFilter], Field(max_length=MAX_FILTERS)]
Names = Annotated[Sequence[str], Field(max_length=1_600)]
Relations = Annotated[Sequence[str], Field(max_length=MAX_RELATIONS)]
RelatedLimit = Annotated[int, Field(ge=1, le=MAX_RELATED)]


@dataclass(frozen=True)
class RowList:
    columns: list[Column]
    #: Each value as PostgreSQL spells it.
    lines: list[Line]
    #: The cursor for the next page, if there is one.
    after: str | None = None
    #: The table and the related ones, as the reader sees them.
    tables: list[Table] = field(default_factory=list)
    #: By relation, the JSON for each row.
    related: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def masked(self) -> list[str]:
        """The columns that come as placeholders, as APP.NAME.COLUMN."""
        return list(dict.fromkeys(name for table in self.tables for name in table.masked))

    def documents(self) -> list[dict[str, Any]]:
        """For `writing.ENCODER`. It goes by column, since most need no conversion."""
        names = [column.name for column in self.columns]
        cells: list[Sequence[Any]] = list(zip(*self.lines, strict=True))
        for at, column in enumerate(self.columns if cells else ()):
            if read := values.reader(column.base_type):
                cells[at] = [None if text is None else read(text) for text in cells[at]]
        lines = zip(*cells, strict=True) if names else self.lines
        rows = [dict(zip(names, line, strict=False)) for line in lines]
        for at, row in enumerate(rows if self.related else ()):
            row[RELATED] = {name: found[at] for name, found in self.related.items()}
        return rows


@dataclass(frozen=True)
class _Relation:
    """A foreign key, seen from one of its ends."""

    own: list[str]
    other: TableName
    others: list[str]
    is_to_many: bool

    @property
    def full_name(self) -> str:
        return ":".join([str(self.other), *self.others] if self.is_to_many else self.own)


@action("read tables", limited=True)
def list_rows(
    name: TableName,
    filters: Filters = (),
    search: str = "",
    sort: Annotated[Sequence[SortKey], Field(max_length=MAX_SORT_KEYS)] = (),
    columns: Names = (),
    include: Relations = (),
    related_limit: RelatedLimit = DEFAULT_RELATED,
    limit: Annotated[int, Field(ge=1, le=MAX_ROWS)] = DEFAULT_ROWS,
    after: str = "",
    *,
    by: Actor,
) -> RowList:
    """`after` is the cursor of the page before."""
    with pool.table(name, by=by) as (connection, table):
        relations = _relations(table, include)
        keyset = _keyset(connection, table, filters, search, sort)
        page, links = _page(keyset, columns, relations, limit, after)
    return _with_related(page, table, relations, links, related_limit, by)


@action("read tables", limited=True)
def get_row(
    name: TableName,
    key: str,
    columns: Names = (),
    include: Relations = (),
    related_limit: RelatedLimit = DEFAULT_RELATED,
    *,
    by: Actor,
) -> RowList:
    with pool.table(name, by=by) as (connection, table):
        relations = _relations(table, include)
        keyset = _keyset(connection, table, selection.key_filters(table, key))
        page, links = _page(keyset, columns, relations, limit=1)
    if not page.lines:
        raise NotFound(f"No row of {name} has that key.", code="no_row")
    return _with_related(page, table, relations, links, related_limit, by)


def _keyset(
    connection: Connection,
    table: Table,
    filters: Sequence[RowFilter],
    search: str = "",
    sort: Sequence[SortKey] = (),
) -> Keyset:
    if table.kind == "view" and table.masked:
        used = {each.column for each in filters} | {key.column for key in sort}
        columns = [
            _probed(connection, table, c) if search or c.name in used else c for c in table.columns
        ]
        table = table.model_copy(update={"columns": columns})
    for each in filters:
        each.require_meaningful(table)
    _columns(table, [key.column for key in sort], "sort")
    return Keyset(
        connection, table, RowSelection(search=search, filters=tuple(filters), sort=tuple(sort))
    )


def _probed(connection: Connection, view: Table, column: Column) -> Column:
    """A view's masked text has the type that it had, and any name. So a value must tell."""
    if column.type != "text" or column.is_masked:
        return column
    query = sql.SQL("SELECT {0} FROM {1} t WHERE {0} IS NOT NULL LIMIT 1")
    found = connection.execute(query.format(selection.field(column.name), view.source))
    return column.model_copy(update={"is_masked": any(PLACEHOLDER.search(t) for (t,) in found)})


def _columns(table: Table, names: Sequence[str], parameter: str) -> list[Column]:
    if len(set(names)) < len(names):
        raise InvalidInput(f"{parameter} names a column twice.", field=parameter)
    return [selection.given_column(table, name, parameter) for name in names]


def _page(
    keyset: Keyset,
    names: Sequence[str],
    relations: dict[str, _Relation],
    limit: int,
    after: str = "",
) -> tuple[RowList, list[dict[str, str | None]]]:
    """The rows, and for each the columns by which it relates to others."""
    table = keyset.table
    columns = _columns(table, names, "columns") or table.columns
    linking = list(dict.fromkeys(name for each in relations.values() for name in each.own))
    if relations and RELATED in (column.name for column in columns):
        raise InvalidInput(f"Leave out the column {RELATED}, to include rows.", field="include")
    outputs = [*map(_text, columns + _columns(table, linking, "include")), *keyset.place]
    found: list[Line] = []
    characters, cursor = 0, None
    with closing(_stream(keyset.connection, keyset.queries(outputs, after), limit + 1)) as lines:
        for line in lines:
            if len(found) < limit and characters <= MAX_CHARACTERS:
                found.append(line)
                characters += len("".join(filter(None, line)))
                continue
            cursor = keyset.cursor(found[-1][len(columns) + len(linking) :])
            if len(found) < limit:
                break
    width = len(columns)
    links = [dict(zip(linking, line[width:], strict=False)) for line in found if linking]
    return RowList(columns, [line[:width] for line in found], cursor, [table]), links


def _text(column: Column) -> sql.Composable:
    return selection.field(column.name) if column.type == "text" else _as_text(column.name)


@lru_cache(maxsize=2_000)
def _as_text(name: str) -> sql.SQL:
    return sql.SQL(selection.as_text(selection.field(name)).as_string())


def _stream(
    connection: Connection, queries: list[sql.Composed], most: int
) -> Generator[Any, None, None]:
    """Values may be huge, so only a few rows are in memory before their size is known."""
    for query in queries:
        if most:
            limited = query + sql.SQL(" LIMIT {}").format(most)
            rows = connection.cursor().stream(limited, size=_ROWS_AT_ONCE)
            with closing(cast(Generator[Any, None, None], rows)):
                for row in rows:
                    most -= 1
                    yield row


def _relations(table: Table, include: Sequence[str]) -> dict[str, _Relation]:
    """Each goes by the other table's name. If several lead there, it needs its full name."""
    known = list(_ends(table))
    chosen = {}
    for name in include:
        found = [each for each in known if each.full_name == name]
        found = found or [each for each in known if name in (each.other.name, str(each.other))]
        if len(found) != 1:
            listed = ", ".join(each.full_name for each in found or known) or "none"
            fault = "several relations" if found else "no relation"
            message = f"{table.name} has {fault} called {name}. It has {listed}."
            raise InvalidInput(message, field="include")
        chosen[name] = found[0]
    return chosen


def _ends(table: Table) -> Iterator[_Relation]:
    for key in table.foreign_keys:
        if key.source == table.name:
            yield _Relation(key.columns, key.target, key.target_columns, is_to_many=False)
        if key.target == table.name:
            yield _Relation(key.target_columns, key.source, key.columns, is_to_many=True)


def _with_related(
    page: RowList,
    table: Table,
    relations: dict[str, _Relation],
    links: list[dict[str, str | None]],
    limit: int,
    by: Actor,
) -> RowList:
    for name, relation in relations.items():
        keys = [tuple(link[column] for column in relation.own) for link in links]
        most = limit if relation.is_to_many else 1
        with pool.table(relation.other, by=by) as (connection, other):
            _require_same_masks(table, other, relation)
            found = _related(connection, table, other, relation, keys, most)
        related: list[Any] = [rows[0] if rows else None for rows in found]
        if relation.is_to_many:
            related = [{"rows": rows[:most], "truncated": len(rows) > most} for rows in found]
        page = replace(page, tables=[*page.tables, other], related=page.related | {name: related})
    return page


def _require_same_masks(table: Table, other: Table, relation: _Relation) -> None:
    """Placeholders match each other. Matching one with a plain value would tell what it hides."""
    for own, theirs in zip(relation.own, relation.others, strict=True):
        if table.column(own).is_masked != other.column(theirs).is_masked:
            raise NotAllowed(
                f"Of {table.name}.{own} and {other.name}.{theirs}, one is masked and one is not, "
                "so their rows cannot be matched for you.",
                code="masked",
                field="include",
            )


def _related(
    connection: Connection,
    table: Table,
    other: Table,
    relation: _Relation,
    keys: Sequence[tuple[str | None, ...]],
    most: int,
) -> list[list[dict[str, Any]]]:
    """For each key, its first `most` rows and one more. One scan serves all, index or none."""
    wanted = list(dict.fromkeys(key for key in keys if None not in key))
    if not wanted:
        return [[] for _ in keys]
    names = [sql.Identifier(f"c{at}") for at in range(len(relation.own))]
    matches = (
        sql.SQL("{} = v.{}::{}").format(
            selection.field(theirs), name, sql.SQL(table.column(own).base_type)
        )
        for name, own, theirs in zip(names, relation.own, relation.others, strict=True)
    )
    keyset = Keyset(connection, other, RowSelection())
    query = sql.SQL(
        'SELECT "bulkhead key", {outputs} FROM ('
        'SELECT t.*, v.n AS "bulkhead key", row_number() OVER (PARTITION BY v.n ORDER BY {order}) '
        'AS "bulkhead place" FROM {source} t JOIN (VALUES {wanted}) v (n, {names}) ON {matches}) t '
        'WHERE "bulkhead place" <= {most} + 1 ORDER BY 1, "bulkhead place"'
    ).format(
        outputs=sql.SQL(", ").join(map(_text, other.columns)),
        order=keyset.order,
        source=other.source,
        wanted=sql.SQL(", ").join(
            sql.SQL("({})").format(sql.SQL(", ").join([at, *key])) for at, key in enumerate(wanted)
        ),
        names=sql.SQL(", ").join(names),
        matches=sql.SQL(" AND ").join(matches),
        most=most,
    )
    owners: list[int] = []
    lines: list[Line] = []
    repeats, characters = Counter(keys), 0
    with closing(_stream(connection, [query], MAX_RELATED_IN_ALL + 1)) as rows:
        for at, *line in rows:
            owners.append(at)
            lines.append(line)
            characters += len("".join(filter(None, line))) * repeats[wanted[at]]
            if len(lines) > MAX_RELATED_IN_ALL or characters > MAX_CHARACTERS:
                too_much = f"There is too much in {other.name} for one answer."
                way_out = f"Lower {hints.option('limit')} or {hints.option('related_limit')}."
                raise Refusal(f"{too_much} {way_out}", code="too_large", field="include")
    by_key = defaultdict(list)
    for at, row in zip(owners, RowList(other.columns, lines).documents(), strict=True):
        by_key[wanted[at]].append(row)
    return [by_key[key] for key in keys]
