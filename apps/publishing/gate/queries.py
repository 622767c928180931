"""Running a report's query, as the narrowest role that can."""

import re
import time
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import psycopg
from psycopg import errors
from psycopg.types.string import TextLoader

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.core.surfaces import Role
from apps.publishing.gate import denials, tracing
from apps.publishing.gate.survey import Survey
from apps.publishing.reports.result import Column, Result
from apps.tables import connections, screening
from apps.tables.names import TableName
from apps.tables.sql_text import QueryReferences

SECONDS = 30
PROBE_SECONDS = 3
MAX_ROWS = 5_000
MAX_COLUMNS = 50
MAX_CHARACTERS = 2_000_000

_TYPES = psycopg.postgres.types
_NUMBERS = {_TYPES[name].oid for name in ("int2", "int4", "int8", "numeric", "float4", "float8")}
_PARSERS: dict[int, Callable[[str], Any]] = {
    _TYPES["bool"].oid: "t".__eq__,
    **dict.fromkeys(_NUMBERS, Decimal),
}
_PASTED = re.compile("[\xa0\u200b\u2018\u2019\u201c\u201d]")
# A transaction keeps its lock on all that it has read, by whatever route.
_TOUCHED = """
    SELECT c.oid, nspname = 'pg_catalog' AND relname IN ('pg_stats', 'pg_stats_ext',
                                                         'pg_stats_ext_exprs')
    FROM pg_catalog.pg_locks JOIN pg_catalog.pg_class c ON c.oid = relation
    JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE pid = pg_catalog.pg_backend_pid()
"""


@dataclass(frozen=True)
class Answer:
    result: Result
    #: The result was computed by a role that can read public columns alone.
    is_public: bool
    #: These three are as in a `Report`.
    read: dict[str, dict[str, str]]
    columns: list[int]
    definition: str


def run(query: str, survey: Survey, *, seconds: float = SECONDS) -> Answer:
    reach, deadline = survey.reach(query), time.monotonic() + seconds
    try:
        try:
            return _ask(Role.PUBLIC, query, reach, survey, deadline)
        except connections.QueryFailed as failure:
            if not isinstance(failure.error, errors.InsufficientPrivilege):
                raise
        return _ask(Role.REPORTER, query, reach, survey, deadline)
    except connections.QueryFailed as failure:
        raise _explain(failure, reach) from None
    except TimeoutError:
        raise Refusal(
            f"The query was stopped at its limit of {seconds:.0f} s. Make it cheaper, or have it "
            "read a table of totals."
        ) from None


def is_denied(query: str, table: TableName) -> bool:
    """Whether the grants on this table now stop a query. Its rows go nowhere."""
    try:
        with (
            connections.reading(Role.REPORTER, seconds=PROBE_SECONDS) as connection,
            connection.cursor("report") as cursor,
        ):
            cursor.execute(query).fetchone()
    except connections.QueryFailed as failure:
        return denials.denied_table(failure.error.diag.message_primary or "") == table.name
    except Refusal:
        return False
    return False


def _ask(role: Role, query: str, reach: QueryReferences, survey: Survey, deadline: float) -> Answer:
    process, seconds = None, max(0, deadline - time.monotonic())
    try:
        with connections.connected(role, role, seconds=seconds) as connection:
            with screening.transaction(connection, reach.names):
                process = connection.info.backend_pid
                # Once a query has run, nothing can make the transaction writable again.
                connection.execute("SET TRANSACTION READ ONLY")
                with tracing.tracing(connection) as trace:
                    result = _fetch(connection, query)
                touched = dict(connection.execute(_TOUCHED).fetchall())
                found = tracing.sources(touched, trace, reach)
            # Afterwards, since the query ran today's functions and its snapshot shows older ones.
            definition = tracing.definition(connection, touched, found, reach)
    except Refusal:
        if process is None or time.monotonic() < deadline:
            raise
        _terminate(role, process)
        raise TimeoutError from None
    if any(touched.values()):
        raise denials.statistics(reach, survey)
    return Answer(result, role is Role.PUBLIC, found.read, found.columns, definition)


def _terminate(role: Role, process: int) -> None:
    """A query can catch a cancellation and ignore a closed socket, but must heed this."""
    with connections.reading(role) as connection:
        connection.execute("SELECT pg_terminate_backend(%s, 5000)", [process])


def _fetch(connection: Connection, query: str) -> Result:
    """A cursor takes one SELECT and nothing else, and computes no more rows than are fetched."""
    connection.execute("SET LOCAL cursor_tuple_fraction = 1")
    with connection.cursor("report", scrollable=False) as cursor:
        cursor.execute(query)
        columns, types = _columns(cursor), [c.type_code for c in cursor.description or ()]
        for oid in types:
            cursor.adapters.register_loader(oid, TextLoader)
        parsers = [_PARSERS.get(oid, str) for oid in types]
        rows = [
            tuple(text and parse(text) for parse, text in zip(parsers, row, strict=True))
            for row in _within_limits(cursor)
        ]
    return Result(columns, rows)


def _columns(cursor: psycopg.ServerCursor[Any]) -> list[Column]:
    described, raw = cursor.description or [], cursor.pgresult
    if raw is None or not 0 < len(described) <= MAX_COLUMNS:
        raise Refusal(f"A report has 1 to {MAX_COLUMNS} columns, and this has {len(described)}.")
    query = "SELECT attname FROM pg_catalog.pg_attribute WHERE (attrelid, attnum) = (%s::oid, %s)"
    columns = []
    for at, column in enumerate(described):
        origin = None
        if column.type_code in _NUMBERS and raw.ftable(at):
            origin = cursor.connection.execute(
                query, [raw.ftable(at), raw.ftablecol(at)]
            ).fetchone()
        columns.append(Column(column.name, column.type_code in _NUMBERS, *(origin or ())))
    return columns


def _within_limits(cursor: psycopg.ServerCursor[Any]) -> Iterator[tuple[Any, ...]]:
    count = characters = 0
    # Few at a time, in case each row holds a whole file.
    while rows := cursor.fetchmany(25):
        count += len(rows)
        characters += sum(len(text) for row in rows for text in row if text)
        if count > MAX_ROWS or characters > MAX_CHARACTERS:
            raise Refusal(
                f"A report has at most {MAX_ROWS:,} rows and {MAX_CHARACTERS:,} characters. "
                "Group the rows, or add a LIMIT."
            )
        yield from rows


def _explain(failure: connections.QueryFailed, reach: QueryReferences) -> Refusal:
    match failure.error:
        case errors.InsufficientPrivilege():
            # Screening may have closed the column since the page's survey was taken.
            return denials.explain(failure.error.diag.message_primary or "", reach, Survey.take())
        case errors.SyntaxError() | errors.UndefinedColumn() if pasted := _PASTED.search(
            reach.text
        ):
            name = unicodedata.name(pasted[0]).lower()
            return Refusal(f"{failure} The query has a {name}, which may be the cause.")
        case errors.SyntaxError() | errors.FeatureNotSupported() | errors.ReadOnlySqlTransaction():
            return Refusal(f"{failure} A report is one SELECT, which changes nothing.")
        case errors.UndefinedTable():
            return Refusal(f"{failure} Name a table with its app, as in crm.customers.")
    return failure
