"""Saving, listing and computing dashboards. None of it needs approval, but publishing one does."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.db import IntegrityError, transaction
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from pydantic import BaseModel

from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request
from apps.console.forms import existing_apps
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Outdated, Refusal
from apps.core.surfaces import Database
from apps.publishing import live_reports, rendering, visibility
from apps.publishing.dashboards import filters, source
from apps.publishing.dashboards.filters import Control
from apps.publishing.dashboards.models import Dashboard
from apps.publishing.dashboards.source import ParsedDashboard
from apps.publishing.gate.queries import SECONDS
from apps.publishing.live_reports import LiveReport
from apps.publishing.page_requests import PUBLISH
from apps.publishing.page_source import PageSource
from apps.publishing.rendering import ReportBlock
from apps.tables import queries, sql_text
from apps.tables.names import ColumnName

KEPT_VERSIONS = 100
#: For all the reports of one look at it.
SECONDS_IN_ALL = 60

# It has been through the sanitiser, so its tags are regular.
_PICTURE = re.compile(r'<img\b(?:[^>"]|"[^"]*")*+>')


@dataclass(frozen=True)
class ShownDashboard:
    dashboard: Dashboard
    body: SafeString
    controls: list[Control]


@action("list dashboards", limited=True)
def list_dashboards(deleted: bool = False, *, by: Actor) -> list[Dashboard]:
    found = (each for each in Dashboard.objects.newest().defer("text") if each.is_for(by))
    return sorted((d for d in found if d.is_deleted == deleted), key=lambda d: d.title.casefold())


@action("read a dashboard", limited=True)
def read_dashboard(slug: str, number: int | None = None, *, by: Actor) -> Dashboard:
    """That version, or else the current one."""
    versions = Dashboard.objects.filter(slug=slug)
    found = (versions if number is None else versions.filter(number=number)).first()
    if found is None or found.is_deleted or not found.is_for(by):
        raise NotFound(f"There is no dashboard {slug}.")
    visibility.require_visible_text(found.text, by=by, author=found.by)
    return found


@action("read a dashboard", agent=False, limited=True)
def show_dashboard(slug: str, chosen: dict[str, str], *, by: Actor) -> ShownDashboard:
    """A report that fails says so in its place, and the others are shown."""
    dashboard, parsed, controls = _open(slug, chosen, by)
    deadline = time.monotonic() + SECONDS_IN_ALL
    kept = {name: value for each in controls for name, value in each.chosen.items() if value}

    def draw(block: ReportBlock, number: int) -> str:
        context: dict[str, Any] = {"title": block.options.title}
        try:
            report, context["missed"] = _run(block, controls, deadline - time.monotonic(), by)
        except Refusal as refusal:
            context["problem"] = str(refusal)
        else:
            download = "?" + urlencode(kept | {"report.csv": number, "report.of": dashboard.number})
            context["figure"], context["problem"] = report.as_html(download)
            context |= {"masked": report.masked, "is_small": block.options.chart == "number"}
        return render_to_string("dashboards/report.html", context)

    # A picture would make the reader's browser call any address that the author chose.
    body = _PICTURE.sub("", rendering.body_of(parsed.page, parsed.blocks, draw))
    return ShownDashboard(dashboard, SafeString(body), controls)


@action("read a dashboard", agent=False, limited=True)
def compute_report(
    slug: str, number: int, version: int, chosen: dict[str, str], *, by: Actor
) -> LiveReport:
    dashboard, parsed, controls = _open(slug, chosen, by)
    if dashboard.number != version or not 0 < number <= len(parsed.blocks):
        raise Outdated("The dashboard has changed since you opened it. Reload it.")
    return _run(parsed.blocks[number - 1], controls, SECONDS, by)[0]


@action("save a dashboard", role=StaffRole.MEMBER, agent=False, limited=True)
def save_dashboard(text: str, slug: str = "", seen: int = 0, *, by: Actor) -> Dashboard:
    """`seen` is the version that was opened. Without `slug`, it is a new dashboard."""
    parsed = source.parse(PageSource(texts={"": text}, slug=slug or None))
    last = _last(parsed.page.slug, by)
    if not slug and last and not last.is_deleted:
        raise Refusal(
            f"There is a dashboard {last.slug} already. Choose another title.", field="title"
        )
    if slug and last and last.number != seen:
        what = "deleted" if last.is_deleted else "saved"
        raise Outdated(
            f"{last.by} has {what} this dashboard meanwhile, so yours was not saved. Saving again "
            "replaces theirs, which stays among the earlier versions.",
            seen=last.number,
        )
    return _store(parsed, text, last, by.name)


@action("save a dashboard", role=StaffRole.MEMBER, agent=False, limited=True)
def add_report(
    query: str, options: str, slug: str = "", title: str = "", *, by: Actor
) -> Dashboard:
    """At the end of that dashboard, or else on a new one with that `title`."""
    if not slug:
        return save_dashboard(source.with_report(source.new(title), query, options), by=by)
    now = read_dashboard(slug, by=by)
    return save_dashboard(source.with_report(now.text, query, options), slug, now.number, by=by)


@action("save a dashboard", role=StaffRole.MEMBER, agent=False, limited=True)
def add_filter(slug: str, label: str, column: ColumnName, *, by: Actor) -> Dashboard:
    queries.describe_table(column.table, by=by).column(column.name)
    now = read_dashboard(slug, by=by)
    return save_dashboard(source.with_filter(now.text, label, column), slug, now.number, by=by)


@action("delete a dashboard", role=StaffRole.MEMBER, agent=False, limited=True)
def delete_dashboard(slug: str, *, by: Actor) -> Dashboard:
    now = read_dashboard(slug, by=by)
    return _add(
        Dashboard(slug=slug, title=now.title, apps=now.apps, is_deleted=True, by=by.name), now
    )


@action("restore a dashboard", role=StaffRole.MEMBER, agent=False, limited=True)
def restore_dashboard(slug: str, number: int, *, by: Actor) -> Dashboard:
    text = read_dashboard(slug, number, by=by).text
    return _store(
        source.parse(PageSource(texts={"": text}, slug=slug)), text, _last(slug, by), by.name
    )


@action("submit a page", role=StaffRole.MEMBER, agent=False, limited=True)
def submit_dashboard(slug: str, number: int, *, by: Actor) -> Request:
    """Ask for a copy of that version on the site. It passes the gate as any page does."""
    text = read_dashboard(slug, number, by=by).text
    page = source.parse(PageSource(texts={"": text}, slug=slug)).page
    return workflow.ask(PUBLISH, PageSource(texts={"": source.for_the_site(text, page)}), by=by)


def _open(
    slug: str, chosen: Mapping[str, str], by: Actor
) -> tuple[Dashboard, ParsedDashboard, list[Control]]:
    dashboard = read_dashboard(slug, by=by)
    parsed = source.parse(PageSource(texts={"": dashboard.text}, slug=slug))
    return dashboard, parsed, [filters.control(each, chosen, by=by) for each in parsed.filters]


def _run(
    block: ReportBlock, controls: list[Control], seconds: float, by: Actor
) -> tuple[LiveReport, list[str]]:
    """And the filters that do not reach it."""
    if seconds <= 0:
        raise Refusal(f"The reports above took the {SECONDS_IN_ALL} s that a dashboard has.")
    query, missed = filters.narrowed(block.query, controls)
    report = live_reports.run_report(query, block.options, min(seconds, SECONDS), by=by)
    if query != block.query:  # The filter takes whole rows, of which the report may use little.
        used = sql_text.QueryReferences(block.query).names | {c.name for c in report.result.columns}
        report.masked[:] = [each for each in report.masked if ColumnName.parse(each).name in used]
    return report, missed


def _last(slug: str, by: Actor) -> Dashboard | None:
    if (last := Dashboard.objects.filter(slug=slug).first()) and not last.is_for(by):
        raise Refusal(
            f"The slug {slug} is taken. Choose another title, or give `slug:`.", field="title"
        )
    return last


def _store(parsed: ParsedDashboard, text: str, last: Dashboard | None, author: str) -> Dashboard:
    if last and last.text == text:
        return last
    apps = sorted(parsed.qualifiers.intersection(existing_apps()))
    return _add(
        Dashboard(slug=parsed.page.slug, title=parsed.page.title, text=text, apps=apps, by=author),
        last,
    )


def _add(version: Dashboard, last: Dashboard | None) -> Dashboard:
    version.number = last.number + 1 if last else 1
    try:
        with transaction.atomic(using=Database.CONSOLE.alias):
            version.save()
    except IntegrityError:
        raise Outdated("Someone saved this dashboard just now. Try again.") from None
    # An agent in a loop must not push out what people wrote.
    own = Dashboard.objects.filter(slug=version.slug, by=version.by)
    Dashboard.objects.filter(pk__in=own.values("pk")[KEPT_VERSIONS:]).delete()
    return version


class SubmittedDashboard(BaseModel):
    slug: str
    title: str


class DashboardKind(kinds.RequestKind[PageSource, SubmittedDashboard]):
    """A page with `access: staff` that came as any page does. An agent has no other way in."""

    name, noun, needs_approval = "dashboard", "Dashboard", False
    source_model, details_model = PageSource, SubmittedDashboard
    template = "dashboards/request.html"

    def prepare(self, given: PageSource) -> kinds.Proposal[SubmittedDashboard]:
        page = source.parse(given).page
        details = SubmittedDashboard(slug=page.slug, title=page.title)
        return kinds.Proposal(f"Save the dashboard {page.slug}", f"dashboard:{page.slug}", details)

    def prepare_for(self, given: PageSource, asker: Actor) -> kinds.Proposal[SubmittedDashboard]:
        proposal = self.prepare(given)
        _last(proposal.details.slug, asker)
        return proposal

    def apply(self, details: SubmittedDashboard, request: Request, *, by: Actor) -> str:
        given = self.source_of(request)
        text = re.sub(r"\r\n?", "\n", given.text)
        saved = _store(source.parse(given), text, _last(details.slug, by), by.name)
        return f"Saved the dashboard, which only staff can open: {url_of(saved.slug)}"

    def describe(self, details: SubmittedDashboard) -> str:
        return url_of(details.slug)

    def forget(self, request: Request) -> None:
        Request.objects.filter(pk=request.pk).update(source="")


KIND = DashboardKind()


def url_of(slug: str) -> str:
    return f"{settings.CONSOLE_URL}/dashboards/show/{slug}/"
