"""What the signals add up to, for the last days in the installation's time zone."""

from datetime import date, datetime, time, timedelta
from operator import itemgetter
from typing import Any

from django.db.models import Count, Q, QuerySet
from django.db.models.functions import TruncDate
from django.utils import timezone

from apps.bridge.models import Kind, Signal

MOST_REFERRERS = 20

Figures = dict[str, Any]

_VIEWS = {
    "views": Count("id", filter=Q(kind=Kind.VIEW)),
    # Hashes change at midnight, so someone who comes on two days counts twice.
    "visitors": Count("visitor", filter=Q(kind=Kind.VIEW), distinct=True),
}
_ALL = _VIEWS | {
    "helpful": Count("id", filter=Q(kind=Kind.HELPFUL)),
    "unhelpful": Count("id", filter=Q(kind=Kind.UNHELPFUL)),
}


def totals(days: int, slug: str | None = None) -> Figures:
    return _signals(days, slug).aggregate(**_ALL)


def per_page(days: int) -> list[Figures]:
    pages = _signals(days).values("slug").annotate(**_ALL).order_by("slug")
    return sorted((dict(page) for page in pages), key=itemgetter("views"), reverse=True)


def per_day(days: int, slug: str | None = None) -> list[Figures]:
    """Every day, with or without views, oldest first."""
    counted = _signals(days, slug).values(day=TruncDate("occurred_at")).annotate(**_VIEWS)
    found = {row["day"]: row for row in counted}
    every_day = (_first_day(days) + timedelta(days=offset) for offset in range(days))
    return [{"day": day, "views": 0, "visitors": 0, **found.get(day, {})} for day in every_day]


def referrers(days: int, slug: str | None = None) -> list[Figures]:
    hosts = _signals(days, slug).exclude(referrer="").values("referrer").annotate(views=Count("id"))
    return [dict(host) for host in hosts.order_by("-views", "referrer")[:MOST_REFERRERS]]


def _signals(days: int, slug: str | None = None) -> QuerySet[Signal]:
    start = timezone.make_aware(datetime.combine(_first_day(days), time.min))
    signals = Signal.objects.filter(occurred_at__gte=start)
    return signals if slug is None else signals.filter(slug=slug)


def _first_day(days: int) -> date:
    return timezone.localdate() - timedelta(days=days - 1)
