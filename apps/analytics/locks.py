"""One writer for each event table, and none while the engine changes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from django.conf import settings
from psycopg import errors

from apps.core import postgres
from apps.core.errors import Refusal
from apps.core.surfaces import Database, Role

PATIENCE_SECONDS = 120


class Busy(Refusal):
    """Someone else is writing."""


def on_table(name: str, *, wait: bool = True) -> AbstractContextManager[None]:
    return _holding({"analytics": "_shared", f"analytics:{name}": ""}, wait)


def on_everything() -> AbstractContextManager[None]:
    return _holding({"analytics": ""}, wait=True)


@contextmanager
def _holding(modes: dict[str, str], wait: bool) -> Iterator[None]:
    """In site_db, like the Console's other locks, where no app's SQL can take them."""
    timeout = f"{PATIENCE_SECONDS}s" if wait else "1ms"
    with (
        postgres.connect(settings.HOME, Database.SITE, Role.CONSOLE, lock_timeout=timeout) as line,
        line.transaction(),
    ):
        try:
            for name, mode in modes.items():
                line.execute(f"SELECT pg_advisory_xact_lock{mode}(hashtextextended(%s, 0))", [name])
        except errors.LockNotAvailable:
            raise Busy("An import, a cleanup or a move is under way. Try again later.") from None
        yield
