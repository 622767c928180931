"""Reading rows for people: with the names of linked rows, with addresses, and with totals."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated

from psycopg import sql
from pydantic import Field

from apps.core.actions import action
from apps.core.actors import Actor
from apps.core.errors import InvalidInput, NotFound, Refusal
from apps.core.postgres import Connection
from apps.tables import kinds, links, versions
from apps.tables.catalog import Table
from apps.tables.masks import pool
from apps.tables.names import TableName
from apps.tables.rows import matches, places, search
from apps.tables.rows.keyset import Keyset
from apps.tables.rows.selection import RowSelection, SortKey, as_text, own_address
from apps.tables.rows.selection import field as own

PAGE_ROWS, MAX_ROWS = 100, 5_000
#: The most characters of a value that a page of rows, and a single row, fetch.
IN_A_PAGE, IN_FULL = 1_000, 100_000
#: A page of a wide table has fewer rows.
MAX_CELLS = 200_000
MAX_GROUPS, MAX_CHOICES = 1_000, 20

#: By column, a value as PostgreSQL spells it. None is NULL.
Texts = dict[str, str | None]


@dataclass(frozen=True)
class TableRow:
    #: As its reader sees it.
    table: Table
    address: str | None
    #: A value longer than `most` has been cut.
    texts: Texts
    #: By column, the name of the row that it links to.
    names: Texts
    most: int

    def is_cut(self, column: str) -> bool:
        return len(self.texts[column] or "") > self.most

    @property
    def title(self) -> str:
        names = links.name_columns(self.table)
        names = [name for name in names if not self.table.column(name).is_masked]
        named = " ".join(filter(None, map(self.texts.get, names)))
        return (named or " / ".join(self.texts[name] or "" for name in self.table.key))[:80]


@dataclass(frozen=True)
class RowPage:
    table: Table
    rows: list[TableRow]
    #: The cursor for the next page, if there is one.
    after: str | None
    #: The table's, from just before the rows were read.
    version: str


@dataclass(frozen=True)
class Total:
    count: int
    #: Of each column of quantities.
    sums: Texts
    #: Of a group: its value, and the name of the row that this links to.
    value: str | None = None
    name: str | None = None


@dataclass(frozen=True)
class Totals:
    overall: Total
    groups: list[Total] = field(default_factory=list)


@dataclass(frozen=True)
class LinkChoice:
    key: str
    name: str | None


@action("read tables", limited=True)
def read_rows(
    name: TableName,
    selection: RowSelection,
    limit: Annotated[int, Field(ge=1, le=MAX_ROWS)] = PAGE_ROWS,
    after: str = "",
    *,
    by: Actor,
) -> RowPage:
    """`after` is the cursor of the page before."""
    with _reading(name, selection, by) as (connection, table, selection, version):
        limit = min(limit, max(MAX_CELLS // max(len(table.columns), 1), 1))
        read = _page_of_view if table.kind == "view" else _page
        rows, cursor = read(connection, table, selection, limit, after)
    return RowPage(table, rows, cursor, version)


@action("read tables", limited=True)
def read_row(name: TableName, address: str, *, by: Actor) -> TableRow:
    with pool.table(name, by=by, with_links=True) as (connection, table):
        where = RowSelection(addresses=(address,)).where(table)
        query = sql.SQL("SELECT {} FROM {} t WHERE {}")
        for (line,) in connection.execute(query.format(_line(table, IN_FULL), table.source, where)):
            return _row(table, line, IN_FULL)
    raise NotFound(f"That row of {name} has been changed or deleted.")


@action("read tables", limited=True)
def total_rows(name: TableName, selection: RowSelection, group: str = "", *, by: Actor) -> Totals:
    """Of all the rows that match, and of those with each value of `group`, in the grid's order."""
    with _reading(name, selection, by) as (connection, table, selection, _):
        summed = [column.name for column in table.columns if kinds.is_quantity(table, column)]
        sums = (as_text(sql.SQL("sum({})").format(own(each))) for each in summed)
        figures = sql.SQL("count(*), ARRAY[{}]::text[]").format(sql.SQL(", ").join(sums))

        def total(count: int, sums: list[str | None], *identity: str | None) -> Total:
            return Total(count, dict(zip(summed, sums, strict=True)), *identity)

        query = sql.SQL("SELECT {} FROM {} t WHERE {}")
        found = connection.execute(query.format(figures, table.source, selection.where(table)))
        overall = total(*next(found))
        groups = _groups(connection, table, selection, group, figures) if group else []
    return Totals(overall, [total(*each) for each in groups])


@action("read tables", limited=True)
def list_link_choices(
    name: TableName, column: str, text: str = "", *, by: Actor
) -> list[LinkChoice]:
    """The first rows that the column could link to, of those whose name or key has the words."""
    with pool.table(name, by=by, with_links=True) as (_, table):
        if not (key := table.reference(table.column(column).name)):
            raise InvalidInput(f"{column} is no link to another table.", field="column")
    with pool.table(key.target, by=by) as (connection, target):
        if target.column(key.target_columns[0]).is_masked:
            return []
        value, link = own(key.target_columns[0]), table.links.get(column)
        label = links.name_of(link.names, "t") if link else sql.SQL("NULL::text")
        both = sql.SQL("concat({}, ' ', {})").format(label, value)
        tests = [search.contains(both, word) for word in search.words_of(text)]
        query = sql.SQL(
            "SELECT concat({value}), left({label}, 200) FROM {source} t "
            "WHERE {value} IS NOT NULL AND {tests} "
            "ORDER BY {folded} = {text} DESC, {folded}, {value} LIMIT {most}"
        ).format(
            value=value,
            label=label,
            source=target.source,
            tests=sql.SQL(" AND ").join([*tests, sql.SQL("true")]),
            folded=search.folded(sql.SQL("coalesce({}, concat({}))").format(label, value)),
            text=search.folded(sql.Literal(text.strip())),
            most=MAX_CHOICES,
        )
        return [LinkChoice(*each) for each in connection.execute(query)]


