"""What staff type in the Console's editor. A save never replaces what its author has not seen."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime

from django.template.loader import render_to_string
from pydantic import BaseModel

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Outdated, Refusal
from apps.publishing import actions, diffs, page_settings, page_source, publications, visibility
from apps.publishing.diffs import TextDiff
from apps.publishing.models import Draft, Publication, Revision
from apps.publishing.page_requests import PUBLISH
from apps.publishing.page_source import PageSource


class EditorState(BaseModel, frozen=True):
    """What a page had when an editor was opened. The editor sends it back with each save."""

    revision: int = 0
    #: A hash of its draft.
    draft: str = ""
    #: The request that waited to publish it.
    request: int = 0


NEW = EditorState()


@dataclass(frozen=True)
class OpenedPage:
    text: str
    seen: EditorState


def source_of(text: str, slug: str | None = None) -> PageSource:
    """Only a text from the editor has no file name."""
    return PageSource(texts={"": text}, slug=slug)


def waiting_request(slug: str) -> Request | None:
    return Request.objects.inbox().filter(subject=PUBLISH.subject(slug)).first()


@action("write a page", role=StaffRole.MEMBER, agent=False)
def open_editor(slug: str = "", request: int | None = None, *, by: Actor) -> OpenedPage:
    """Start from the request's text, or else the draft, or else what was last published."""
    if not slug:
        return OpenedPage(render_to_string("publishing/new_page.md"), NEW)
    now, draft = _current_state(slug), Draft.objects.filter(slug=slug).first()
    if request is not None:
        asked = Request.objects.numbered(request)
        text = _submitted_text(asked, by)
        revision = _revision_at(slug, asked.asked_at)
        seen = {"revision": revision, "draft": _hash(text), "request": request}
    elif draft:
        text = _visible(draft.text, draft.edited_by, by)
        seen = {"revision": _revision_at(slug, draft.edited_at), "draft": _hash(text)}
    else:
        text, seen = _published_text(slug, now.revision, by), {"draft": ""}
    return OpenedPage(text, now.model_copy(update=seen))


@action("write a page", role=StaffRole.MEMBER, agent=False)
def save_draft(text: str, slug: str = "", seen: EditorState = NEW, *, by: Actor) -> Draft:
    """`slug` is the page that was opened. A text that names another is saved as a new page.

    If the page has changed since `seen`, the refusal has the `changes`, and the `seen` with which
    a second save replaces them.
    """
    settings, _ = page_settings.split(text)
    [page] = page_source.outline(source_of(text, settings.slug or slug)).pages
    now = _current_state(page.slug)
    if page.slug != slug:
        _require_new(page.slug, text, now)
    elif changes := list(_unseen_changes(slug, text, seen, now, by)):
        raise Outdated(
            f"{slug} has changed since your text was begun, so nothing was saved. Work the "
            "changes shown above into your text, and save again. That replaces theirs.",
            changes=list(map(asdict, changes)),
            seen=now.model_dump(),
        )
    with publications.one_at_a_time():
        if _current_state(page.slug) != now:
            raise Outdated(f"Someone changed {page.slug} just now. Save again to see what.")
        draft = Draft(slug=page.slug, title=page.title, text=text, edited_by=by.name)
        draft.save()
    return draft


@action("submit a page", role=StaffRole.MEMBER, agent=False)
def submit_draft(text: str, slug: str, *, by: Actor) -> Request:
    """`text` was saved as the draft, and may since have waited long for a worker."""
    if not (draft := Draft.objects.filter(slug=slug).first()):
        raise Outdated(f"The draft of {slug} is gone, so it was not submitted.")
    now = _current_state(slug)
    seen = now.model_copy(update={"revision": _revision_at(slug, draft.edited_at)})
    if any(_unseen_changes(slug, text, seen, now, by)):
        raise Outdated(f"Another text of {slug} was published meanwhile. Submit yours again.")
    return workflow.ask(PUBLISH, source_of(text, slug), by=by)


