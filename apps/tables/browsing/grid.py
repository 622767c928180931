"""Reading rows for the screen: a page of them, or one in full."""

from dataclasses import dataclass

from psycopg import sql

from apps.core.errors import NotFound
from apps.core.postgres import Connection
from apps.tables.browsing import addresses, values
from apps.tables.browsing.selection import Selection
from apps.tables.catalog import Table

PAGE_ROWS = 50
#: Counting stops here, so that a page of a large table costs no more than one of a small table.
MAX_COUNTED = 10_000
#: The most characters of a value that a page of rows, and a row's own page, fetch.
IN_A_PAGE, IN_FULL = 300, 100_000


@dataclass(frozen=True)
class Row:
    address: str | None
    #: By column. A value longer than `most` has been cut.
    texts: dict[str, str | None]
    most: int

    def is_cut(self, column: str) -> bool:
        return len(self.texts[column] or "") > self.most


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    number: int
    has_next: bool
    #: Such as "830", "about 1,000,000" or "more than 10,000".
    total: str

    @property
    def first(self) -> int:
        return (self.number - 1) * PAGE_ROWS + 1

    @property
    def last(self) -> int:
        return self.first + len(self.rows) - 1


def page(connection: Connection, selection: Selection, number: int = 1) -> Page:
    if not (selection.sort or selection.table.key):
        # With no ORDER BY, either of these would shuffle the rows between one page and the next.
        connection.execute("SET LOCAL synchronize_seqscans = off")
        connection.execute("SET LOCAL max_parallel_workers_per_gather = 0")
    skipped = (number - 1) * PAGE_ROWS
    rest = sql.SQL("{} {} OFFSET {} LIMIT {}").format(
        selection.where, selection.order, skipped, PAGE_ROWS + 1
    )
    rows = _fetch(connection, selection.table, rest, IN_A_PAGE)
    has_next = len(rows) > PAGE_ROWS
    is_last = not has_next and (rows or not skipped)
    total = f"{skipped + len(rows):,}" if is_last else _total(connection, selection)
    return Page(rows[:PAGE_ROWS], number, has_next, total)


def row(connection: Connection, table: Table, address: str, *, lock: bool = False) -> Row:
    rest = addresses.condition(table, [address]) + sql.SQL(" FOR UPDATE" * lock)
    for found in _fetch(connection, table, rest, IN_FULL):
        return found
    raise NotFound(f"That row of {table.name} has been changed or deleted.")


def count(connection: Connection, table: Table, where: sql.Composable, most: int | None) -> int:
    query = sql.SQL("SELECT count(*) FROM (SELECT FROM {} t WHERE {} LIMIT {}) AS counted")
    return int(next(connection.execute(query.format(table.source, where, most)))[0])


def _total(connection: Connection, selection: Selection) -> str:
    table = selection.table
    counted = count(connection, table, selection.where, MAX_COUNTED + 1)
    if counted <= MAX_COUNTED:
        return f"{counted:,}"
    if not selection.is_narrowed and (table.estimated_rows or 0) > MAX_COUNTED:
        return f"about {table.estimated_rows:,}"
    return f"more than {MAX_COUNTED:,}"


def _fetch(connection: Connection, table: Table, rest: sql.Composable, most: int) -> list[Row]:
    names = [column.name for column in table.columns]
    # One array, since a table can have nearly as many columns as a query can return.
    query = sql.SQL("SELECT {}, ARRAY[{}]::text[] FROM {} t WHERE {}").format(
        addresses.of_row(table),
        sql.SQL(", ").join(values.as_text(name, most=most + 1) for name in names),
        table.source,
        rest,
    )
    return [
        Row(address, dict(zip(names, texts, strict=True)), most)
        for address, texts in connection.execute(query)
    ]
