"""Putting rendered pages on the site, and taking them off again."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import DatabaseError, connections, transaction

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core import hints, schedules
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.publishing import closed_columns, outbox
from apps.publishing.models import Delivery, Draft, Publication, Revision, RevisionCause
from apps.publishing.rendered_pages import RenderedPages
from apps.site import pages
from apps.site.models import Site, SiteMode
from apps.store import lineage

#: Of the revisions that no person approved. The others are kept for good.
REFRESHES_KEPT = 100
#: Who is on record as having taken down a page whose column was closed.
GATE = Actor("the gate", StaffRole.MEMBER)


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """A slug can pass between a folder and a page, so a lock on one row would not order changes."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        with connections[Database.CONSOLE.alias].cursor() as cursor:
            cursor.execute("LOCK TABLE publishing_publication IN EXCLUSIVE MODE")
        yield


def go_live(
    rendered: RenderedPages, cause: RevisionCause, request: Request | None, *, by: Actor
) -> Revision:
    """The caller has the authority: an approval, or a refresh that needs none."""
    with one_at_a_time():
        require_free_slugs(rendered)
        # Under the lock, so that a label rises either before this or with the page to take down.
        closed_columns.require_open(rendered)
        publication = Publication.objects.filter(slug=rendered.slug).first()
        publication = publication or Publication(slug=rendered.slug)
        removed = sorted(set(publication.live_slugs) - set(rendered.slugs))
        publication.live = publication.last = publication.last + 1
        publication.title, publication.live_slugs = rendered.title, rendered.slugs
        publication.is_folder = rendered.source.folder is not None
        publication.taken_down = ""
        if cause is RevisionCause.ROLLBACK:
            publication.schedule = ""  # The next refresh would undo the rollback.
        publication.changed_by = by.name
        publication.save()
        why = f"Revision {publication.live} was published."
        workflow.withdraw(f"refresh:{publication}", why, by=by, sparing=request)
        revision = publication.revisions.create(
            number=publication.live,
            rendition=rendered.model_dump(mode="json"),
            sha256=rendered.sha256,
            cause=cause,
            request=request,
            by=by.name,
        )
        outbox.send(publication, revision, removed)
        lineage.record_page(
            rendered.slug,
            tables=rendered.read,
            sha256=revision.sha256,
            by=by,
            computed_at=rendered.pages[0].published_at,
            read=rendered.tables_read,
        )
        Draft.objects.filter(slug=rendered.slug, text=rendered.source.text).delete()
        stale = publication.revisions.filter(request=None).values("pk")[REFRESHES_KEPT:]
        Revision.objects.filter(pk__in=stale, deliveries=None).delete()
    return revision


def take_down(slug: str, why: str, way_back: str) -> str:
    """Unpublish a page for the gate, and say so. The caller has the lock, and then delivers."""
    publication = require_live(slug)
    Delivery.objects.create(publication=publication, removed=publication.live_slugs)
    if words := schedules.describe(publication.schedule):
        way_back = f"Its schedule ({words}) is off. {way_back}"
    publication.taken_down = f"{why} {way_back}"
    publication.save_as_unpublished(GATE.name)
    # A waiting edit may be the very one that mends it.
    workflow.withdraw(f"refresh:{publication}", f"The page was taken down: {why}")
    return _taken_down(publication)


def site_is_off() -> bool:
    try:
        return Site.current().mode == SiteMode.OFF
    except DatabaseError:
        return False


def site_off_note() -> str:
    """What to say in place of an address while the site is off, and otherwise nothing."""
    opener = hints.command("site mode", "open")
    return f"The site is off, so nobody can read it. {opener} opens it." if site_is_off() else ""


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
        back = hints.command("page rollback", publication)
        raise Refusal(f"{publication} is unpublished. {back} can bring it back.")
    return publication


def require_free_slugs(rendered: RenderedPages) -> None:
    others = Publication.objects.exclude(slug=rendered.slug)
    if other := others.filter(live_slugs__has_any_keys=rendered.slugs).first():
        taken = min(set(other.live_slugs) & set(rendered.slugs))
        raise Refusal(
            f"{taken} is published as part of {other}. Change the slug, or unpublish {other}."
        )


def load_live(slug: str) -> RenderedPages | None:
    publication = Publication.objects.filter(slug=slug).first()
    if publication is None or publication.live is None:
        return None
    return load_revision(publication, publication.live)


def require_live_revision(slug: str) -> RenderedPages:
    publication = require_live(slug)
    return load_revision(publication, publication.last)


def load_revision(publication: Publication, number: int) -> RenderedPages:
    return RenderedPages.model_validate(publication.revision(number).rendition)


def _taken_down(publication: Publication) -> str:
    what = "folder" if publication.is_folder else "page"
    return f"The {what} {publication} is taken down, with its downloads: {publication.taken_down}"
