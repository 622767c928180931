"""Running SQL that a person or the agent typed."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from clickhouse_driver.errors import ErrorCodes, UnknownTypeError
from django.conf import settings

from apps.analytics.clickhouse import connection
from apps.analytics.clickhouse.address import MOST_BYTES
from apps.analytics.clickhouse.storage import NO_ZONE
from apps.core.deadlines import hanging_up
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from apps.tables import querying

#: Read-only mode refuses every table function, but not this, which logs in to any host.
_REACHES_OUT = "hascolumnintable"
#: 18.16 makes some character of \x and any two others, and so could make a letter of that name.
_BROKEN_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*\\x(?![0-9a-fA-F]{2})")


def read(query: str, *, limit: int, seconds: float) -> querying.Result:
    querying.check(query, limit, seconds)
    if _BROKEN_ESCAPE.search(query):
        raise Refusal(r"\x takes two hexadecimal digits. For a backslash and an x, write \\x.")
    if _REACHES_OUT in _unescaped(query).lower():
        raise Refusal("hasColumnInTable can reach the network. Read system.columns instead.")
    try:
        return _run(query, limit, seconds)
    except connection.QueryFailed as failure:
        if failure.code == ErrorCodes.READONLY:
            raise Refusal(
                f"{failure} `analytics sql` only reads event tables. To add rows, use "
                "`bulkhead analytics import`."
            ) from failure
        raise


def _run(query: str, limit: int, seconds: float) -> querying.Result:
    # The agent's user has limits of its own, and may change no setting.
    limits = {"max_execution_time": int(seconds) + 1, "max_memory_usage": MOST_BYTES, "readonly": 1}
    chosen = {} if settings.SURFACE is Account.AGENT else limits
    with (
        connection.connect(settings.HOME, settings.SURFACE) as client,
        hanging_up(client.connection.socket, seconds, EOFError, ConnectionError),
    ):
        try:
            stream = client.execute_iter(query, with_column_types=True, settings=chosen)
            names = [name for name, _ in next(stream, ())]
            rows, truncated = querying.take(map(_plain, stream), limit)
        except UnknownTypeError as error:
            raise Refusal(f"{error.message}. Turn that column into text or a number.") from error
    return querying.Result(names, rows, truncated)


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
