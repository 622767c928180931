"""sqlite:///PATH, in the table that Triggerfish uses, to which it adds nothing."""

import re
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from apps.store.backends.base import PAST_EVERY_KEY, Address, Backend, Usage
from apps.store.errors import Unavailable, Unreadable

PATIENCE_SECONDS = 60

CREATE = "CREATE TABLE IF NOT EXISTS kv (key TEXT PRIMARY KEY, value TEXT NOT NULL)"
GET = "SELECT CAST(value AS BLOB) FROM kv WHERE key = ?"
ADD = "INSERT INTO kv (key, value) VALUES (?, ?) ON CONFLICT (key) DO "
PUT = ADD + "UPDATE SET value = excluded.value"
DELETE = "DELETE FROM kv WHERE key = ?"

# The path is not decoded, so that "sqlite:///" + path works whatever is in it.
_URL = re.compile(r"sqlite:///(?P<path>.+?)(?P<query>\?\w+=\w*(&\w+=\w*)*)?", re.I | re.S)


class SQLiteBackend(Backend):
    def __init__(self, address: Address) -> None:
        self._path, synchronous = locate(address)
        self._lock = Lock()
        try:
            if address.create:
                _create(self._path)
            self._path.stat()
            self._connection = _connect(self._path, synchronous, create=address.create)
        except (OSError, sqlite3.Error) as error:
            raise self._unavailable(error) from error
        self._cursor = self._connection.cursor()

    def get(self, key: str) -> str | None:
        try:
            with self._lock:
                row = self._cursor.execute(GET, (key,)).fetchone()
            return row[0].decode() if row else None
        except sqlite3.Error as error:
            raise self._unavailable(error) from error
        except UnicodeDecodeError:
            raise Unreadable(key, "it is not UTF-8 text.") from None

    def put(self, key: str, value: str) -> None:
        self._change(PUT, (key, value))

    def delete(self, key: str) -> None:
        self._change(DELETE, (key,))

    def swap(self, key: str, expected: str | None, value: str | None) -> bool:
        if expected is None:
            return self._change(ADD + "NOTHING", (key, value))
        if value is None:
            return self._change(DELETE + " AND CAST(value AS TEXT) = ?", (key, expected))
        update = "UPDATE kv SET value = ? WHERE key = ? AND CAST(value AS TEXT) = ?"
        return self._change(update, (value, key, expected))

    def keys(self, prefix: str, after: str, limit: int) -> list[str]:
        query = "SELECT key FROM kv WHERE key >= ? AND key < ? AND key <> ? ORDER BY key LIMIT ?"
        rows = self._read(query, (max(prefix, after), prefix + PAST_EVERY_KEY, after, limit))
        return [key for (key,) in rows]

    def put_many(self, values: Mapping[str, str]) -> None:
        self._change_all(PUT, values.items())

    def delete_many(self, keys: Sequence[str]) -> None:
        self._change_all(DELETE, zip(keys))

    def usage(self, prefix: str) -> Usage:
        query = (
            "SELECT count(*), coalesce(sum(length(CAST(value AS BLOB))), 0) "
            "FROM kv WHERE key >= ? AND key < ?"
        )
        return Usage(*self._read(query, (prefix, prefix + PAST_EVERY_KEY))[0])

    def clear(self) -> None:
        self._change("DELETE FROM kv", ())

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _read(self, query: str, values: Sequence[Any]) -> list[Any]:
        try:
            with self._lock:
                return self._cursor.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    def _change(self, statement: str, values: Sequence[Any]) -> bool:
        try:
            with self._lock:
                return self._cursor.execute(statement, values).rowcount > 0
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    def _change_all(self, statement: str, rows: Iterable[Sequence[str]]) -> None:
        try:
            with self._lock, self._connection:
                self._cursor.execute("BEGIN IMMEDIATE").executemany(statement, rows)
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    def _unavailable(self, error: Exception) -> Unavailable:
        fault = getattr(error, "strerror", None) or error
        return Unavailable(f"The SQLite store {self._path} cannot be used: {fault}.")


def locate(address: Address) -> tuple[Path, str]:
    """The file, and how it is to be synced."""
    parts = _URL.fullmatch(address.url)
    if parts is None:
        raise Unavailable("Write sqlite:///relative/store.db or sqlite:////absolute/store.db.")
    options = Address(f"sqlite://{parts['query'] or ''}").options("synchronous")
    synchronous = options.get("synchronous", "normal").lower()
    if synchronous not in {"normal", "full"}:
        raise Unavailable("A SQLite store's `synchronous` is normal or full.")
    if parts["path"] == ":memory:":
        raise Unavailable("Use memory:// for a store that is not in a file.")
    path = address.file(parts["path"])
    if not path.is_absolute() and not path.parent.is_dir():
        raise Unavailable(
            f"There is no folder {path.parent.absolute()}. "
            f"An absolute path takes four slashes: sqlite:////{path}."
        )
    return path.absolute(), synchronous


def _create(path: Path) -> None:
    """A new file is private, unless its folder is for an owner and a group and nobody else.

    Then the folder decides, which is how two users with no group in common can share the file.
    SQLite gives its journal the same mode.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
        folder = path.parent.stat()
        if folder.st_mode & 0o077 == 0o070:
            path.chmod(0o666)


def _connect(path: Path, synchronous: str, *, create: bool) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path, timeout=PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        connection.execute("PRAGMA trusted_schema = OFF")
        if connection.execute("PRAGMA encoding").fetchone() != ("UTF-8",):
            raise sqlite3.DataError("its text is not UTF-8, so its keys are in another order")
        if create:
            connection.execute(CREATE)
        # Before the journal mode changes, so that a database with some other `kv` is left alone.
        connection.execute("EXPLAIN " + PUT, ("", "")).fetchall()
        _use_wal(connection)
        connection.execute(f"PRAGMA synchronous = {synchronous}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _use_wal(connection: sqlite3.Connection) -> None:
    """This one statement does not wait for a lock when two processes run it together."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
