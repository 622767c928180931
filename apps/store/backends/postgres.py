"""postgresql://…, and the tables of console_db."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any, Protocol

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import ExecStatus

from apps.core.errors import NotAllowed, Refusal
from apps.store.backends.base import PAST_EVERY_KEY, Address, Backend, FoundValues, Usage
from apps.store.backends.zoned import ZonedBackend
from apps.store.errors import Unavailable
from apps.store.namespaces import Zone

#: Longer values are fetched one at a time, so that a page of them is never in memory.
SHORT_BYTES = 8192

CREATE = f'CREATE TABLE {Zone.OPEN} (key text COLLATE "C" PRIMARY KEY, value text NOT NULL)'
_ON_CONFLICT = "ON CONFLICT (key) DO UPDATE SET value = excluded.value"
_STATEMENTS = {
    "get": "SELECT value FROM {} WHERE key = %s",
    "get_short": "SELECT key, CASE WHEN octet_length(value) <= %s THEN value END "
    "FROM {} WHERE key = ANY (%s::text[]) ORDER BY key",
    "put": "INSERT INTO {} (key, value) VALUES (%s, %s) " + _ON_CONFLICT,
    # In key order, so that two batches cannot deadlock.
    "put_many": "INSERT INTO {} (key, value) SELECT * FROM unnest(%s::text[], %s::text[]) "
    "ORDER BY 1 " + _ON_CONFLICT,
    "add": "INSERT INTO {} (key, value) VALUES (%s, %s) ON CONFLICT (key) DO NOTHING",
    "replace": "UPDATE {} SET value = %s WHERE key = %s AND value = %s",
    "delete": "DELETE FROM {} WHERE key = %s",
    "delete_if": "DELETE FROM {} WHERE key = %s AND value = %s",
    "delete_many": "DELETE FROM {} WHERE key = ANY (%s::text[])",
    "clear": "DELETE FROM {}",
    "keys": "SELECT key FROM {} WHERE key >= %s AND key < %s AND key <> %s ORDER BY key LIMIT %s",
    "usage": "SELECT count(*), coalesce(sum(octet_length(value)), 0) "
    "FROM {} WHERE key >= %s AND key < %s",
}


class StatementRunner(Protocol):
    def run(self, statement: str, values: Sequence[Any]) -> tuple[list[Any], int]:
        """The rows, and how many were changed."""

    def close(self) -> None: ...


class PostgresBackend(Backend):
    def __init__(self, session: StatementRunner, table: Zone) -> None:
        self._session = session
        self._sql = {name: statement.format(table) for name, statement in _STATEMENTS.items()}

    def get(self, key: str) -> str | None:
        rows = self._read("get", key)
        return rows[0][0] if rows else None

    def get_many(self, keys: Sequence[str]) -> FoundValues:
        for key, short in self._read("get_short", SHORT_BYTES, list(keys)):
            if (value := self.get(key) if short is None else short) is not None:
                yield key, value

    def put(self, key: str, value: str) -> None:
        self._change("put", key, value)

    def put_many(self, values: Mapping[str, str]) -> None:
        self._change("put_many", list(values), list(values.values()))

    def delete(self, key: str) -> None:
        self._change("delete", key)

    def delete_many(self, keys: Sequence[str]) -> None:
        self._change("delete_many", list(keys))

    def swap(self, key: str, expected: str | None, value: str | None) -> bool:
        if expected is None:
            return self._change("add", key, value)
        if value is None:
            return self._change("delete_if", key, expected)
        return self._change("replace", value, key, expected)

    def keys(self, prefix: str, after: str, limit: int) -> list[str]:
        rows = self._read("keys", max(prefix, after), prefix + PAST_EVERY_KEY, after, limit)
        return [key for (key,) in rows]

    def usage(self, prefix: str) -> Usage:
        return Usage(*self._read("usage", prefix, prefix + PAST_EVERY_KEY)[0])

    def clear(self) -> None:
        self._change("clear")

    def close(self) -> None:
        self._session.close()

    def _read(self, name: str, *values: Any) -> list[Any]:
        return self._session.run(self._sql[name], values)[0]

    def _change(self, name: str, *values: Any) -> bool:
        return self._session.run(self._sql[name], values)[1] > 0


class OwnSession:
    """One connection in autocommit mode. The call after the one that lost it opens another."""

    def __init__(self, url: str) -> None:
        self._parameters = _parameters(url)
        self._cursor: psycopg.Cursor[Any] | None = None
        self._lock = Lock()

    def run(self, statement: str, values: Sequence[Any]) -> tuple[list[Any], int]:
        try:
            with self._lock:
                if self._cursor is None or self._cursor.connection.closed:
                    self._cursor = psycopg.connect(autocommit=True, **self._parameters).cursor()
                return execute(self._cursor, statement, values)
        except psycopg.Error as error:
            raise refusal_for(error) from error

    def close(self) -> None:
        with self._lock:
            if self._cursor is not None:
                self._cursor.connection.close()


def connect(address: Address) -> Backend:
    """Use an installation's three tables where they are, and else one table, made if need be."""
    session = OwnSession(address.url)
    try:
        if _exists(session, Zone.TRAIL):
            # Each zone opens the connection again when it is first used, and closes it.
            session.close()
            return ZonedBackend(lambda zone: PostgresBackend(session, zone))
        if address.create:
            _ensure_table(session)
    except Refusal:
        session.close()
        raise
    return PostgresBackend(session, Zone.OPEN)


def _parameters(url: str) -> dict[str, Any]:
    # libpq's own message would repeat the URL. So would that of a failed connection, if a part
    # of the password were taken for the host or the port.
    with suppress(psycopg.Error, UnicodeError):
        found = conninfo_to_dict(url)
        host, port = str(found.get("host", "")), str(found.get("port", ""))
        if ("@" not in host[1:] or host.startswith("/")) and set(port) <= set("0123456789,"):
            return {"connect_timeout": 10, **found, "client_encoding": "utf8"}
    raise Unavailable(
        "Write the URL as postgresql://USER@HOST/DATABASE. In a password, @ is %40 and / is %2F."
    )


def _exists(session: StatementRunner, table: Zone) -> bool:
    return session.run("SELECT to_regclass(%s)", [table.value])[0] != [(None,)]


def _ensure_table(session: StatementRunner) -> None:
    """Even with IF NOT EXISTS, all but one of the processes that create it together fail."""
    with suppress(Unavailable):
        if not _exists(session, Zone.OPEN):
            session.run(CREATE, ())
    if not _exists(session, Zone.OPEN):
        session.run(CREATE, ())


def execute(
    cursor: psycopg.Cursor[Any], statement: str, values: Sequence[Any]
) -> tuple[list[Any], int]:
    result = cursor.execute(statement, values).pgresult
    has_rows = result is not None and result.status == ExecStatus.TUPLES_OK
    return cursor.fetchall() if has_rows else [], cursor.rowcount


def refusal_for(error: BaseException) -> Refusal:
    # Only the first line, because the others may quote a value.
    fault = str(error).partition("\n")[0].rstrip(".")
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return NotAllowed(f"PostgreSQL does not let this role do that in the store: {fault}.")
    return Unavailable(f"The store in PostgreSQL cannot be used: {fault}.")
