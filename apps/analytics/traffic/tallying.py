"""Rolling up the days that have had new signals. A day is always counted again from its start."""

from collections import defaultdict
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.analytics.engines import Engine
from apps.analytics.events import SIGNALS
from apps.analytics.models import Flow, PageDay, ReferrerDay, SiteDay, SiteHour, StaleDay, Tally
from apps.analytics.rollups import computing
from apps.analytics.rollups.definitions import Bucket, Definition
from apps.analytics.rollups.plans import Plan
from apps.bridge.models import Kind
from apps.core.surfaces import Database

_TALLIES: dict[type[Tally], tuple[Bucket, tuple[str, ...]]] = {
    SiteHour: (Bucket.HOUR, ()),
    SiteDay: (Bucket.DAY, ()),
    PageDay: (Bucket.DAY, ("slug",)),
    ReferrerDay: (Bucket.DAY, ("referrer",)),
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
    groups: dict[tuple[Any, ...], dict[str, int]] = defaultdict(dict)
    for *group, kind, count, visitors in computing.compute(engine, plan):
        figures = {"views": count, "visitors": visitors} if kind == Kind.VIEW else {kind: count}
        groups[tuple(group)] |= figures
    names = (bucket.value, *dimensions)
    return [
        model(**{"day": day} | dict(zip(names, group, strict=True)) | figures)
        for group, figures in groups.items()
    ]
