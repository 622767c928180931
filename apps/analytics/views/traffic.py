from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone

from apps.analytics import signals
from apps.analytics.traffic import figures
from apps.analytics.traffic.figures import Period, last_days
from apps.analytics.views import pictures
from apps.analytics.views.forms import USUAL_DAYS, PeriodForm, as_query
from apps.bridge.views import outage
from apps.console.pages import page, staff_view
from apps.site.models import Page

PRESETS = {"Today": 1, "7 days": 7, "30 days": 30, "90 days": 90, "12 months": 365}
HEADINGS = {
    "views": "Views",
    "visitors": "Visitors",
    "helpful": "Helpful",
    "unhelpful": "Not helpful",
}
MAX_LISTED = 25
#: Signals that have waited for longer are worth a word.
USUAL_DELAY = timedelta(minutes=2)


@staff_view()
def show(request: HttpRequest) -> HttpResponse:
    form = PeriodForm(as_query(last_days(USUAL_DAYS)) | request.GET.dict())
    period = form.period if form.is_valid() else last_days(USUAL_DAYS)
    context = {"form": form, "presets": _presets(period)}
    if not form.is_valid():
        return page(request, "analytics/traffic.html", "Traffic", context, status=400)
    found, titles = _figures(period), {}
    with outage.ignored():
        slugs = [period.slug, *(row["slug"] for row in found["pages"])]
        titles = dict(Page.objects.filter(slug__in=slugs).values_list("slug", "title"))
        since = signals.waiting_since()
        found["stuck_since"] = since if since and timezone.now() - since > USUAL_DELAY else None
    for row in found["pages"]:
        row |= {"title": titles.get(row["slug"]), "url": _url(replace(period, slug=row["slug"]))}
    title = titles.get(period.slug, period.slug) or "Traffic"
    trail = [("Traffic", _url(replace(period, slug="")))] if period.slug else []
    return page(request, "analytics/traffic.html", title, context | found, trail=trail)


def _figures(period: Period) -> dict[str, Any]:
    now, before = figures.totals(period), figures.totals(period.before())
    return {
        "period": period,
        "earlier": period.before(),
        "is_under_way": period.last >= timezone.localdate(),
        "is_empty": not any([*now.values(), *before.values()]),
        "totals": [
            {"heading": heading, "now": now[name], "before": before[name]}
            for name, heading in HEADINGS.items()
        ],
        "pictures": _pictures(period),
        "pages": [] if period.slug else figures.pages(period, MAX_LISTED),
        "referrers": figures.referrers(period, MAX_LISTED),
    }


def _pictures(period: Period) -> list[pictures.Picture]:
    now, before = figures.over_time(period), figures.over_time(period.before())
    steps = [row["at"] for row in now]
    if period.is_hourly:
        now = [row for row in now if row["at"] <= timezone.now()]
    lines = {
        HEADINGS[name]: {
            "This period": [row[name] for row in now],
            "The period before": [row[name] for row in before],
        }
        for name in ("views", "visitors")
    }
    lines["Feedback"] = {HEADINGS[n]: [row[n] for row in now] for n in ("helpful", "unhelpful")}
    unit = "hour" if period.is_hourly else "day"
    return [
        pictures.draw(f"{title} by {unit}", steps, series)
        for title, series in lines.items()
        if any(map(any, series.values()))
    ]


def _presets(period: Period) -> list[tuple[str, str, bool]]:
    periods = {name: last_days(days, period.slug) for name, days in PRESETS.items()}
    return [(name, _url(each), each == period) for name, each in periods.items()]


def _url(period: Period) -> str:
    return reverse("analytics:traffic", query=as_query(period))