@action("read tables", limited=True)
def name_links(name: TableName, column: str, keys: set[str], *, by: Actor) -> list[LinkChoice]:
    """The names that the rows with these keys have now, where `by` may see them."""
    with pool.table(name, by=by, with_links=True) as (connection, table):
        if not (keys and (link := table.links.get(column))):
            return []
        query = sql.SQL(
            "SELECT concat({key}), left({name}, 200) FROM {source} t WHERE {key} IN ({keys})"
        ).format(
            key=own(link.key),
            name=links.name_of(link.names, "t"),
            source=link.target.source,
            keys=sql.SQL(", ").join(keys),
        )
        return [LinkChoice(*each) for each in connection.execute(query)]


@contextmanager
def _reading(
    name: TableName, selection: RowSelection, by: Actor
) -> Iterator[tuple[Connection, Table, RowSelection, str]]:
    version = versions.table_version(name, by=by)
    with pool.table(name, by=by, with_links=True) as (connection, table):
        narrowed = matches.narrowed(connection, table, selection, version, by=by)
        yield connection, table, narrowed, version


def _page(
    connection: Connection, table: Table, selection: RowSelection, limit: int, after: str
) -> tuple[list[TableRow], str | None]:
    keyset = Keyset(connection, table, selection, places.origins(table))
    lines: list[list[str | None]] = []
    most = limit + 1 if selection.sort else None
    for query in keyset.queries([_line(table, IN_A_PAGE, keyset.place)], after, most):
        if wanted := limit + 1 - len(lines):
            found = connection.execute(query + sql.SQL(" LIMIT {}").format(wanted))
            lines += [line for (line,) in found]
    cursor = keyset.cursor(lines[limit - 1][-len(keyset.place) :]) if lines[limit:] else None
    return [_row(table, line, IN_A_PAGE) for line in lines[:limit]], cursor


def _page_of_view(
    connection: Connection, view: Table, selection: RowSelection, limit: int, after: str
) -> tuple[list[TableRow], str | None]:
    """By counting rows, since a keyset would replace the order that the view has itself."""
    if not (after.isascii() and after.isdecimal() and len(after) < 12) and after:
        raise InvalidInput("That is no cursor. Begin again at the first page.", field="after")
    skipped = int(after or 0)
    connection.execute("SET LOCAL max_parallel_workers_per_gather = 0")
    query = sql.SQL("SELECT {} FROM {} t WHERE {} {} OFFSET {} LIMIT {}").format(
        _line(view, IN_A_PAGE),
        view.source,
        selection.where(view),
        selection.order(view),
        skipped,
        limit + 1,
    )
    rows = [_row(view, line, IN_A_PAGE) for (line,) in connection.execute(query)]
    return rows[:limit], str(skipped + limit) if rows[limit:] else None


def _line(table: Table, most: int, more: Sequence[sql.Composable] = ()) -> sql.Composed:
    """One array. It is costly enough for PostgreSQL to make it only after sorting and limiting."""
    cells = [_cell(column.name, most) for column in table.columns]
    names = [sql.SQL("left({}, 200)").format(links.looked_up(table, each)) for each in table.links]
    return sql.SQL("ARRAY[{}]::text[]").format(
        sql.SQL(", ").join([own_address(table), *cells, *names, *more])
    )


@lru_cache(maxsize=2_000)
def _cell(column: str, most: int) -> sql.SQL:
    """Composing these anew would take a tenth of a page's time."""
    return sql.SQL(as_text(own(column), most=most + 1).as_string())


def _row(table: Table, line: list[str | None], most: int) -> TableRow:
    address, *rest = line
    texts = {column.name: text for column, text in zip(table.columns, rest, strict=False)}
    names = dict(zip(table.links, rest[len(texts) :], strict=False))
    return TableRow(table, address, texts, names, most)


def _groups(
    connection: Connection, table: Table, selection: RowSelection, group: str, figures: sql.Composed
) -> list[tuple[int, list[str | None], str | None, str | None]]:
    key = next(
        (k for k in selection.sort if k.column == group), SortKey(column=group, as_shown=True)
    )
    terms = key.terms(table)
    query = sql.SQL(
        "SELECT {figures}, {value}, {name} FROM {source} t {joins} WHERE {where} "
        "GROUP BY {grouped} ORDER BY {order} LIMIT {most}"
    ).format(
        figures=figures,
        value=as_text(own(group), most=IN_A_PAGE + 1),
        name=sql.SQL("left(min({}), 200)").format(key.name(table))
        if group in table.links
        else None,
        source=table.source,
        joins=key.join(table),
        where=selection.where(table),
        grouped=sql.SQL(", ").join([sql.SQL("3"), *terms]),
        order=sql.SQL(", ").join(t + sql.SQL(" DESC NULLS LAST" * key.descending) for t in terms),
        most=MAX_GROUPS + 1,
    )
    groups = connection.execute(query).fetchall()
    if len(groups) > MAX_GROUPS:
        raise Refusal(f"{group} has over {MAX_GROUPS:,} values. Group by another, or filter first.")
    return groups
