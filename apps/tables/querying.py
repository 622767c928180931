"""Running SQL that a person or the agent typed."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import psycopg
from psycopg import errors

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.core.surfaces import Role
from apps.core.text import UNSTORABLE
from apps.tables import sessions
from apps.tables.writing.values import RawJson

DEFAULT_ROWS = 1_000
MOST_ROWS = 100_000
MOST_SECONDS = 3_600
#: Rows stop coming once their text has passed this many characters.
MOST_CHARACTERS = 50_000_000
LONGEST_SQL = 5_000_000

_LAST_COMMIT = re.compile(r"(?<=;)\s*commit\s*;?\s*\Z", re.IGNORECASE)


@dataclass(frozen=True)
class Result:
    columns: list[str]
    rows: list[Sequence[Any]]
    truncated: bool


@dataclass(frozen=True)
class WriteResult(Result):
    change: int
    #: What PostgreSQL said to each statement, such as "UPDATE 3".
    statuses: list[str]


def read(
    query: str,
    *,
    limit: int = DEFAULT_ROWS,
    seconds: float = sessions.READ_SECONDS,
    schemas: Sequence[str] = (),
    role: Role = Role.READER,
) -> Result:
    """Run one statement as a role that can only SELECT."""
    check(query, limit, seconds)
    try:
        with sessions.reading(role, seconds=seconds) as connection:
            connection.execute("SELECT set_config('search_path', %s, true)", [",".join(schemas)])
            cursor = connection.cursor()
            with closing(cursor.stream(query)) as stream:  # type: ignore[type-var]
                rows, truncated = take(stream, limit)
            return Result(_names(cursor) or _names_of_last(connection), rows, truncated)
    except sessions.QueryFailed as failure:
        if isinstance(failure.error, errors.ReadOnlySqlTransaction):
            raise Refusal(f"{failure} To change data, ask for it with --write.") from failure
        raise


def write(
    script: str, *, by: Actor, limit: int = DEFAULT_ROWS, seconds: float = MOST_SECONDS
) -> WriteResult:
    """Run any number of statements as one change, and return the rows of the last."""
    check(script, limit, seconds)
    with sessions.changing(by, script.strip(), seconds=seconds) as change:
        cursor = run_script(change.connection, script)
        statuses = [result.statusmessage or "" for result in cursor.results()]
        rows, truncated = take(() if cursor.description is None else cursor, limit)
        return WriteResult(_names(cursor), rows, truncated, change.id, statuses)


def run_script(connection: Connection, script: str) -> psycopg.Cursor[Any]:
    """Run statements inside the open transaction, which they cannot end."""
    _require_sendable(script)
    # A held cursor is evaluated at COMMIT, so this one makes a COMMIT in the script fail.
    connection.execute("DECLARE bulkhead CURSOR WITH HOLD FOR SELECT bulkhead.refuse_commit()")
    cursor = connection.execute(_LAST_COMMIT.sub("", script), prepare=False)
    try:
        connection.execute("CLOSE bulkhead")
    except errors.InvalidCursorName:
        raise Refusal("The statements ended their own transaction, so nothing was done.") from None
    return cursor


def with_json_parsed(value: Any) -> Any:
    """Rows for a reader of JSON, in which a json column is a value and not a string."""
    if isinstance(value, RawJson):
        return json.loads(value, parse_float=Decimal)
    return [with_json_parsed(item) for item in value] if isinstance(value, list | tuple) else value


def check(query: str, limit: int, seconds: float) -> None:
    if not query.strip():
        raise Refusal("There is no SQL to run.")
    if len(query) > LONGEST_SQL:
        raise Refusal(f"SQL must be text of at most {LONGEST_SQL:,} characters. Import big data.")
    _require_sendable(query)
    if not 1 <= limit <= MOST_ROWS:
        raise Refusal(f"The row limit must be from 1 to {MOST_ROWS:,}. Export a view for more.")
    if not 0 < seconds <= MOST_SECONDS:
        raise Refusal(f"The time limit must be above 0 and at most {MOST_SECONDS} seconds.")


def take(rows: Iterable[Sequence[Any]], limit: int) -> tuple[list[Sequence[Any]], bool]:
    taken: list[Sequence[Any]] = []
    characters = 0
    for row in rows:
        if len(taken) == limit or characters > MOST_CHARACTERS:
            return taken, True
        taken.append(row)
        characters += sum(len(value) for value in row if isinstance(value, str | bytes))
    return taken, False


def _require_sendable(script: str) -> None:
    if found := UNSTORABLE.search(script):  # A NUL would end the script early.
        line = script.count("\n", 0, found.start()) + 1
        raise Refusal(f"Line {line} of the SQL has a NUL, or is not UTF-8. Save it as UTF-8 text.")


def _names(cursor: psycopg.Cursor[Any]) -> list[str]:
    return [column.name for column in cursor.description or ()]


def _names_of_last(connection: Connection) -> list[str]:
    """A stream with no rows leaves no description, but the server still has the statement."""
    described = connection.pgconn.describe_prepared(b"")
    return [(described.fname(index) or b"").decode() for index in range(described.nfields)]
