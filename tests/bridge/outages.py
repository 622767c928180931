from contextlib import contextmanager

from django.conf import settings
from django.db import connections
from psycopg import sql

from apps.core import postgres
from apps.core.surfaces import Role


@contextmanager
def down(database):
    """Cut off everyone who is connected to `database`, and let nobody in."""
    allow = sql.SQL("ALTER DATABASE {} ALLOW_CONNECTIONS {}").format
    with postgres.connect(settings.HOME, "postgres", Role.OWNER) as owner:
        owner.execute(allow(sql.Identifier(database), False))
        try:
            owner.execute(
                "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = %s",
                [database],
            )
            yield
        finally:
            owner.execute(allow(sql.Identifier(database), True))
            connections.close_all()
