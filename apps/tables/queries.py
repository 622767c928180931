"""Describing and altering app tables, and running SQL that a person or the agent typed."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from typing import IO, Any, TypeVar

import psycopg
from django.conf import settings
from psycopg import errors, sql

from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import InvalidInput, Refusal
from apps.core.postgres import Connection
from apps.core.surfaces import Account
from apps.tables import catalog, connections, exporting, screening
from apps.tables.catalog import Table
from apps.tables.connections import OpenChange, ScriptRunner, require_sendable
from apps.tables.masks import reading as masked_reading
from apps.tables.masks.runner import MaskedRunner
from apps.tables.masks.views import PLACEHOLDER, MaskViews, describe, parse_error
from apps.tables.names import TableName, respell
from apps.tables.sql_text import QueryReferences
from apps.tables.writing import RawJson

DEFAULT_ROWS = 1_000
MAX_ROWS = 100_000
MAX_SECONDS = 3_600
#: Rows stop coming once their text has passed this many characters.
MAX_CHARACTERS = 50_000_000
MAX_SQL_LENGTH = 5_000_000
EXPORT_SECONDS, MAX_EXPORT_BYTES = 300, 2 * 10**9

Fetched = TypeVar("Fetched")

_COPIED = """
    SELECT name FROM bulkhead.step WHERE change_id = %s AND action IN ('copied', 'trashed')
    GROUP BY name ORDER BY min(id)
"""


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[Sequence[Any]]
    truncated: bool
    #: The columns that the reader got as placeholders, and anything else that they should know.
    masked: list[str] = field(default_factory=list, kw_only=True)
    note: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class WriteResult(QueryResult):
    change: int
    #: What PostgreSQL said to each statement, such as "UPDATE 3".
    statuses: list[str]


@dataclass(frozen=True)
class AlteredTable:
    table: str
    change: int
    #: The tables that lost data, of which a copy is in the trash.
    copied: list[str]


@action("read tables", limited=True)
def list_tables(*, by: Actor) -> list[Table]:
    """It does not wait for screening, so the label of a column that was just written may rise."""
    with connections.reading() as connection:
        return catalog.tables(connection, by=by)


@action("read tables", limited=True)
def describe_table(name: TableName, *, by: Actor) -> Table:
    """As it is declared. `masks.reading` has it as a reader sees its rows."""
    by.require_app(name.app)
    screening.screen([str(name)])
    with connections.reading() as connection:
        return catalog.table(connection, name, by=by)


@action("read tables", limited=True)
def read_sql(
    query: str,
    limit: int = DEFAULT_ROWS,
    seconds: float = connections.READ_SECONDS,
    schemas: Sequence[str] = (),
    *,
    by: Actor,
) -> QueryResult:
    """Run one statement that only reads, with the masks that `by` needs."""
    check(query, limit, seconds)
    result, masked = fetch_with(
        partial(_fetch, limit=limit, schemas=schemas), query, seconds, schemas, by=by
    )
    return replace(result, masked=masked, note=describe(masked))


@action("read tables", limited=True)
def export_sql(query: str, format: str = "csv", *, by: Actor) -> IO[bytes]:
    """The whole result, as a temporary file. A download that broke off would look complete."""

    def spool(connection: Connection, text: str) -> IO[bytes]:
        with ExitStack() as on_failure:
            file = on_failure.enter_context(tempfile.TemporaryFile())
            chunks = exporting.write_query(
                format, _names_of(connection, text), connection, sql.SQL(text)
            )
            for chunk in on_failure.enter_context(closing(chunks)):
                if file.write(chunk) and file.tell() > MAX_EXPORT_BYTES:
                    raise Refusal(
                        f"The result is over {MAX_EXPORT_BYTES // 10**9} GB. Ask for less."
                    )
            on_failure.pop_all()
        file.seek(0)
        return file

    check(query, 1, EXPORT_SECONDS)
    return fetch_with(spool, query, EXPORT_SECONDS, by=by)[0]


def fetch_with(
    fetch: Callable[[Connection, str], Fetched],
    query: str,
    seconds: float,
    schemas: Sequence[str] = (),
    *,
    by: Actor,
) -> tuple[Fetched, list[str]]:
    """What `fetch` makes of the query under the masks of `by`, and the columns that were masked."""
    try:
        if masked_reading.is_needed(by):
            return _read_masked(fetch, query, by, seconds, schemas)
        with connections.reading(seconds=seconds) as connection:
            return fetch(connection, query), []
    except connections.QueryFailed as failure:
        if isinstance(failure.error, errors.ReadOnlySqlTransaction):
            way_out = f"To change data, ask for it with {hints.option('write')}."
            raise Refusal(f"{failure} {way_out}", code=failure.code, **failure.facts) from failure
        raise


@action("change tables", role=StaffRole.MEMBER, limited=True)
def write_sql(
    script: str, limit: int = DEFAULT_ROWS, seconds: float = MAX_SECONDS, *, by: Actor
) -> WriteResult:
    """Run any number of statements as one change, and return the rows of the last."""
    check(script, limit, seconds)
    with scripting(by, script.strip(), seconds=seconds) as runner:
        done = runner.run(script)
        rows, truncated = take(done.rows, limit)
        facts: dict[str, Any] = {"masked": done.masked, "note": done.note or describe(done.masked)}
        return WriteResult(done.columns, rows, truncated, runner.change.id, done.statuses, **facts)


@action("change tables", role=StaffRole.MEMBER, limited=True)
def alter_table(name: TableName, alteration: str, *, by: Actor) -> AlteredTable:
    """Run `ALTER TABLE name alteration`. The guard keeps a copy first, if that loses data."""
    with scripting(by, f"Alter {name}: {alteration}") as runner:
        catalog.table(runner.connection, name, by=by)
        runner.run(f"ALTER TABLE {name.sql.as_string()} {alteration}")
        return AlteredTable(str(name), runner.change.id, copied_in(runner.change))


@action("change tables", role=StaffRole.MEMBER, limited=True)
def rename_table(name: TableName, new_name: TableName, *, by: Actor) -> AlteredTable:
    by.require_app(name.app)
    if new_name.app != name.app:
        raise InvalidInput(f"The table stays in its app. Begin with {name.app}.", field="new_name")
    with connections.reading() as connection:
        if catalog.find(connection, new_name):
            raise Refusal(f"There is a {new_name} already.", code="taken", field="new_name")
    altered = alter_table(name, f"RENAME TO {sql.Identifier(new_name.name).as_string()}", by=by)
    return replace(altered, table=str(new_name))


def copied_in(change: OpenChange) -> list[str]:
    """The tables of which the change has put a copy in the trash so far."""
    return [respell(name) for (name,) in change.connection.execute(_COPIED, [change.id])]


@contextmanager
def scripting(by: Actor, summary: str, *, seconds: float | None = None) -> Iterator[ScriptRunner]:
    """A change for SQL that `by` wrote, which sees what `by` sees."""
    # In the Console, the only login that sees all is staff's, and no agent's SQL may have that.
    is_guest = by.is_agent and not by.has_shell and settings.SURFACE is Account.CONSOLE
    is_masked = is_guest or masked_reading.is_needed(by)
    if is_masked:
        screening.screen()
    with connections.changing(by, summary, seconds=seconds, masked=is_masked) as change:
        yield MaskedRunner(change, by) if is_masked else ScriptRunner(change)


def _read_masked(
    fetch: Callable[[Connection, str], Fetched],
    query: str,
    by: Actor,
    seconds: float,
    schemas: Sequence[str],
) -> tuple[Fetched, list[str]]:
    """A query that needs no mask gets none, since a view lacks its table's keys and statistics."""

    def attempt(text: str) -> Fetched:
        with connection.transaction(force_rollback=True):
            connection.execute("SET TRANSACTION READ ONLY")
            return fetch(connection, text)

    with masked_reading.session(QueryReferences(query).names, by=by, seconds=seconds) as connection:
        if not PLACEHOLDER.search(query):
            with suppress(errors.InsufficientPrivilege):
                return attempt(query), []
        views = MaskViews(connection, by, "reading")
        with views.explaining():
            views.refuse_mismatch(query, schemas)
            rewritten = views.rewrite(query, schemas)
            views.refuse_misuse(query)
            result = attempt(rewritten)
        return result, views.masked()


