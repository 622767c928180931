"""Putting a rendition on the site, and taking it off again."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import DatabaseError, connections, transaction

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.publishing import closed_columns, outbox
from apps.publishing.models import Delivery, Draft, Publication, Revision, RevisionCause
from apps.publishing.rendered_pages import RenderedPages
from apps.site import pages
from apps.site.models import Mode, Site
from apps.store import lineage

#: Of the revisions that no person approved. The others are kept for good.
REFRESHES_KEPT = 100
#: Who is on record as having taken down a page whose column was closed.
GATE = Actor("the gate", StaffRole.MEMBER)
SITE_IS_OFF = "The site is off, so nobody can read it. `bulkhead site mode open` opens it."


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """A slug can pass between a folder and a page, so a lock on one row would not order changes."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        with connections[Database.CONSOLE.alias].cursor() as cursor:
            cursor.execute("LOCK TABLE publishing_publication IN EXCLUSIVE MODE")
        yield


def go_live(
    rendition: RenderedPages, cause: RevisionCause, request: Request | None, *, by: Actor
) -> Revision:
    """The caller has the authority: an approval, or a refresh that needs none."""
    with one_at_a_time():
        require_free_slugs(rendition)
        # Under the lock, so that a label rises either before this or with the page to take down.
        closed_columns.require_open(rendition)
        publication = Publication.objects.filter(slug=rendition.slug).first()
        publication = publication or Publication(slug=rendition.slug)
        removed = sorted(set(publication.live_slugs) - set(rendition.slugs))
        publication.live = publication.last = publication.last + 1
        publication.title, publication.live_slugs = rendition.title, rendition.slugs
        publication.is_folder = rendition.manuscript.folder is not None
        publication.taken_down = ""
        if cause is RevisionCause.ROLLBACK:
            publication.schedule = ""  # The next refresh would undo the rollback.
        _save(publication, f"Revision {publication.live} was published.", request, by)
        revision = publication.revisions.create(
            number=publication.live,
            rendition=rendition.model_dump(mode="json"),
            sha256=rendition.sha256,
            cause=cause,
            request=request,
            by=by.name,
        )
        outbox.send(publication, revision, removed)
        lineage.record_page(
            rendition.slug,
            tables=rendition.read,
            sha256=revision.sha256,
            by=by,
            computed_at=rendition.pages[0].published_at,
            read=rendition.tables_read,
        )
        Draft.objects.filter(slug=rendition.slug, text=rendition.manuscript.text).delete()
        stale = publication.revisions.filter(request=None).values("pk")[REFRESHES_KEPT:]
        Revision.objects.filter(pk__in=stale, deliveries=None).delete()
    return revision


def unpublish(slug: str, *, by: Actor) -> Publication:
    """Its revisions stay, so a rollback brings it back."""
    by.require(StaffRole.ADMIN, "unpublish a page")
    with one_at_a_time():
        publication = require_live(slug)
        outbox.send(publication, None, publication.live_slugs)
        publication.live, publication.live_slugs, publication.schedule = None, [], ""
        _save(publication, f"{by.name} unpublished the page.", None, by)
    return publication


def take_down(slug: str, why: str, way_back: str) -> str:
    """Unpublish a page for the gate, and say so. The caller has the lock, and then delivers."""
    publication = require_live(slug)
    Delivery.objects.create(publication=publication, removed=publication.live_slugs)
    schedule = f" Its schedule ({publication.schedule}) is off." if publication.schedule else ""
    publication.taken_down = f"{why}{schedule} {way_back}"
    publication.live, publication.live_slugs, publication.schedule = None, [], ""
    _save(publication, f"The page was taken down: {why}", None, GATE)
    return _taken_down(publication)


def site_is_off() -> bool:
    try:
        return Site.current().mode == Mode.OFF
    except DatabaseError:
        return False


def announce(revision: Revision, slug: str) -> str:
    """Say that a revision is published, and where visitors find it if they can."""
    if site_is_off():
        return f"Published {revision}. {SITE_IS_OFF}"
    return f"Published {revision}: {address(slug) or 'it reaches the site when site_db is back.'}"


def address(slug: str) -> str | None:
    """None while site_db is down, which must not stop a decision: the outbox catches up."""
    try:
        return pages.url_of(slug)
    except DatabaseError:
        return None


def address_of(publication: Publication) -> str | None:
    """That of its first page, while it is live."""
    return address(publication.live_slugs[0]) if publication.live else None


def require_live(slug: str) -> Publication:
    publication = Publication.objects.named(slug)
    if publication.taken_down:
        raise Refusal(_taken_down(publication))
    if publication.live is None:
        back = f"`bulkhead page rollback {publication}` brings it back"
        raise Refusal(f"{publication} is unpublished. {back}.")
    return publication


def require_free_slugs(rendition: RenderedPages) -> None:
    others = Publication.objects.exclude(slug=rendition.slug)
    if other := others.filter(live_slugs__has_any_keys=rendition.slugs).first():
        taken = min(set(other.live_slugs) & set(rendition.slugs))
        raise Refusal(
            f"{taken} is published as part of {other}. Change the slug, or unpublish {other}."
        )


def live_rendition(slug: str) -> RenderedPages | None:
    publication = Publication.objects.filter(slug=slug).first()
    if publication is None or publication.live is None:
        return None
    return rendition_of(publication, publication.live)


def require_live_rendition(slug: str) -> RenderedPages:
    publication = require_live(slug)
    return rendition_of(publication, publication.last)


def rendition_of(publication: Publication, number: int) -> RenderedPages:
    return RenderedPages.model_validate(publication.revision(number).rendition)


def _taken_down(publication: Publication) -> str:
    what = "folder" if publication.is_folder else "page"
    return f"The {what} {publication} is taken down, with its downloads: {publication.taken_down}"


def _save(publication: Publication, what: str, request: Request | None, by: Actor) -> None:
    publication.changed_by = by.name
    publication.save()
    workflow.withdraw(f"refresh:{publication}", what, sparing=request)
