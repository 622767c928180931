"""Putting values back from a copy in the trash: all of a table's rows, or some of its columns."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from psycopg import errors

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables.history import text_array
from apps.tables.objects import ObjectState
from apps.tables.schema_restore.ddl import column_type, name_of

# A row is matched with its copy by its key or, without one, by all that is left of it. Rows that
# are then alike are interchangeable.
_MATCH = """
    CREATE TEMP TABLE kept AS
    SELECT live.at_table, live.at_tuple, coalesce(copy.cells, live.cells) AS cells,
           copy.n IS NOT NULL AS is_kept
    FROM (SELECT *, row_number() OVER (PARTITION BY ident) AS n
          FROM (SELECT tableoid AS at_table, ctid AS at_tuple, {live_ident} AS ident,
                       {live_cells} AS cells FROM {table} t) rows) live
    FULL JOIN (SELECT *, row_number() OVER (PARTITION BY ident) AS n
               FROM (SELECT {copy_ident} AS ident, {copy_cells} AS cells FROM {copy} t) rows) copy
    USING (ident, n);
    CREATE INDEX ON pg_temp.kept (at_tuple);
    ANALYZE pg_temp.kept
"""
_LOOKUP = """
    CREATE FUNCTION pg_temp.kept(oid, tid, integer) RETURNS text LANGUAGE sql STABLE
        AS 'SELECT cells[$3] FROM pg_temp.kept WHERE at_tuple = $2 AND at_table = $1'
"""
_COUNTS = """
    SELECT count(*) FILTER (WHERE is_kept AND at_tuple IS NOT NULL),
           count(*) FILTER (WHERE at_tuple IS NULL AND array_remove(cells, NULL) <> '{}')
    FROM pg_temp.kept
"""
_NEW_ROWS = "(tableoid, ctid) IN (SELECT at_table, at_tuple FROM pg_temp.kept WHERE NOT is_kept)"


@dataclass(frozen=True)
class Refill:
    """A column that gets its values from the copy."""

    now: ObjectState
    wanted: ObjectState
    name_in_copy: str
    #: The SQL for its value in a row that was added since. None keeps the value that it has.
    otherwise: str | None


def cell(column: str, of: str = "t.") -> str:
    """The SQL for a value's text. Unlike a cast, concat() spells it as its type does."""
    value = of + name_of(column)
    return f"CASE num_nulls({value}) WHEN 0 THEN concat({value}) END"


def fill_table(
    connection: Connection, table: ObjectState, columns: list[ObjectState], trash_id: int
) -> int:
    stored = [column for column in columns if not column.generated]
    names = f"({', '.join(name_of(each.name) for each in stored)})" if stored else ""
    values = ", ".join(f"t.{name_of(each.name)}::{each.type}" for each in stored)
    with _lent(connection, trash_id) as copy:
        statement = f"INSERT INTO {table.spelled} {names} SELECT {values} FROM {copy} t"
        return connection.execute(statement).rowcount


def convert(
    connection: Connection, table: ObjectState, columns: list[tuple[ObjectState, ObjectState]]
) -> None:
    """Give columns their old types, where the change of type had lost nothing."""
    for now, wanted in columns:
        _require_fitting(connection, table, now, wanted, "true")
    _retype(connection, table, [(each, cell(each.name, of="")) for _, each in columns])


def refill(
    connection: Connection,
    table: ObjectState,
    columns: list[Refill],
    by: dict[str, str],
    trash_id: int,
) -> tuple[int, int]:
    """`by` maps the columns that tell a row to their names in the copy.

    Returns how many rows got their values, and how many had values and are no longer there.
    """
    live = [
        cell(each.now.name) if each.otherwise is None else f"({each.otherwise})::text"
        for each in columns
    ]
    with _lent(connection, trash_id) as copy:
        matching = _MATCH.format(
            table=table.spelled,
            copy=copy,
            live_ident=text_array(list(map(cell, by))),
            copy_ident=text_array(list(map(cell, by.values()))),
            live_cells=text_array(live),
            copy_cells=text_array([cell(each.name_in_copy) for each in columns]),
        )
        connection.execute(matching)
    found, gone = next(connection.execute(_COUNTS))
    for each in columns:
        if each.otherwise is None:
            _require_fitting(connection, table, each.now, each.wanted, _NEW_ROWS)
    connection.execute(_LOOKUP)
    lookups = (f"pg_temp.kept(tableoid, ctid, {n + 1})" for n in range(len(columns)))
    _retype(connection, table, list(zip((each.wanted for each in columns), lookups, strict=True)))
    connection.execute("DROP FUNCTION pg_temp.kept; DROP TABLE pg_temp.kept")
    return found, gone


def _retype(
    connection: Connection, table: ObjectState, texts: list[tuple[ObjectState, str]]
) -> None:
    actions = (
        f"ALTER COLUMN {name_of(each.name)} TYPE {column_type(each)} USING ({text})::{each.type}"
        for each, text in texts
    )
    if texts:
        connection.execute(f"ALTER TABLE {table.spelled} {', '.join(actions)}")


def _require_fitting(
    connection: Connection, table: ObjectState, now: ObjectState, wanted: ObjectState, rows: str
) -> None:
    """Refuse if the old type would alter a value, since a cast cuts text and rounds silently."""
    query = (
        f"SELECT FROM (SELECT {cell(now.name)} AS cell FROM {table.spelled} t WHERE {rows} "
        f"OFFSET 0) texts WHERE concat(cell::{wanted.type}::{now.type}) <> cell LIMIT 1"
    )
    with suppress(errors.CannotCoerce), connection.transaction():
        if connection.execute(query).rowcount:
            raise Refusal(f"{now.spelled} has values now that the type {wanted.type} would alter.")


@contextmanager
def _lent(connection: Connection, trash_id: int) -> Iterator[str]:
    (view,) = next(connection.execute("SELECT bulkhead.lend_copy(%s)", [trash_id]))
    yield f"pg_temp.{name_of(view)}"
    connection.execute("SELECT bulkhead.unmask()")  # It drops every view that was lent.
