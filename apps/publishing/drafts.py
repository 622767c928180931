"""What staff type in the Console's editor."""

import hashlib

from django.db import transaction

from apps.console.approvals import workflow
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.surfaces import Database
from apps.publishing import page_settings, page_source, publications, visibility
from apps.publishing.models import Draft, Publication
from apps.publishing.page_requests import PUBLISH
from apps.publishing.page_source import PageSource


def manuscript_of(text: str, slug: str | None = None) -> PageSource:
    return PageSource(texts={"": text}, slug=slug)


def fingerprint(text: str) -> str:
    """An editor keeps that of the text that it opened, to notice someone else's save."""
    return hashlib.sha256(text.encode()).hexdigest()


def text_of(slug: str, *, by: Actor) -> str:
    """The draft, or else what was last published."""
    if draft := Draft.objects.filter(slug=slug).first():
        why_not = visibility.why_text_is_withheld({"": draft.text}, by=by, author=draft.edited_by)
        visibility.require_visible(why_not)
        return draft.text
    publication = Publication.objects.named(slug)
    return editable(published(publication, publication.last, by=by))


def published(publication: Publication, number: int, *, by: Actor) -> PageSource:
    """A revision's Markdown. It has no results, so anyone can mend a page that was taken down."""
    manuscript = publications.rendition_of(publication, number).manuscript
    if number != publication.live:
        visibility.require_visible(visibility.why_text_is_withheld(manuscript.texts, by=by))
    return manuscript


def editable(manuscript: PageSource) -> str:
    if manuscript.folder is not None:
        raise Refusal("A folder is edited as files. Then run `bulkhead page submit FOLDER`.")
    return manuscript.text


def save(text: str, *, slug: str | None = None, seen: str = "", by: Actor) -> Draft:
    """`slug` holds unless the text names another. What waits for approval is void from now on."""
    by.require(StaffRole.MEMBER, "write a page")
    settings, _ = page_settings.split(text)
    [sheet] = page_source.outline(manuscript_of(text, settings.slug or slug)).sheets
    slug = sheet.slug
    with transaction.atomic(using=Database.CONSOLE.alias):
        other = Draft.objects.select_for_update().filter(slug=slug).exclude(text=text).first()
        if other and fingerprint(other.text) != seen:
            raise Refusal(
                f"{other.edited_by} has saved another draft of {slug}. Copy your text, and open "
                "that draft from Pages, or choose another slug."
            )
        draft = Draft(slug=slug, title=sheet.title, text=text, edited_by=by.name)
        draft.save()
        workflow.withdraw(
            PUBLISH.subject(slug), f"{by.name} edited the page, so it needs a new review."
        )
    return draft


def discard(slug: str, *, by: Actor) -> None:
    by.require(StaffRole.MEMBER, "discard a draft")
    if not Draft.objects.filter(slug=slug).delete()[0]:
        raise NotFound(f"{slug} has no draft.")
