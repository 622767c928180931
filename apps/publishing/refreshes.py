"""Running a live page's reports again, by hand or on a schedule."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from django.conf import settings
from django.utils import timezone

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core import schedules
from apps.core.actions import action
from apps.core.actors import SCHEDULER, Actor, StaffRole
from apps.core.errors import Outdated
from apps.publishing import publications
from apps.publishing.models import Publication, RevisionCause
from apps.publishing.page_requests import REFRESH, RefreshSource
from apps.publishing.rendered_pages import RenderedPages
from apps.store import switches
from apps.tables import connections
from apps.tables.sql_text import AppCode, QueryReferences

OFF = "off"
_ALTERED = """
    SELECT coalesce(app, ''), object
    FROM (SELECT * FROM bulkhead.schema_change ORDER BY id OFFSET %s) since
    WHERE command NOT IN ('LABEL', 'TRUNCATE')
"""


@dataclass(frozen=True)
class RefreshResult:
    message: str
    #: The request that waits, if the refresh needs an approval.
    request: Request | None = None


@action("schedule a page", role=StaffRole.ADMIN)
def schedule_page(slug: str, schedule: str, *, by: Actor) -> Publication:
    """`schedule` is words or cron. "off" switches it off, and so does an empty one."""
    cron = "" if schedule.strip().lower() in ("", OFF) else schedules.parse(schedule)
    with publications.one_at_a_time():
        publication = publications.require_live(slug)
        publication.schedule, publication.scheduled_at = cron, timezone.now()
        publication.save(update_fields=["schedule", "scheduled_at"])
        switches.snapshot(by=by)
    return publication


def next_refresh(publication: Publication) -> datetime | None:
    if not publication.schedule:
        return None
    [due] = schedules.next_slots(
        publication.schedule, settings.HOME.config.timezone, timezone.now()
    )
    return due


@action("refresh a page", role=StaffRole.MEMBER)
def refresh_page(slug: str, *, by: Actor) -> RefreshResult:
    """Only a schedule or an admin can make it go live by itself. Anyone else asks."""
    source = RefreshSource(slug=slug)
    if by != SCHEDULER and not by.has(StaffRole.ADMIN):
        asked = workflow.ask(REFRESH, source, by=by)
        return RefreshResult(workflow.status(asked), asked)
    publication = publications.require_live(slug)
    live, proposal = publications.require_live_revision(slug), REFRESH.prepare(source)
    fresh, why = proposal.details, _why_it_waits(proposal.details, live)
    with publications.one_at_a_time():
        if publications.require_live(slug).live != publication.live:
            raise Outdated(f"{slug} was changed while it was being refreshed. Refresh it again.")
        if fresh.sha256 == live.sha256:
            workflow.withdraw(
                proposal.subject, "The figures are those of the published page again."
            )
            return RefreshResult(f"Nothing in {slug} has changed.")
        if not why:
            revision = publications.go_live(fresh, RevisionCause.REFRESH, None, by=by)
            return RefreshResult(f"Published {revision}. {publications.site_off_note()}".strip())
        if not (request := _waiting_already(proposal.subject, fresh)):
            request = workflow.file(REFRESH, source, proposal, by=by)
            workflow.announce(request)
    return RefreshResult(f"{why} {workflow.status(request)}", request)


def _why_it_waits(fresh: RenderedPages, live: RenderedPages) -> str:
    if fresh.unlabelled:
        return "It reads columns that an admin has yet to label."
    if fresh.reports and fresh.apps is not None:
        return "Its author is limited to some apps."
    if not all(report.is_public for report in fresh.reports):
        return "It reads columns that are not public."
    if _is_redefined(fresh, live):
        return "A table, view or function that it reads has changed since the page was approved."
    # An override covers the very values that the admin saw.
    if not set(fresh.findings) <= set(live.findings):
        return "An admin has to look at it first."
    return ""


def _is_redefined(fresh: RenderedPages, live: RenderedPages) -> bool:
    if not all(report.definition for report in live.reports):
        return _was_altered_since(live)
    return [each.definition for each in fresh.reports] != [each.definition for each in live.reports]


def _was_altered_since(live: RenderedPages) -> bool:
    """A revision from 0.1.0 has no definitions, so this goes by the names in the log of changes."""
    with connections.reading() as connection:
        code = AppCode.load(connection)
        altered = connection.execute(_ALTERED, [live.version]).fetchall()
    names = {name for each in live.reports for name in code.references(each.query).names}
    return any(names & (QueryReferences(name).names - {app}) for app, name in altered)


def _waiting_already(subject: str, fresh: RenderedPages) -> Request | None:
    """The same figures should not call for an admin once every hour."""
    if request := Request.objects.inbox().filter(subject=subject).first():
        waiting = REFRESH.details_of(request)
        is_same = (waiting.sha256, waiting.reports) == (fresh.sha256, fresh.reports)
        if is_same and list(map(str, waiting.findings)) == list(map(str, fresh.findings)):
            return request
    return None


def schedule_switches() -> Iterator[switches.Switch]:
    for slug, cron in Publication.objects.exclude(live=None).values_list("slug", "schedule"):
        yield switches.Switch(
            f"page.schedule:{slug}",
            f"The schedule of the page {slug}",
            read=partial(str, cron or OFF),
            write=partial(_set, slug),
            initial=OFF,
        )


def _set(slug: str, cron: str, by: Actor) -> None:
    schedule_page(slug, cron, by=by)
