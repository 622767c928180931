"""Publishing pages and looking them up. Drafts and refreshes have modules of their own."""

from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from apps.console.approvals import checks, workflow
from apps.console.approvals.models import Request, RequestState
from apps.core import hints
from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import InvalidInput, Outdated, Refusal
from apps.core.surfaces import Database
from apps.core.text import counted
from apps.publishing import outbox, page_source, publications, visibility
from apps.publishing.dashboards import actions as dashboards
from apps.publishing.dashboards.models import Dashboard
from apps.publishing.dashboards.source import is_dashboard
from apps.publishing.models import Delivery, Publication
from apps.publishing.page_requests import KINDS, PUBLISH, ROLLBACK, RollbackSource, waiting_requests
from apps.publishing.page_source import PageSource
from apps.site import pages
from apps.tables import labels
from apps.tables.catalog import Label
from apps.tables.names import ColumnName


@dataclass(frozen=True)
class SubmittedPage:
    slug: str
    notes: list[str]
    request: Request


@dataclass(frozen=True)
class PublishedPage:
    slug: str
    url: str
    site_is_off: bool
    request: int
    revision: int | None
    pages: list[str]
    notes: list[str]
    message: str


@dataclass(frozen=True)
class ListedPage:
    slug: str
    title: str
    revision: int | None
    schedule: str
    url: str | None
    taken_down: str


@dataclass(frozen=True)
class PageList:
    pages: list[ListedPage]
    #: How many changes the site has yet to get.
    backlog: int
    site_is_off: bool
    #: Their slugs.
    dashboards: list[str]


@dataclass(frozen=True)
class ListedRevision:
    revision: int
    live: bool
    cause: str
    by: str
    at: datetime
    request: int | None
    sha256: str


@dataclass(frozen=True)
class RevisionList:
    slug: str
    revisions: list[ListedRevision]
    site_is_off: bool


@dataclass(frozen=True)
class RevisionSource:
    slug: str
    revision: int
    files: dict[str, str]
    is_folder: bool


@action("submit a page", role=StaffRole.MEMBER, limited=True)
def submit_page(source: PageSource, wait: float = workflow.PATIENCE, *, by: Actor) -> SubmittedPage:
    """One with `access: staff` is saved as a dashboard, and waits for nobody."""
    for_staff = is_dashboard(source)
    outline = page_source.outline(source, for_staff=for_staff)
    request = workflow.ask(dashboards.KIND if for_staff else PUBLISH, source, by=by, wait=wait)
    return SubmittedPage(outline.slug, outline.notes, request)


@action("check a page", role=StaffRole.MEMBER, limited=True)
def check_page(source: PageSource, wait: float = workflow.PATIENCE, *, by: Actor) -> checks.Verdict:
    for_staff = is_dashboard(source)
    notes = page_source.outline(source, for_staff=for_staff).notes
    verdict = checks.run(dashboards.KIND if for_staff else PUBLISH, source, by=by, wait=wait)
    return verdict.model_copy(update={"notes": notes})


@action("approve and publish a page", role=StaffRole.ADMIN)
def publish_page(source: PageSource, override: str = "", *, by: Actor) -> PublishedPage:
    """It returns when the page is live: on the site or, with `access: staff`, in the Console."""
    if is_dashboard(source):
        done = submit_page(source, by=by)
        url, asked = dashboards.url_of(done.slug), done.request
        return PublishedPage(done.slug, url, False, asked.pk, None, [], done.notes, asked.message)
    return _published(workflow.ask_and_approve(PUBLISH, source, by=by, override=override))


@action("ask for a rollback", role=StaffRole.MEMBER)
def request_rollback(source: RollbackSource, *, by: Actor) -> Request:
    return workflow.ask(ROLLBACK, source, by=by)


@action("roll a page back", role=StaffRole.ADMIN)
def roll_back_page(source: RollbackSource, override: str = "", *, by: Actor) -> PublishedPage:
    return _published(workflow.ask_and_approve(ROLLBACK, source, by=by, override=override))


