"""Keeping a checked request, and retiring those that it replaces."""

from typing import Any

from django.utils import timezone
from pydantic import BaseModel

from apps.console.approvals.kinds import Kind, Proposal, Source, all_kinds
from apps.console.approvals.models import IN_INBOX, MAX_SOURCE_LENGTH, Request, State
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.store import notifications


def as_text(source: BaseModel) -> str:
    text = source.model_dump_json()
    if len(text) > MAX_SOURCE_LENGTH:
        raise Refusal(f"A request holds at most {MAX_SOURCE_LENGTH:,} characters. Split this one.")
    return text


def file(kind: Kind[Source, Any], source: Source, proposal: Proposal[Any], *, by: Actor) -> Request:
    """Keep a request that the Console has prepared itself. Call it in a transaction."""
    request = Request.objects.create(kind=kind.name, source=as_text(source), asked_by=by.name)
    record(request, proposal)
    return request


def record(request: Request, proposal: Proposal[Any]) -> None:
    request.title, request.subject = proposal.title[:300], proposal.subject
    request.details = proposal.details.model_dump(mode="json")
    request.findings = list(proposal.findings)
    request.digest = request.compute_digest()
    request.state = State.HELD if proposal.obstacle else State.WAITING
    request.message = proposal.obstacle
    request.save()
    # The agent's requests may be checked out of order, so the newest need not be this one.
    newest = successor(request) or request
    void(request.subject, f"Request {newest.pk} replaced it.", before=newest.pk)
    request.refresh_from_db(fields=["state", "message"])


def successor(request: Request) -> Request | None:
    later = Request.objects.filter(subject=request.subject, pk__gt=request.pk)
    return later.filter(state__in=[*IN_INBOX, State.APPROVED]).first()


def void(
    subject: str, why: str, *, before: int | None = None, sparing: Request | None = None
) -> int:
    """Take what waits on `subject` out of the inbox, because it is out of date."""
    waiting = Request.objects.inbox().filter(subject=subject)
    if before is not None:
        waiting = waiting.filter(pk__lt=before)
    if sparing is not None:
        waiting = waiting.exclude(pk=sparing.pk)
    for request in waiting:
        settle(request)
    return waiting.update(state=State.VOID, message=why, details=None, decided_at=timezone.now())


def announce(request: Request) -> None:
    """Tell the admins that the request waits for them."""
    if request.state in IN_INBOX:
        body = "\n".join([f"{request.asked_by} asks for approval.", *request.findings])
        notifications.notify(request.title, body, link=request.url, key=_key(request))


def settle(request: Request) -> None:
    notifications.settle(_key(request))
    if kind := all_kinds().get(request.kind):
        kind.forget(request)


def _key(request: Request) -> str:
    return f"request:{request.pk}"
