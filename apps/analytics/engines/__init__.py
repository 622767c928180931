"""The engine that holds the event tables now, and the locks that their writers take."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from apps.analytics.engines.base import Engine
from apps.analytics.engines.clickhouse import ClickHouse
from apps.analytics.engines.postgres import Postgres
from apps.analytics.models import Choice, EngineName
from apps.core.errors import Refusal
from apps.core.locks import try_lock

__all__ = ["ClickHouse", "Engine", "Postgres"]

LOCK_WAIT_SECONDS = 120


class Busy(Refusal):
    """Someone else is writing."""

    code = "busy"


def choice() -> Choice | None:
    return Choice.objects.order_by("pk").last()


def current() -> Engine:
    """A writer asks once it holds its lock, since the answer can change until then."""
    chosen = choice()
    return ClickHouse() if chosen and chosen.engine == EngineName.CLICKHOUSE else Postgres()


def lock_table(name: str, *, wait: bool = True) -> AbstractContextManager[None]:
    """One writer for each event table."""
    return _lock(f"analytics:{name}", "analytics", LOCK_WAIT_SECONDS if wait else 0)


def lock_all_tables() -> AbstractContextManager[None]:
    """No writer while the engine changes."""
    return _lock("analytics", "", LOCK_WAIT_SECONDS)


@contextmanager
def _lock(name: str, within: str, seconds: int) -> Iterator[None]:
    with try_lock(name, within=within, seconds=seconds) as taken:
        if not taken:
            raise Busy("An import, a cleanup or a move is under way. Try again later.")
        yield
