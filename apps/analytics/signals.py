"""The bridge's signals flow to the engine, each exactly once.

The engine's own highest id says where to go on from, so no crash can come between a batch and
the record of it.
"""

from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import connections
from django.db.models import QuerySet
from django.utils import timezone
from psycopg import sql

from apps.analytics import engines, frames
from apps.analytics.engines import Engine
from apps.analytics.events import SIGNALS
from apps.analytics.models import Flow, StaleDay
from apps.analytics.traffic import tallying
from apps.bridge.models import Signal
from apps.core.surfaces import Database

if TYPE_CHECKING:
    from polars import DataFrame

BATCH_ROWS = 200_000
_BATCH = sql.SQL(Path(__file__).with_suffix(".sql").read_text())


def flow(*, wait: bool = True) -> int:
    """Bring the engine and the roll-ups up to date, and count the signals that were sent."""
    with engines.lock_table(SIGNALS.name, wait=wait):
        return _catch_up(engines.current())


def is_due() -> bool:
    """A cheap look, which asks the engine nothing."""
    return _waiting().exists() or StaleDay.objects.exists()


def waiting() -> int:
    return _waiting().count()


def waiting_since() -> datetime | None:
    return _waiting().order_by("pk").values_list("occurred_at", flat=True).first()


def delete_before(cutoff: datetime) -> None:
    """Only whole days go, since a part of one could not be rolled up again."""
    day = timezone.localdate(min(cutoff, timezone.now()))
    with engines.lock_table(SIGNALS.name):
        engine = engines.current()
        _catch_up(engine)
        state = Flow.current()
        state.cleaned_through = state.arrived
        state.final_before = max(day, state.final_before or day)
        state.save()
        engine.delete_signals(tallying.start_of(day))


def _waiting() -> QuerySet[Signal]:
    return Signal.objects.filter(pk__gt=Flow.current().arrived)


def _catch_up(engine: Engine) -> int:
    state, sent = Flow.current(), 0
    state.arrived = max(engine.last_signal(), state.cleaned_through)
    while batch := _batch_after(state.arrived):
        for frame in batch:
            stale = [StaleDay(day=day) for day in _days(frame)]
            StaleDay.objects.bulk_create(stale, ignore_conflicts=True)
            engine.add_signals(frame)
            state.arrived, sent = int(frame.item(-1, 0)), sent + frame.height
    state.save()
    tallying.refresh(engine)
    return sent


def _batch_after(last: int) -> list["DataFrame"]:
    with connections[Database.BRIDGE.alias].cursor() as cursor, cursor.db.wrap_database_errors:
        query = _BATCH.format(last=last, rows=BATCH_ROWS)
        return list(frames.copy_out(cursor.cursor, query, len(SIGNALS.columns)))


def _days(frame: "DataFrame") -> list[date]:
    moments = frame.to_series(1).str.to_datetime("%F %T%#z")
    return moments.dt.convert_time_zone(settings.TIME_ZONE).dt.date().unique().to_list()
