"""Rolling up the days that have had new signals. A day is always counted again from its start."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from heapq import nlargest
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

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
    Tally,
)
from apps.analytics.rollups import computing
from apps.analytics.rollups.definitions import Bucket, Definition
from apps.analytics.rollups.plans import Plan
from apps.bridge.models import Kind
from apps.core.surfaces import Database

#: For one day. Anyone can make referrers up.
MAX_REFERRERS = 1000

_TALLIES: dict[type[Tally], tuple[Bucket, tuple[str, ...]]] = {
    SiteHour: (Bucket.HOUR, ()),
    SiteDay: (Bucket.DAY, ()),
    PageDay: (Bucket.DAY, ("slug",)),
    ReferrerDay: (Bucket.DAY, ("referrer",)),
    PageReferrerDay: (Bucket.DAY, ("slug", "referrer")),
}


def start_of(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time.min))


def refresh(engine: Engine) -> None:
    """Hold the lock on the signals."""
    if final_before := Flow.current().final_before:
        StaleDay.objects.filter(day__lt=final_before).delete()
    for stale in StaleDay.objects.order_by("-day"):
        tallies = {model: _count(engine, model, stale.day) for model in _TALLIES}
        with transaction.atomic(using=Database.CONSOLE.alias):
            for model, rows in tallies.items():
                model._default_manager.filter(day=stale.day).delete()
                model._default_manager.bulk_create(rows, batch_size=5000)
            stale.delete()


def _count(engine: Engine, model: type[Tally], day: date) -> list[Tally]:
    bucket, dimensions = _TALLIES[model]
    definition = Definition(
        table=SIGNALS.name,
        time="occurred_at",
        bucket=bucket,
        timezone=settings.TIME_ZONE,
        dimensions=(*dimensions, "kind"),
        measures=("distinct:visitor",),
    )
    period = (start_of(day), start_of(day + timedelta(days=1)))
    plan = replace(Plan.make(definition, SIGNALS), period=period)
    names = (bucket.value, *dimensions)
    rows = [dict(zip(names, group, strict=True)) | each for group, each in _by_group(engine, plan)]
    if "referrer" in dimensions:
        referred = (row for row in rows if row["referrer"])
        rows = nlargest(MAX_REFERRERS, referred, key=lambda row: row.get("views", 0))
    return [model(**{"day": day} | row) for row in rows]


def _by_group(engine: Engine, plan: Plan) -> Iterable[tuple[tuple[Any, ...], dict[str, int]]]:
    """A flood of made-up values costs that day's list, and not the other figures."""
    groups: dict[tuple[Any, ...], dict[str, int]] = defaultdict(dict)
    with suppress(computing.TooManyRows):
        for *group, kind, count, visitors in computing.compute(engine, plan):
            figures = {"views": count, "visitors": visitors} if kind == Kind.VIEW else {kind: count}
            groups[tuple(group)] |= figures
    return groups.items()
