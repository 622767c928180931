"""Connections that are not Django's, and PostgreSQL's errors in words for a person."""

import re
from typing import Any, cast

import psycopg
from psycopg import errors

from apps.core.errors import Overloaded
from apps.core.home import PG_PORT, Home

Connection = psycopg.Connection[Any]

# libpq gives no error code for a failed login, and the cluster's messages are always English.
_NO_CONNECTION_LEFT = re.compile(
    r'too many connections for role "(?P<login>\w+)"|too many clients|remaining connection slots'
)


class NoConnectionLeft(Overloaded, psycopg.OperationalError):
    """The login is at its limit."""


class _ExplainingConnection(Connection):
    """Adds a note to a lock timeout that names who held the lock."""

    home: Home
    is_kept = False

    def __exit__(self, *exception: Any) -> None:
        if not self.is_kept:
            super().__exit__(*exception)

    def wait(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().wait(*args, **kwargs)
        except errors.LockNotAvailable as error:
            error.add_note(explain_lock_timeout(self.home, self))
            raise


def connect(home: Home, database: str, role: str, /, **settings: str | int) -> Connection:
    """Log in by peer authentication, in autocommit mode, with the given server settings."""
    try:
        connection = _ExplainingConnection.connect(
            host=str(home.socket_dir),
            port=PG_PORT,
            dbname=database,
            user=role,
            options=" ".join(f"-c {name}={_escape(value)}" for name, value in settings.items()),
            client_encoding="utf8",
            connect_timeout=10,
            autocommit=True,
        )
    except psycopg.OperationalError as error:
        if message := explain_full_login(error):
            raise NoConnectionLeft(message) from error
        raise
    connection.home = home
    return connection


def keep_open(connection: Connection) -> None:
    """Let it outlast its `with` block. The caller must close it."""
    cast(_ExplainingConnection, connection).is_kept = True


def _escape(value: str | int) -> str:
    return str(value).replace("\\", "\\\\").replace(" ", "\\ ")


def explain(error: psycopg.Error) -> str:
    """What PostgreSQL said, for a person: the fault, its detail and its hint."""
    if isinstance(error, errors.LockNotAvailable) and (notes := getattr(error, "__notes__", [])):
        return str(notes[0])
    diagnosis = error.diag
    parts = (
        diagnosis.message_primary or str(error),
        diagnosis.message_detail,
        diagnosis.message_hint,
    )
    said = " ".join(part if part.endswith((".", "?")) else f"{part}." for part in parts if part)
    if isinstance(error, errors.ConfigurationLimitExceeded) and "temp_file_limit" in said:
        return f"{said} Sort, join or change fewer rows at once."
    return said


def explain_lock_timeout(home: Home, connection: Connection) -> str:
    from apps.core import lock_waits  # An idle qcluster does without Pydantic.

    holder = lock_waits.explain(home, connection.info.backend_pid)
    return f"This gave up waiting for a lock. {holder or lock_waits.HOLDER_UNKNOWN}"


def explain_full_login(error: BaseException) -> str | None:
    """Words for a login that failed for want of a connection, and None for any other error."""
    if not (found := _NO_CONNECTION_LEFT.search(str(error))):
        return None
    whose = f" that {found['login']} may have" if found["login"] else ""
    return (
        f"All the database connections{whose} are in use. Close any that you hold, or try again "
        "in a minute. The operator can see and end them with `bulkhead sessions list`."
    )
