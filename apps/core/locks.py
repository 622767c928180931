"""Locks between threads and processes. Each is released when its holder dies, however it dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Wait for the lock on a folder, or on a file, which is made if it is missing."""
    # Whoever can open a file can hold its lock, so a new one is closed to everyone else.
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_CREAT | os.O_WRONLY, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def try_lock(name: str, *, within: str = "", seconds: int = 0) -> Iterator[bool]:
    """Yield whether the advisory lock came free in `seconds`. It is held to the end of the block.

    The lock `within` is shared meanwhile, so whoever takes that one excludes all the locks in it.

    It has a connection of its own, since Django may replace one of its own at any time. It is
    taken in site_db, because any session can take any advisory lock, and in console_db that
    would include SQL that staff type or a trigger runs.
    """
    # `bulkhead pi` takes file locks, and starts without any of these.
    from django.conf import settings
    from psycopg.errors import LockNotAvailable

    from apps.core import postgres
    from apps.core.surfaces import Database, Role

    with postgres.connect(settings.HOME, Database.SITE, Role.CONSOLE) as connection:

        def take(mode: str, key: str) -> bool:
            call = f"advisory_lock{mode}(hashtextextended(%s, 0))"
            if not seconds:
                return bool(next(connection.execute(f"SELECT pg_try_{call}", [key]))[0])
            connection.execute("SELECT set_config('lock_timeout', %s, false)", [f"{seconds}s"])
            try:
                connection.execute(f"SELECT pg_{call}", [key])
            except LockNotAvailable:
                return False
            return True

        try:
            yield (not within or take("_shared", within)) and take("", name)
        finally:
            # Closing releases it too, but only a moment later.
            if not connection.broken:
                connection.execute("SELECT pg_advisory_unlock_all()")


def is_held(name: str) -> bool:
    """Whether anyone has that `try_lock`. It takes no lock, and so the agent can ask too."""
    from django.db import connections

    from apps.core.surfaces import Database

    query = """
        SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
        WHERE locktype = 'advisory' AND granted AND datname = %s
          AND (classid::bigint << 32 | objid::bigint) = hashtextextended(%s, 0)
    """
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(query, [Database.SITE.value, name])
        return bool(cursor.rowcount)
