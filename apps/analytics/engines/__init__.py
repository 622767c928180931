"""The engine that holds the event tables now."""

from apps.analytics.engines.base import Engine
from apps.analytics.engines.clickhouse import ClickHouse
from apps.analytics.engines.postgres import Postgres
from apps.analytics.models import Choice, EngineName

__all__ = ["ClickHouse", "Engine", "Postgres", "choice", "current"]


def choice() -> Choice | None:
    return Choice.objects.order_by("pk").last()


def current() -> Engine:
    """A writer asks once it holds its lock, since the answer can change until then."""
    chosen = choice()
    return ClickHouse() if chosen and chosen.engine == EngineName.CLICKHOUSE else Postgres()
