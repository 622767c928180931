from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from apps.console.pages import page, staff_view
from apps.workspace import spending

PROBES_SHOWN = 30


@staff_view()
def chart(request: HttpRequest) -> HttpResponse:
    figures, today = spending.figures(), timezone.localdate()
    used = {day.date: day for day in figures.usage.days}
    dates = [today - timedelta(days=ago) for ago in reversed(range(spending.DAYS))]
    probes = [
        (each, [probe for probe in figures.probes if probe.provider == each.provider])
        for each in figures.providers
    ]
    context = {
        "figures": figures,
        "days": [(date, used.get(date)) for date in dates],
        "top": max([figures.budget.cap or 0, *(day.cost or 0 for day in used.values())]),
        "providers": [(each, own[-PROBES_SHOWN:]) for each, own in probes],
    }
    return page(request, "workspace/spending.html", "Spending", context)
