"""Running SQL that a person or the agent typed."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from clickhouse_driver.errors import ErrorCodes, UnknownTypeError
from django.conf import settings
from django.utils.crypto import salted_hmac

from apps.analytics import labels
from apps.analytics.clickhouse import connection, tables
from apps.analytics.clickhouse.address import MAX_BYTES
from apps.analytics.clickhouse.masking import LOAD, SUFFIX, Masks
from apps.analytics.clickhouse.storage import NO_ZONE
from apps.core.actors import Actor
from apps.core.deadlines import socket_timeout
from apps.core.errors import NotAllowed, Refusal
from apps.core.surfaces import Account
from apps.tables import masks, queries
from apps.tables.masks import misuse
from apps.tables.masks.views import describe

#: Read-only mode refuses every table function, but not this, which logs in to any host.
_REACHES_OUT = "hascolumnintable"
#: 18.16 makes some character of \x and any two others, and so could make a letter of that name.
_BROKEN_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*\\x(?![0-9a-fA-F]{2})")
_TABLES = "SELECT name FROM system.tables WHERE database = currentDatabase()"


def read(query: str, *, by: Actor, limit: int, seconds: float) -> queries.QueryResult:
    queries.check(query, limit, seconds)
    if _BROKEN_ESCAPE.search(query):
        raise Refusal(r"\x takes two hexadecimal digits. For a backslash and an x, write \\x.")
    if _REACHES_OUT in _unescaped(query).lower():
        raise Refusal("hasColumnInTable can reach the network. Read system.columns instead.")
    try:
        if masks.sees_everything(by):
            return _run(query, limit, seconds)
        return _run_masked(query, by, limit, seconds)
    except connection.QueryFailed as failure:
        if failure.number == ErrorCodes.READONLY:
            raise Refusal(
                f"{failure} `analytics sql` only reads event tables. To add rows, use "
                "`bulkhead analytics import`."
            ) from failure
        raise


def _run_masked(query: str, by: Actor, limit: int, seconds: float) -> queries.QueryResult:
    before = _masks(by)
    try:
        return _through(before, query, limit, seconds)
    finally:
        after = _masks(by)
        if after.closed != before.closed or (after.has_loads and not before.is_needed):
            raise Refusal("The event tables changed while the query ran. Try again.") from None


def _through(mask: Masks, query: str, limit: int, seconds: float) -> queries.QueryResult:
    if not mask.is_needed:
        return _run(query, limit, seconds)
    key = salted_hmac(__name__, "placeholders", algorithm="sha256").hexdigest()
    try:
        result = _run(mask.rewrite(query, key), limit, seconds)
    except connection.QueryFailed as failure:
        if not mask.used and failure.number != ErrorCodes.UNKNOWN_TABLE:
            raise
        raise _explained(failure, mask, query, limit, seconds) from None
    columns = [name.replace(key, "").replace(SUFFIX, "") for name in result.columns]
    masked = sorted(set(mask.used))
    for column in masked:
        if misuse.takes_value(query, column.partition(".")[2]):
            raise NotAllowed(f"{misuse.explain('This', [column])} An admin sees the values.")
    return replace(result, columns=columns, masked=masked, note=describe(masked))


def _explained(
    failure: connection.QueryFailed, mask: Masks, query: str, limit: int, seconds: float
) -> Refusal:
    """An error can quote the key. So the one that is told is from a run that needs none."""
    said = f"ClickHouse refused the query, with code {failure.number}."
    try:
        _run(mask.rewrite(query, None), limit, seconds)
    except connection.QueryFailed as harmless:
        said = str(harmless).replace(SUFFIX, "")
    how = "A table with masked columns can be named only right after FROM or JOIN."
    is_misplaced = failure.number == ErrorCodes.UNKNOWN_TABLE and SUFFIX in str(failure)
    return Refusal(f"{said} {how if is_misplaced else describe(sorted(set(mask.used)))}".strip())


def _masks(by: Actor) -> Masks:
    with connection.connect(settings.HOME, settings.SURFACE) as client:
        [(database,)] = client.execute("SELECT currentDatabase()")
        layouts = tables.layouts(client)
        names = [name for (name,) in client.execute(_TABLES)]
        functions = client.execute("SELECT lower(name) FROM system.table_functions")
    found = {name: labels.closed_to(by, labels.in_force(e.table)) for name, e in layouts.items()}
    closed = {name: columns for name, columns in found.items() if columns}
    # Someone may have made a view of an event table by hand.
    closed |= {name: [] for name in names if name not in layouts and not LOAD.fullmatch(name)}
    has_loads = any(map(LOAD.fullmatch, names))
    return Masks(database, layouts, closed, has_loads, {name for (name,) in functions})


def _run(query: str, limit: int, seconds: float) -> queries.QueryResult:
    # The agent's user has limits of its own, and may change no setting.
    limits = {"max_execution_time": int(seconds) + 1, "max_memory_usage": MAX_BYTES, "readonly": 1}
    chosen = {} if settings.SURFACE is Account.AGENT else limits
    with (
        connection.connect(settings.HOME, settings.SURFACE) as client,
        socket_timeout(client.connection.socket, seconds, EOFError, ConnectionError),
    ):
        try:
            stream = client.execute_iter(query, with_column_types=True, settings=chosen)
            names = [name for name, _ in next(stream, ())]
            rows, truncated = queries.take(map(_plain, stream), limit)
        except UnknownTypeError as error:
            raise Refusal(f"{error.message}. Turn that column into text or a number.") from error
    return queries.QueryResult(names, rows, truncated)


def _plain(row: Sequence[Any]) -> list[Any]:
    return [
        value.replace(tzinfo=None)
        if isinstance(value, datetime) and str(value.tzinfo) == NO_ZONE
        else value
        for value in row
    ]


def _unescaped(query: str) -> str:
    """A function's name may be quoted, and spelled with escapes. Some of them give nothing."""
    spelled = re.sub(r"\\x([0-9a-fA-F]{2})", lambda found: chr(int(found[1], 16)), query)
    return re.sub(r"\\N?", "", spelled)
