from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from apps.bridge import figures
from apps.bridge.admin import outage
from apps.console.pages import page, staff_view
from apps.site import slugs
from apps.site.models import Page, Site

PERIODS = {"7": 7, "30": 30, "90": 90}


@staff_view()
@outage.explained()
def show(request: HttpRequest, slug: str | None = None) -> HttpResponse:
    """The whole site, or one page."""
    days = PERIODS.get(request.GET.get("days", ""), 30)
    titles = dict(Page.objects.values_list("slug", "title"))
    per_day = figures.per_day(days, slug and slugs.validate(slug))
    context = {
        "days": days,
        "periods": PERIODS.values(),
        "totals": figures.totals(days, slug),
        "per_day": per_day,
        "peak": max(day["views"] for day in per_day),
        "referrers": figures.referrers(days, slug),
    }
    if slug is None:
        context["pages"] = [(row, titles.get(row["slug"])) for row in figures.per_page(days)]
        return page(request, "bridge/visits.html", "Visits", context)
    context["address"] = f"{Site.current().url}{slug}/" if slug in titles else ""
    trail = [("Visits", reverse("bridge:visits", query={"days": days}))]
    return page(request, "bridge/visits.html", titles.get(slug, slug), context, trail=trail)
