"""The bridge's signals flow to the engine, each exactly once.

The engine's own highest id says where to go on from, so no crash can come between a batch and
the record of it.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from heapq import nlargest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import connections, transaction
from django.db.models import QuerySet
from django.utils import timezone
from psycopg import sql

from apps.analytics import engines, postgres, rollups
from apps.analytics.engines import Engine
from apps.analytics.events import SIGNALS
from apps.analytics.models import (
    Flow,
    PageDay,
    PageReferrerDay,
    ReferrerDay,
    SiteDay,
    SiteHour,
    StaleDay,
    TrafficCounts,
)
from apps.analytics.rollup_plans import Bucket, RollupDefinition, RollupPlan
from apps.analytics.traffic import start_of
from apps.bridge.models import SignalKind, VisitSignal
from apps.core.surfaces import Database

if TYPE_CHECKING:
    from polars import DataFrame

BATCH_ROWS = 200_000
_BATCH = sql.SQL(Path(__file__).with_suffix(".sql").read_text())


def flow(*, wait: bool = True) -> int:
    """Bring the engine and the roll-ups up to date, and count the signals that were sent."""
    with engines.lock_table(SIGNALS.name, wait=wait):
        return _catch_up(engines.current())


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
        engine.delete_signals(start_of(day))


def _waiting() -> QuerySet[VisitSignal]:
    return VisitSignal.objects.filter(pk__gt=Flow.current().arrived)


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
    _recount_stale_days(engine)
    return sent


def _batch_after(last: int) -> list["DataFrame"]:
    with connections[Database.BRIDGE.alias].cursor() as cursor, cursor.db.wrap_database_errors:
        query = _BATCH.format(last=last, rows=BATCH_ROWS)
        return list(postgres.copy_out(cursor.cursor, query, len(SIGNALS.columns)))


def _days(frame: "DataFrame") -> list[date]:
    moments = frame.to_series(1).str.to_datetime("%F %T%#z")
    return moments.dt.convert_time_zone(settings.TIME_ZONE).dt.date().unique().to_list()


#: For one day. Anyone can make referrers up.
MAX_REFERRERS = 1000

_COUNTS: dict[type[TrafficCounts], tuple[Bucket, tuple[str, ...]]] = {
    SiteHour: (Bucket.HOUR, ()),
    SiteDay: (Bucket.DAY, ()),
    PageDay: (Bucket.DAY, ("slug",)),
    ReferrerDay: (Bucket.DAY, ("referrer",)),
    PageReferrerDay: (Bucket.DAY, ("slug", "referrer")),
}


def _recount_stale_days(engine: Engine) -> None:
    """Count each day that has had new signals again, from its start. Hold the signals' lock."""
    if final_before := Flow.current().final_before:
        StaleDay.objects.filter(day__lt=final_before).delete()
    for stale in StaleDay.objects.order_by("-day"):
        counts = {model: _count(engine, model, stale.day) for model in _COUNTS}
        with transaction.atomic(using=Database.CONSOLE.alias):
            for model, rows in counts.items():
                model._default_manager.filter(day=stale.day).delete()
                model._default_manager.bulk_create(rows, batch_size=5000)
            stale.delete()


def _count(engine: Engine, model: type[TrafficCounts], day: date) -> list[TrafficCounts]:
    bucket, dimensions = _COUNTS[model]
    definition = RollupDefinition(
        table=SIGNALS.name,
        time="occurred_at",
        bucket=bucket,
        timezone=settings.TIME_ZONE,
        dimensions=(*dimensions, "kind"),
        measures=("distinct:visitor",),
    )
    period = (start_of(day), start_of(day + timedelta(days=1)))
    plan = replace(RollupPlan.make(definition, SIGNALS), period=period)
    names = (bucket.value, *dimensions)
    rows = [dict(zip(names, group, strict=True)) | each for group, each in _by_group(engine, plan)]
    if "referrer" in dimensions:
        referred = (row for row in rows if row["referrer"])
        rows = nlargest(MAX_REFERRERS, referred, key=lambda row: row.get("views", 0))
    return [model(**{"day": day} | row) for row in rows]


def _by_group(engine: Engine, plan: RollupPlan) -> Iterable[tuple[tuple[Any, ...], dict[str, int]]]:
    """A flood of made-up values costs that day's list, and not the other figures."""
    groups: dict[tuple[Any, ...], dict[str, int]] = defaultdict(dict)
    with suppress(rollups.TooManyRows):
        for *group, kind, count, visitors in rollups.compute(engine, plan):
            figures = (
                {"views": count, "visitors": visitors} if kind == SignalKind.VIEW else {kind: count}
            )
            groups[tuple(group)] |= figures
    return groups.items()