@action("unpublish a page", role=StaffRole.ADMIN)
def unpublish_page(slug: str, *, by: Actor, confirm: Confirm) -> Publication:
    """Its revisions stay, so a rollback brings it back. What waits to publish it is withdrawn."""
    publication = publications.require_live(slug)
    question = _unpublish_question(publication)
    confirm(question)
    with publications.one_at_a_time():
        publication = publications.require_live(slug)
        if _unpublish_question(publication) != question:
            raise Outdated(f"{publication} changed just now. Look at it again.")
        outbox.send(publication, None, publication.live_slugs)
        publication.save_as_unpublished(by.name)
        for kind in KINDS.values():
            why = f"{by.name} unpublished the page."
            workflow.withdraw(kind.subject(publication.slug), why, by=by)
    _require_delivered(publication.slug)
    return publication


@action("list pages")
def list_pages(*, by: Actor) -> PageList:
    is_off, listed = publications.site_is_off(), []
    for each in Publication.objects.all():
        url = None if is_off else publications.address_of(each)
        listed.append(
            ListedPage(each.slug, each.title, each.live, each.schedule, url, each.taken_down)
        )
    return PageList(
        listed,
        Delivery.objects.count(),
        is_off,
        [d.slug for d in dashboards.list_dashboards(by=by)],
    )


@action("list a page's revisions")
def list_revisions(slug: str, *, by: Actor) -> RevisionList:
    page = Publication.objects.named(slug)
    revisions = [
        ListedRevision(r.number, r.number == page.live, r.cause, r.by, r.at, r.request_id, r.sha256)
        for r in page.revisions.all()
    ]
    return RevisionList(page.slug, revisions, publications.site_is_off())


@action("read a page's Markdown")
def read_source(slug: str, revision: int | None = None, *, by: Actor) -> RevisionSource:
    """It holds no results, so anyone can mend a page that was taken down.

    A slug that has never been on the site may be a dashboard's.
    """
    if is_only_a_dashboard(slug):
        found = dashboards.read_dashboard(slug, revision, by=by)
        return RevisionSource(slug, found.number, {f"{slug}.md": found.text}, is_folder=False)
    publication = Publication.objects.named(slug)
    number = revision or publication.last
    source = publications.load_revision(publication, number).source
    if number != publication.live or by.is_agent:
        visibility.require_visible(visibility.why_text_is_withheld(source.texts, by=by))
    return RevisionSource(publication.slug, number, source.texts, source.folder is not None)


@action("label a column that SQL made", role=StaffRole.ADMIN)
def label_for_review(number: int, answers: dict[str, str], *, by: Actor) -> list[str]:
    """Label all the columns that hold a request, or none, and say what that took down."""
    asked, notes = Request.objects.numbered(number), []
    if asked.state != RequestState.HELD or asked.kind not in KINDS:
        raise Outdated(f"Request {number} waits for no labels.")
    names = KINDS[asked.kind].details_of(asked).unlabelled
    if missing := [name for name in names if answers.get(name) not in labels.CHOICES]:
        raise InvalidInput(f"Choose a label for {', '.join(missing)}.")
    with transaction.atomic(using=Database.CONSOLE.alias):
        for name in names:
            # Someone may have raised it since the review was opened.
            if labels.current(column := ColumnName.parse(name)) is Label.UNLABELLED:
                notes += labels.label_column(column, Label(answers[name]), by=by).notes
    return notes


def is_only_a_dashboard(slug: str) -> bool:
    return (
        Dashboard.objects.filter(slug=slug).exists()
        and not Publication.objects.filter(slug=slug).exists()
    )


def _unpublish_question(publication: Publication) -> str:
    count = counted(len(publication.live_slugs), "page")
    lines = [f"Take {publication} off the site ({count}, with any downloads)? Its revisions stay."]
    if publication.schedule:
        lines.append("Its schedule is switched off.")
    for asked in waiting_requests(publication.slug):
        lines.append(f"Request {asked.pk}, from {asked.asked_by}, is withdrawn.")
    return "\n".join(lines)


def _published(request: Request) -> PublishedPage:
    rendered = PUBLISH.details_of(request)
    _require_delivered(rendered.slug)
    return PublishedPage(
        slug=rendered.slug,
        url=pages.url_of(rendered.slugs[0]),
        site_is_off=publications.site_is_off(),
        request=request.pk,
        revision=Publication.objects.named(rendered.slug).live,
        pages=rendered.slugs,
        notes=rendered.notes,
        message=request.message,
    )


def _require_delivered(slug: str) -> None:
    if stuck := Delivery.objects.filter(publication=slug).last():
        raise Refusal(
            f"The change is recorded, but has not reached the site: {stuck.error}. The worker "
            f"tries again every few seconds, and {hints.command('page list')} shows the backlog.",
            code="undelivered",
        )