def _fetch(connection: Connection, query: str, limit: int, schemas: Sequence[str]) -> QueryResult:
    if schemas:
        connection.execute("SELECT set_config('search_path', %s, true)", [",".join(schemas)])
    cursor = connection.cursor()
    with closing(cursor.stream(query)) as stream:  # type: ignore[type-var]
        rows, truncated = take(stream, limit)
    return QueryResult(_names(cursor) or _names_of_last(connection), rows, truncated)


def with_json_parsed(value: Any) -> Any:
    """Rows for a reader of JSON, in which a json column is a value and not a string."""
    if isinstance(value, RawJson):
        return json.loads(value, parse_float=Decimal)
    return [with_json_parsed(item) for item in value] if isinstance(value, list | tuple) else value


def cut_text(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… [cut from {len(text):,} characters]"


def check(query: str, limit: int, seconds: float) -> None:
    if not query.strip():
        raise Refusal("There is no SQL to run.")
    if len(query) > MAX_SQL_LENGTH:
        raise Refusal(
            f"SQL must be text of at most {MAX_SQL_LENGTH:,} characters. Import big data."
        )
    require_sendable(query)
    if not 1 <= limit <= MAX_ROWS:
        raise InvalidInput(
            f"The row limit must be from 1 to {MAX_ROWS:,}. Export a view for more.", field="limit"
        )
    if not 0 < seconds <= MAX_SECONDS:
        raise InvalidInput(
            f"The time limit must be above 0 and at most {MAX_SECONDS} seconds.", field="seconds"
        )


def take(rows: Iterable[Sequence[Any]], limit: int) -> tuple[list[Sequence[Any]], bool]:
    taken: list[Sequence[Any]] = []
    characters = 0
    for row in rows:
        if len(taken) == limit or characters > MAX_CHARACTERS:
            return taken, True
        taken.append(row)
        characters += sum(len(value) for value in row if isinstance(value, str | bytes))
    return taken, False


def _names(cursor: psycopg.Cursor[Any]) -> list[str]:
    return [column.name for column in cursor.description or ()]


def _names_of(connection: Connection, query: str) -> list[str]:
    if error := parse_error(connection, query):
        raise error
    connection.pgconn.prepare(b"", query.encode())
    return _names_of_last(connection)


def _names_of_last(connection: Connection) -> list[str]:
    """A stream with no rows leaves no description, but the server still has the statement."""
    described = connection.pgconn.describe_prepared(b"")
    return [(described.fname(index) or b"").decode() for index in range(described.nfields)]
