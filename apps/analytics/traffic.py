"""What the traffic page shows. It reads only the roll-ups, so it needs no engine."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Self

from django.db.models import QuerySet, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from apps.analytics.models import PageDay, PageReferrerDay, ReferrerDay, SiteDay, SiteHour

FIGURES = ("views", "visitors", "helpful", "unhelpful")
#: Up to this many days are shown by the hour.
HOURLY_DAYS = 2

Figures = dict[str, Any]

_DAY, _HOUR = timedelta(days=1), timedelta(hours=1)
_SUMS = {name: Coalesce(Sum(name), 0) for name in FIGURES}
_NOTHING = dict.fromkeys(FIGURES, 0)


@dataclass(frozen=True)
class Period:
    """Whole days in the installation's time zone, for the whole site or for one page."""

    first: date
    last: date
    slug: str = ""

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def is_hourly(self) -> bool:
        return self.days <= HOURLY_DAYS and not self.slug

    def before(self) -> Self:
        return type(self)(self.first - self.days * _DAY, self.first - _DAY, self.slug)

    def of(self, model: Any) -> QuerySet[Any]:
        rows: QuerySet[Any] = model.objects.filter(day__range=(self.first, self.last))
        return rows.filter(slug=self.slug) if self.slug else rows


def last_days(count: int, slug: str = "") -> Period:
    today = timezone.localdate()
    return Period(today - (count - 1) * _DAY, today, slug)


def totals(period: Period) -> Figures:
    return period.of(PageDay if period.slug else SiteDay).aggregate(**_SUMS)


def over_time(period: Period) -> list[Figures]:
    """Every hour or day, with or without visits, as `at`."""
    steps: list[date]
    if period.is_hourly:
        start, end = (start_of(day).astimezone(UTC) for day in (period.first, period.last + _DAY))
        steps = [start + count * _HOUR for count in range((end - start) // _HOUR)]
        rows, field = period.of(SiteHour), "hour"
    else:
        steps = [period.first + count * _DAY for count in range(period.days)]
        rows, field = period.of(PageDay if period.slug else SiteDay), "day"
    found = {row[field]: row for row in rows.values(field, *FIGURES)}
    return [found.get(step, _NOTHING) | {"at": step} for step in steps]


def pages(period: Period, most: int) -> list[Figures]:
    return _ranked(period, PageDay, "slug", most)


def referrers(period: Period, most: int) -> list[Figures]:
    return _ranked(period, PageReferrerDay if period.slug else ReferrerDay, "referrer", most)


def _ranked(period: Period, model: Any, field: str, most: int) -> list[Figures]:
    """Those with the most views, each with its views in the period before."""
    sums = {f"all_{name}": total for name, total in _SUMS.items()}
    top = period.of(model).values_list(field).annotate(**sums).order_by("-all_views", field)[:most]
    rows = [dict(zip((field, *FIGURES), row, strict=True)) for row in top]
    earlier = period.before().of(model).filter(**{f"{field}__in": [row[field] for row in rows]})
    before = dict(earlier.values_list(field).annotate(Sum("views")))
    return [row | {"views_before": before.get(row[field], 0)} for row in rows]


def start_of(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time.min))
