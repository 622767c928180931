"""Locks that PostgreSQL releases when their holder dies, however it dies."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from apps.core import postgres
from apps.core.surfaces import Database, Role


@contextmanager
def try_lock(name: str) -> Iterator[bool]:
    """Yield whether the lock was free. It is held to the end of the block.

    It has a connection of its own, since Django may replace one of its own at any time. It is
    taken in site_db, because any session can take any advisory lock, and in console_db that
    would include SQL that staff type or a trigger runs.
    """
    with postgres.connect(settings.HOME, Database.SITE, Role.CONSOLE) as connection:
        query = "SELECT pg_try_advisory_lock(hashtextextended(%s, 0))"
        (taken,) = next(connection.execute(query, [name]))
        try:
            yield taken
        finally:
            # Closing releases it too, but only a moment later.
            if not connection.broken:
                connection.execute("SELECT pg_advisory_unlock_all()")
