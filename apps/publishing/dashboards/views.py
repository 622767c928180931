from collections.abc import Iterator
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse, reverse_lazy
from django.utils.http import content_disposition_header
from django.utils.text import capfirst
from django.views.decorators.http import require_POST

from apps.console import submissions, work
from apps.console.forms import confirmation, refusals_shown_on
from apps.console.pages import actor, open_to_limited, page, rights, staff_view
from apps.console.search import Found
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Outdated
from apps.core.progress import Progress
from apps.publishing import rendering, reports
from apps.publishing.dashboards import actions, source
from apps.publishing.dashboards.forms import AddReportForm, EditorForm, FilterForm, NewDashboardForm
from apps.publishing.dashboards.models import Dashboard
from apps.publishing.models import Publication
from apps.publishing.page_source import PageSource
from apps.tables import middleware, queries
from apps.tables.sql_text import QueryReferences
from apps.tables.views.frame import number

TRAIL: Any = [("Dashboards", reverse_lazy("dashboards:index"))]


@staff_view(limited=True)
def index(request: HttpRequest) -> HttpResponse:
    by, form = actor(request), NewDashboardForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(actions.save_dashboard(source.new(form.cleaned_data["title"]), by=by))
    context = {
        "form": form,
        "dashboards": actions.list_dashboards(by=by),
        "deleted": actions.list_dashboards(deleted=True, by=by),
    }
    return page(request, "dashboards/index.html", "Dashboards", context | rights(request))


@staff_view(limited=True)
def show(request: HttpRequest, slug: str) -> HttpResponse:
    by, chosen = actor(request), request.GET.dict()
    with middleware.slot(request, middleware.QUERIES):
        if report := number(chosen, "report.csv"):
            found = actions.compute_report(
                slug, report, number(chosen, "report.of") or 0, chosen, by=by
            )
            name = content_disposition_header(True, f"{slug.replace('/', '-')}-{report}.csv")
            headers = {"Content-Disposition": name}
            return HttpResponse(
                rendering.as_csv(found.result), "text/csv; charset=utf-8", headers=headers
            )
        shown = actions.show_dashboard(slug, chosen, by=by)
    context = {"shown": shown, "dashboard": shown.dashboard} | rights(request)
    return page(request, "dashboards/show.html", shown.dashboard.title, context, trail=TRAIL)


@staff_view(StaffRole.MEMBER, limited=True)
def edit(request: HttpRequest, slug: str) -> HttpResponse:
    by = actor(request)
    form = EditorForm(request.POST or None)
    if not form.is_bound:
        now = actions.read_dashboard(slug, by=by)
        form.initial = {"text": now.text, "seen": now.number}
    elif form.is_valid():
        with refusals_shown_on(form):
            try:
                return redirect(actions.save_dashboard(**form.cleaned_data, slug=slug, by=by))
            except Outdated as outdated:
                form.data = form.cleaned_data | outdated.facts
                raise
    versions = Dashboard.objects.filter(slug=slug, is_deleted=False).defer("text")[:20]
    context = {
        "form": form,
        "slug": slug,
        "versions": [each for each in versions if each.is_for(by)],
    }
    trail = [*TRAIL, (slug, reverse("dashboards:show", args=[slug]))]
    return page(request, "dashboards/edit.html", "Edit", context, trail=trail)


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def add_report(request: HttpRequest) -> HttpResponse:
    """A question's page posts only its query and options, to fill the form in."""
    by, sent = actor(request), request.POST if "slug" in request.POST else None
    form = AddReportForm(sent, actions.list_dashboards(by=by), request.POST.dict())
    if form.is_valid():
        given = form.cleaned_data
        options = f"{given['options']} {reports.write_options({'title': given['caption']})}".strip()
        with refusals_shown_on(form):
            query = given["query"].replace("\r\n", "\n")
            return redirect(
                actions.add_report(query, options, given["slug"], given["title"], by=by)
            )
    submissions.allow_repeat(request)
    return page(request, "dashboards/form.html", "Add to a dashboard", {"form": form}, trail=TRAIL)


@staff_view(StaffRole.MEMBER, limited=True)
def add_filter(request: HttpRequest, slug: str) -> HttpResponse:
    by = actor(request)
    now = actions.read_dashboard(slug, by=by)
    blocks = source.parse(PageSource(texts={"": now.text}, slug=slug)).blocks
    named = QueryReferences("\n".join(block.query for block in blocks))
    form = FilterForm(
        request.POST or None, list(filter(named.mentions, queries.list_tables(by=by)))
    )
    if form.is_valid():
        with refusals_shown_on(form):
            column = form.cleaned_data["column"]
            label = capfirst(column.name.removesuffix("_id").replace("_", " "))
            return redirect(actions.add_filter(slug, label, column, by=by))
    trail = [*TRAIL, (now.title, now.get_absolute_url())]
    return page(request, "dashboards/form.html", "Add a filter", {"form": form}, trail=trail)


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def delete(request: HttpRequest, slug: str) -> HttpResponse:
    gone = actions.delete_dashboard(slug, by=actor(request))
    messages.success(request, f"Deleted “{gone}”. It can be restored below.")
    return redirect("dashboards:index")


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def restore(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    return redirect(actions.restore_dashboard(slug, number, by=actor(request)))


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def publish(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    by = actor(request)
    found = actions.read_dashboard(slug, number, by=by)
    is_taken = (
        not by.is_limited and Publication.objects.filter(slug=slug).exclude(live=None).exists()
    )
    confirmation(request)(
        f"Ask an admin to put a copy of “{found}” on the public site? It will have the figures of "
        "all rows as they are now, and no filters." + f" It replaces the page {slug}." * is_taken
    )
    title, back = f"Check the page {slug}", found.get_absolute_url()
    return redirect(work.start(title, submit, by=by, retry_url=back, slug=slug, number=number))


def submit(*, by: Actor, progress: Progress, slug: str, number: int) -> work.WorkResult:
    progress("Running the reports", 0, 0)
    asked = actions.submit_dashboard(slug, number, by=by)
    return work.WorkResult(
        "Submitted. Nothing is public until it is approved.", asked.get_absolute_url()
    )


@open_to_limited
def card(request: HttpRequest) -> dict[str, Any]:
    return {"dashboards": actions.list_dashboards(by=actor(request))}


def findable(by: Actor) -> Iterator[Found]:
    for each in actions.list_dashboards(by=by):
        yield Found("Dashboard", each.title, each.get_absolute_url(), keywords=each.slug)
