"""Running a report's query, as the narrowest role that can."""

import hashlib
import json
import re
import time
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import psycopg
from django import db
from psycopg import errors
from psycopg.errors import Diagnostic
from psycopg.types.string import TextLoader

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.core.surfaces import Database, Role
from apps.publishing.gate import denials
from apps.publishing.gate.denials import SchemaSnapshot
from apps.publishing.rendered_pages import ReportRecord
from apps.publishing.reports import ReportResult, ResultColumn
from apps.tables import connections, limits, screening
from apps.tables.catalog import Label
from apps.tables.names import TableName, respell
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


def run(
    query: str, snapshot: SchemaSnapshot, *, seconds: float = SECONDS
) -> tuple[ReportResult, ReportRecord]:
    references, deadline = snapshot.references(query), time.monotonic() + seconds
    try:
        try:
            if not snapshot.reader.is_limited:  # That role reads every app.
                return _ask(Role.PUBLIC, query, references, snapshot, deadline)
        except connections.QueryFailed as failure:
            if not isinstance(failure.error, errors.InsufficientPrivilege):
                raise
        return _ask(Role.REPORTER, query, references, snapshot, deadline)
    except connections.QueryFailed as failure:
        limits.refuse_if_outside(failure.error, by=snapshot.reader)
        raise _explain(failure, references, snapshot.reader.apps) from None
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


def _ask(
    role: Role, query: str, references: QueryReferences, snapshot: SchemaSnapshot, deadline: float
) -> tuple[ReportResult, ReportRecord]:
    seconds, apps = max(0, deadline - time.monotonic()), snapshot.reader.apps
    try:
        with connections.connected(role, role, seconds=seconds, apps=apps) as connection:
            with screening.transaction(connection, references.names):
                # Once a query has run, nothing can make the transaction writable again.
                connection.execute("SET TRANSACTION READ ONLY")
                with _traced(connection) as trace:
                    result = fetch(connection, query)
                touched = dict(connection.execute(_TOUCHED).fetchall())
                read, columns = _columns_read(touched, trace, references)
            # Afterwards, since the query ran today's functions and its snapshot shows older ones.
            definition = _definition_hash(connection, touched, read, columns, references)
    except Refusal:
        if time.monotonic() < deadline:
            raise
        raise TimeoutError from None
    if any(touched.values()):
        raise denials.statistics(references, snapshot)
    return result, ReportRecord(
        query=query,
        is_public=role is Role.PUBLIC,
        read=read,
        columns=columns,
        definition=definition,
    )


def fetch(connection: Connection, query: str) -> ReportResult:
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
    return ReportResult(columns, rows)


def _columns(cursor: psycopg.ServerCursor[Any]) -> list[ResultColumn]:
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
        columns.append(ResultColumn(column.name, column.type_code in _NUMBERS, *(origin or ())))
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


def _explain(
    failure: connections.QueryFailed, references: QueryReferences, apps: frozenset[str] | None
) -> Refusal:
    match failure.error:
        case errors.InsufficientPrivilege():
            # Screening may have closed the column since the page's snapshot was taken.
            return denials.explain(
                failure.error.diag.message_primary or "", references, SchemaSnapshot.take(apps)
            )
        case errors.SyntaxError() | errors.UndefinedColumn() if pasted := _PASTED.search(
            references.text
        ):
            name = unicodedata.name(pasted[0]).lower()
            return Refusal(f"{failure} The query has a {name}, which may be the cause.")
        case errors.SyntaxError() | errors.FeatureNotSupported() | errors.ReadOnlySqlTransaction():
            return Refusal(f"{failure} A report is one SELECT, which changes nothing.")
        case errors.UndefinedTable():
            return Refusal(f"{failure} Name a table with its app, as in crm.customers.")
    return failure


# Which columns a query reads, as PostgreSQL itself counts them when it checks the grants.
#
# It prints them with each plan, also for the queries in a view, a function or `query_to_xml`. The
# reporters' `log_min_messages` keeps those plans out of the server's log.