@action("discard a draft", role=StaffRole.MEMBER, agent=False)
def discard_draft(slug: str, *, by: Actor, confirm: Confirm) -> Draft:
    """A request that was submitted from this very draft goes with it. Any other stays."""
    now = _current_state(slug)
    if not (draft := Draft.objects.filter(slug=slug).first()):
        raise NotFound(f"{slug} has no draft.")
    question = f"Discard the draft of {slug} that {draft.edited_by} saved? It cannot be restored."
    asked = waiting_request(slug)
    if asked and PUBLISH.source_of(asked).texts != {"": draft.text}:
        asked = None
    if asked:
        question += f"\nRequest {asked.pk}, from {asked.asked_by}, is withdrawn."
    confirm(question, now.draft)
    with publications.one_at_a_time():
        if _current_state(slug) != now:
            raise Outdated(f"Someone changed {slug} just now. Look at it again.")
        Draft.objects.filter(slug=slug).delete()
        if asked:
            workflow.withdraw(asked.subject, f"{by.name} discarded the draft.", by=by)
    return draft


def _current_state(slug: str) -> EditorState:
    publication, asked = Publication.objects.filter(slug=slug).first(), waiting_request(slug)
    draft = Draft.objects.filter(slug=slug).first()
    return EditorState(
        revision=publication.last if publication else 0,
        draft=_hash(draft.text) if draft else "",
        request=asked.pk if asked else 0,
    )


def _require_new(slug: str, text: str, now: EditorState) -> None:
    is_own = now.draft == _hash(text)  # The same form, sent again.
    in_folder = Publication.objects.filter(live_slugs__has_key=slug).exists()
    if now.revision or in_folder or ((now.draft or now.request) and not is_own):
        raise Refusal(
            f"Another page has the slug {slug}. Give yours another, as `slug:` in the front "
            "matter. To change that page, open it from Pages or the Inbox.",
            code="slug_taken",
        )


def _unseen_changes(
    slug: str, text: str, seen: EditorState, now: EditorState, by: Actor
) -> Iterator[TextDiff]:
    """What others have published, saved or submitted since `seen`, and that `text` would undo."""
    if now == seen:
        return
    # Of a draft only the hash is known, so the others are then compared with what was typed.
    before, known = text, {_hash(text), seen.draft}
    with suppress(NotAllowed):
        # An unattended refresh may have been deleted. It had the text of the revision before it.
        if base := Revision.objects.filter(publication=slug, number__lte=seen.revision).first():
            before = _published_text(slug, base.number, by)
    others = {}
    if (
        now.revision != seen.revision
        and (live := _published_text(slug, now.revision, by)) != before
    ):
        others["Published"] = before, live
    opened = text if seen.draft else before
    if draft := Draft.objects.filter(slug=slug).first():
        others[f"Saved as a draft by {draft.edited_by}"] = opened, draft.text
        if _hash(draft.text) not in known:
            _visible(draft.text, draft.edited_by, by)
    if now.request not in (0, seen.request):
        asked = Request.objects.numbered(now.request)
        others[f"Submitted by {asked.asked_by}"] = opened, _submitted_text(asked, by)
    for title, (old, new) in others.items():
        if _hash(new) not in known:
            known.add(_hash(new))
            title += ", compared with your text" if old == text else ""
            yield from diffs.compare(title, old.splitlines(), new.splitlines())


def _revision_at(slug: str, moment: datetime) -> int:
    revision = Revision.objects.filter(publication=slug, at__lte=moment).first()
    return revision.number if revision else 0


def _published_text(slug: str, number: int, by: Actor) -> str:
    found = actions.read_source(slug, number, by=by)
    return _only_text(found.files, found.is_folder)


def _submitted_text(asked: Request, by: Actor) -> str:
    if asked.kind != PUBLISH.name or not asked.source:
        raise NotFound(f"Request {asked.pk} holds no page.")
    source = PUBLISH.source_of(asked)
    return _visible(_only_text(source.texts, source.folder is not None), asked.asked_by, by)


def _only_text(texts: dict[str, str], is_folder: bool) -> str:
    if is_folder:
        raise Refusal("This is a folder, which is edited as files. The agent can do that for you.")
    [text] = texts.values()
    return text


def _visible(text: str, author: str, by: Actor) -> str:
    visibility.require_visible(visibility.why_text_is_withheld({"": text}, by=by, author=author))
    return text


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
