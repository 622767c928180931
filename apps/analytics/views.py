"""The Traffic page. Its charts are drawn as a report's are."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.safestring import SafeString

from apps.analytics import signals, traffic
from apps.analytics.forms import USUAL_DAYS, PeriodForm, as_query
from apps.analytics.traffic import Period, last_days
from apps.bridge import outage
from apps.console.pages import page, staff_view
from apps.publishing import figures
from apps.publishing.reports import ReportOptions, ReportResult, ResultColumn
from apps.site.models import LivePage


def _chart(title: str, steps: list[date], lines: dict[str, list[int]]) -> SafeString:
    columns = [ResultColumn("when"), *(ResultColumn(name, is_number=True) for name in lines)]
    moments = [timezone.localtime(step) if isinstance(step, datetime) else step for step in steps]
    rows = [
        (str(moment), *(Decimal(line[at]) if line[at:] else None for line in lines.values()))
        for at, moment in enumerate(moments)
    ]
    return figures.as_html(ReportResult(columns, rows), ReportOptions(title=title, chart="line"))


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
def show_traffic(request: HttpRequest) -> HttpResponse:
    form = PeriodForm(as_query(last_days(USUAL_DAYS)) | request.GET.dict())
    period = form.period if form.is_valid() else last_days(USUAL_DAYS)
    context = {"form": form, "presets": _presets(period)}
    if not form.is_valid():
        return page(request, "analytics/traffic.html", "Traffic", context, status=400)
    found, titles = _figures(period), {}
    with outage.ignored():
        slugs = [period.slug, *(row["slug"] for row in found["pages"])]
        titles = dict(LivePage.objects.filter(slug__in=slugs).values_list("slug", "title"))
        since = signals.waiting_since()
        found["stuck_since"] = since if since and timezone.now() - since > USUAL_DELAY else None
    for row in found["pages"]:
        row |= {"title": titles.get(row["slug"]), "url": _url(replace(period, slug=row["slug"]))}
    title = titles.get(period.slug, period.slug) or "Traffic"
    trail = [("Traffic", _url(replace(period, slug="")))] if period.slug else []
    return page(request, "analytics/traffic.html", title, context | found, trail=trail)


def _figures(period: Period) -> dict[str, Any]:
    now, before = traffic.totals(period), traffic.totals(period.before())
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
        "pages": [] if period.slug else traffic.pages(period, MAX_LISTED),
        "referrers": traffic.referrers(period, MAX_LISTED),
    }


def _pictures(period: Period) -> list[SafeString]:
    now, before = traffic.over_time(period), traffic.over_time(period.before())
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
        _chart(f"{title} by {unit}", steps, series)
        for title, series in lines.items()
        if any(map(any, series.values()))
    ]


def _presets(period: Period) -> list[tuple[str, str, bool]]:
    periods = {name: last_days(days, period.slug) for name, days in PRESETS.items()}
    return [(name, _url(each), each == period) for name, each in periods.items()]


def _url(period: Period) -> str:
    return reverse("analytics:traffic", query=as_query(period))