#: Numbers of columns, by their table's oid.
Trace = dict[int, set[int]]

_WHOLE_ROW = 0
#: A plan's sets of columns begin with PostgreSQL's own, such as ctid.
_OFFSET = 7
_SELECTED = re.compile(r":relid\s+(\d+)\s(?:(?!:relid\s).)*?:selectedCols\s+\(b([\s\d]*)\)", re.S)
#: A function that sets one of these keeps its plans to itself.
_SILENCING = {"client_min_messages", "debug_print_plan"}
_SILENT_FUNCTIONS = """
    SELECT FROM pg_proc, pg_options_to_table(proconfig)
    WHERE proname = ANY (%s::name[]) AND option_name = ANY (%s)
"""
_TABLE_COLUMNS = Path(__file__).with_suffix(".sql").read_text()
# An operator or a cast runs a function that the query does not name.
_CODE = """
    SELECT pg_get_viewdef(oid) FROM pg_class WHERE relkind = 'v' AND oid = ANY (%(oids)s::oid[])
    UNION
    SELECT concat_ws(' ', oid::regprocedure, prosrc, pg_get_function_sqlbody(oid),
                     pg_get_function_arguments(oid), proconfig)
    FROM pg_proc
    WHERE pronamespace IN (SELECT oid FROM pg_namespace WHERE nspowner = 'bulkhead_apps'::regrole)
      AND (proname = ANY (%(names)s::name[])
           OR oid IN (SELECT oprcode FROM pg_operator WHERE strpos(%(text)s, oprname) > 0)
           OR oid IN (SELECT castfunc FROM pg_cast))
    ORDER BY 1
"""


@contextmanager
def _traced(connection: Connection) -> Iterator[Trace]:
    """Note the columns that the block's queries select. Call it in a transaction."""
    trace: Trace = defaultdict(set)

    def note(notice: Diagnostic) -> None:
        if notice.severity_nonlocalized == "LOG":
            for oid, numbers in _SELECTED.findall(notice.message_detail or ""):
                trace[int(oid)].update(int(number) - _OFFSET for number in numbers.split())

    connection.add_notice_handler(note)
    connection.execute(
        "SET LOCAL client_min_messages = log; SET LOCAL debug_pretty_print = off; "
        "SET LOCAL debug_print_plan = on"
    )
    yield trace
    connection.execute("SET LOCAL debug_print_plan = off")


def _columns_read(
    touched: Collection[int], trace: Trace, references: QueryReferences
) -> tuple[dict[str, dict[str, str]], list[int]]:
    """A record's `read` and `columns`. Of a table that no plan shows, every open column counts."""
    with db.connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(_TABLE_COLUMNS, {"oids": list(touched)})
        rows = cursor.fetchall()
        cursor.execute(_SILENT_FUNCTIONS, [list(references.names), list(_SILENCING)])
        is_partial = bool(cursor.rowcount or references.names & _SILENCING)
    traced = {table for oid, _, table, *_ in rows if oid in trace}
    read: dict[str, dict[str, str]] = {}
    columns = set()
    for oid, number, table, name, label, identity, beneath in rows:
        named = read.setdefault(respell(table), {})
        is_unknown = is_partial or table not in traced
        is_open = not Label(label).is_above(Label.INTERNAL)
        if trace.get(oid, set()) & {number, _WHOLE_ROW} or (is_unknown and is_open):
            named[name] = label
            columns |= {identity, *beneath}
    return read, sorted(columns)


def _definition_hash(
    connection: Connection,
    touched: Collection[int],
    read: dict[str, dict[str, str]],
    columns: list[int],
    references: QueryReferences,
) -> str:
    """A hash of the columns, views and functions that a result was made from."""
    wanted = {"oids": list(touched), "names": list(references.names), "text": references.text}
    code = [text for (text,) in connection.execute(_CODE, wanted)]
    named = {table: list(labels) for table, labels in read.items()}
    return hashlib.sha256(json.dumps([named, columns, code]).encode()).hexdigest()
