"""A request's life: it is filed, checked by the Console, and then decided or withdrawn.

Whoever asked learns how it ended. A person gets a notice, and the agent reads
`Request.objects.setbacks`, so a request's `message` and `reason` hold only what the agent may see.
"""

import logging
import time
from datetime import timedelta
from typing import Annotated, Any

import psycopg
from django.conf import settings
from django.db import connections, transaction
from django.db.models import F, Q
from django.utils import timezone
from pydantic import BaseModel, Field

from apps.console.approvals import kinds
from apps.console.approvals.kinds import Proposal, RequestKind, SourceT
from apps.console.approvals.models import (
    IN_INBOX,
    MAX_SOURCE_LENGTH,
    UNDECIDED,
    Request,
    RequestState,
)
from apps.console.models import Staff
from apps.console.tokens.authentication import actor_named
from apps.console.tokens.models import Token
from apps.core import hints, postgres
from apps.core.actions import action
from apps.core.actors import RESERVED_NAMES, Actor, StaffRole
from apps.core.errors import NotAllowed, Outdated, Overloaded, Refusal
from apps.core.locks import try_lock
from apps.core.surfaces import Account, Database
from apps.store import notifications

logger = logging.getLogger(__name__)

#: How many seconds the agent waits for the Console's verdict.
PATIENCE = 45
RESEND_AFTER = timedelta(seconds=30)
#: A request may be what kills the worker that checks it.
MAX_ATTEMPTS = 3
#: An agent or a program in a loop must not bury what people have to read.
MAX_WAITING = 200
PICKED_UP_AT_ONCE = 20


# Filing


def ask(
    kind: RequestKind[SourceT, Any], source: SourceT, *, by: Actor, wait: float = PATIENCE
) -> Request:
    """Put a request in the inbox, or raise the refusal that checking it met.

    An agent's is checked by the Console. If that takes longer than `wait`, it is returned still
    `submitted`. So an agent must not call this inside a transaction.
    """
    by.require(StaffRole.MEMBER, "ask for approval")
    if by.is_agent:
        number = _insert(kind.name, _as_text(source), by)
        if wait and settings.SURFACE is Account.CONSOLE:
            check(number)
        return _await_verdict(number, wait)
    if by.is_token:
        _require_room(by)
    proposal = kind.prepare_for(source, by)
    with transaction.atomic(using=Database.CONSOLE.alias):
        request = file(kind, source, proposal, by=by)
        _pass_on(request, kind, by)
    return request


def ask_and_approve(
    kind: RequestKind[SourceT, Any], source: SourceT, *, by: Actor, override: str = ""
) -> Request:
    """An admin's own request, on the record like any other. A refusal leaves no trace."""
    by.require(StaffRole.ADMIN, "approve a request")
    proposal = kind.prepare_for(source, by)
    if proposal.obstacle:
        raise Refusal(proposal.obstacle)
    with transaction.atomic(using=Database.CONSOLE.alias):
        return approve_request(file(kind, source, proposal, by=by).pk, by=by, override=override)


def file(
    kind: RequestKind[SourceT, Any], source: SourceT, proposal: Proposal[Any], *, by: Actor
) -> Request:
    """Keep a request that the Console has prepared itself. Call it in a transaction."""
    request = Request.objects.create(
        kind=kind.name,
        source=_as_text(source),
        asked_by=by.name,
        by_agent=by.is_agent,
        apps=by.app_list,
    )
    _record(request, proposal)
    return request


def _pass_on(request: Request, kind: RequestKind[Any, Any], asker: Actor) -> None:
    if kind.needs_approval:
        announce(request)
    elif request.state == RequestState.WAITING:
        request.message = kind.apply(kind.details_of(request), request, by=asker)
        _close(request, RequestState.APPROVED, None)


def announce(request: Request) -> None:
    """Tell the admins that the request waits for them."""
    if request.state in IN_INBOX:
        token = Token.objects.filter(name=request.asked_by).first()
        who = f"{token}, {token.described}," if token else request.asked_by
        body = "\n".join([f"{who} asks for approval.", *request.findings])
        notifications.notify(
            request.title,
            body,
            headline=f"Request {request.pk}, from {request.asked_by}, waits for approval",
            link=request.url,
            key=f"request:{request.pk}",
        )


def status(request: Request) -> str:
    """Where a request that was just filed stands, for whoever filed it."""
    match request.state:
        case RequestState.SUBMITTED:
            look = f"{hints.command('requests show', request.pk)} will have the verdict"
            return f"Request {request.pk} is filed, and the Console has yet to check it; {look}."
        case RequestState.WAITING | RequestState.HELD:
            lines = [f"Request {request.pk} waits for an admin: {request.url}", request.message]
            return "\n".join(filter(None, [*lines, *request.findings]))
        case RequestState.APPROVED if not request.decided_by:
            return f"Request {request.pk} needed no approval. {request.message}"
    return f"Request {request.pk} is {request.state}. {request.message}"


def _require_room(asker: Actor) -> None:
    if Request.objects.inbox().filter(asked_by=asker.name).count() >= MAX_WAITING:
        raise Refusal(f"{MAX_WAITING} requests of {asker.name} wait. Let an admin decide on them.")


def _as_text(source: BaseModel) -> str:
    text = source.model_dump_json()
    if len(text) > MAX_SOURCE_LENGTH:
        raise Refusal(f"A request holds at most {MAX_SOURCE_LENGTH:,} characters. Split this one.")
    return text


def insert_check(kind: RequestKind[SourceT, Any], source: SourceT, by: Actor) -> int:
    return _insert(kind.name, _as_text(source), by, "file_check")


def _insert(kind: str, source: str, by: Actor, function: str = "file_request") -> int:
    """The function wants its parameters bound by the server, which Django's cursors do not do."""
    connection = connections[Database.CONSOLE.alias]
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        try:
            cursor.execute(
                f"SELECT * FROM bulkhead.{function}(%s, %s, %s)", [kind, source, by.name]
            )
        except psycopg.errors.InvalidAuthorizationSpecification as error:
            raise NotAllowed(postgres.explain(error)) from None
        except psycopg.errors.ConfigurationLimitExceeded as error:
            raise Overloaded(postgres.explain(error)) from None
        return int(next(cursor)[0])


def _await_verdict(number: int, seconds: float) -> Request:
    deadline = time.monotonic() + seconds
    request = Request.objects.numbered(number)
    while request.state == RequestState.SUBMITTED and time.monotonic() < deadline:
        time.sleep(0.2)
        request = Request.objects.numbered(number)
    if request.state == RequestState.REFUSED:
        raise Refusal(request.message, request=number)
    return request


def _record(request: Request, proposal: Proposal[Any]) -> None:
    request.title, request.subject = proposal.title[:300], proposal.subject
    request.details = proposal.details.model_dump(mode="json")
    request.findings = list(proposal.findings)
    request.digest = request.compute_digest()
    request.state = RequestState.HELD if proposal.obstacle else RequestState.WAITING
    request.message, request.decided_at = proposal.obstacle, None
    request.save()
    # The agent's requests may be checked out of order, so the newest need not be this one.
    newest = _successor(request) or request
    why = f"Request {newest.pk} replaced it."
    withdraw(request.subject, why, before=newest.pk, by=Actor(newest.asked_by, StaffRole.MEMBER))
    request.refresh_from_db(fields=["state", "message"])


def _successor(request: Request) -> Request | None:
    later = Request.objects.filter(subject=request.subject, pk__gt=request.pk)
    return later.filter(state__in=[*IN_INBOX, RequestState.APPROVED]).first()


# Checking what the agent has filed


def pick_up() -> None:
    """Hand new requests to django-q2, and again those whose task was lost."""
    from django_q.tasks import async_task  # Slow to load, and commands never get here.

    now = timezone.now()
    due = Q(picked_up_at=None) | Q(picked_up_at__lt=now - RESEND_AFTER)
    new = Request.objects.filter(due, state=RequestState.SUBMITTED).order_by("pk")
    with transaction.atomic(using=Database.CONSOLE.alias):
        for request in new.select_for_update(skip_locked=True)[:PICKED_UP_AT_ONCE]:
            Request.objects.filter(pk=request.pk).update(picked_up_at=now)
            async_task(check, request.pk)


def check(number: int) -> None:
    """Move a submitted request to the inbox, or refuse it. A task may be delivered twice."""
    submitted = Request.objects.filter(pk=number, state=RequestState.SUBMITTED)
    if not submitted.exists():
        return
    with try_lock(f"request:{number}") as taken:
        if not taken or not submitted.update(attempts=F("attempts") + 1):
            return
        try:
            _admit(Request.objects.numbered(number))
            return
        except Refusal as refusal:
            why = str(refusal)
        except Exception as error:
            logger.exception("Checking request %s failed", number)
            logs = hints.command("logs")
            why = f"An unexpected {type(error).__name__} stopped the check. See {logs}."
        submitted.update(
            state=RequestState.REFUSED, message=why, source="", decided_at=timezone.now()
        )


@action("check a request", role=StaffRole.ADMIN, agent=False)
def check_request(number: int, *, by: Actor) -> Request:
    """Check a request now, which releases a held one, or renews one that has gone stale."""
    request = Request.objects.numbered(number)
    if request.state == RequestState.SUBMITTED:
        check(number)
    elif request.state == RequestState.HELD or (
        request.state == RequestState.WAITING and kinds.named(request.kind).goes_stale
    ):
        _prepare(request)
    return Request.objects.numbered(number)


def _admit(request: Request) -> None:
    asker = asker_of(request)
    Request.objects.filter(pk=request.pk).update(apps=asker.app_list)  # To be shown a refusal.
    if request.attempts > MAX_ATTEMPTS:
        raise Refusal(f"The worker died {MAX_ATTEMPTS} times while checking this. Ask for less.")
    _require_room(asker)
    asker.require(StaffRole.MEMBER, "ask for approval")
    _prepare(request)


def asker_of(request: Request) -> Actor:
    """With the rights that they have now. A token's requests end with it, but a person's stand."""
    token = Token.objects.filter(name=request.asked_by).first()
    if token and token.created_at > request.asked_at:
        raise Refusal(f"The token {token} that asked has ended, and another has its name.")
    try:
        return actor_named(request.asked_by, as_agent=request.by_agent)
    except Refusal:
        if token or request.by_agent:
            raise
        apps = None if request.apps is None else frozenset(request.apps)
        return Actor(request.asked_by, StaffRole.VIEWER, apps=apps)


def _prepare(request: Request) -> None:
    kind, asker = kinds.named(request.kind), asker_of(request)
    proposal = kind.prepare_for(kind.source_of(request), asker)
    with transaction.atomic(using=Database.CONSOLE.alias):
        current = Request.objects.numbered(request.pk, lock=True)
        if current.state == request.state:
            current.apps = asker.app_list
            _record(current, proposal)
            if request.state == RequestState.SUBMITTED:
                _pass_on(current, kind, asker)


# Deciding


@action("list requests", limited=True)
def list_requests(
    everything: bool = False,
    limit: Annotated[int, Field(ge=1, le=100_000)] = 200,
    own: bool = False,
    *,
    by: Actor,
) -> list[Request]:
    """Newest first. Without `everything`, only those that are undecided."""
    found = Request.objects.visible_to(by)
    found = found if everything else found.filter(state__in=UNDECIDED)
    found = found.filter(asked_by=by.name) if own else found
    return [_as_told(request, by) for request in found[:limit]]


@action("see a request", limited=True)
def show_request(number: int, *, by: Actor) -> Request:
    return _as_told(Request.objects.numbered(number, by=by), by)


def _as_told(request: Request, by: Actor) -> Request:
    """What came of an approval was worded for the admin, and may hold the site's share link."""
    if by.is_limited and request.state == RequestState.APPROVED:
        request.message = ""
    return request


@action("approve a request", role=StaffRole.ADMIN, agent=False)
def approve_request(
    number: int, digest: str | None = None, override: str = "", *, by: Actor
) -> Request:
    """Carry the request out. `digest` is that of what the reviewer saw.

    If carrying it out fails, the request goes on waiting, and whoever asked is told.
    """
    check(number)
    kind = None
    try:
        with transaction.atomic(using=Database.CONSOLE.alias):
            request = Request.objects.numbered(number, lock=True)
            _require_approvable(request, digest, override.strip())
            request.reason = override.strip() if request.findings else ""
            kind = kinds.named(request.kind)
            request.message = kind.apply(kind.details_of(request), request, by=by)
            _close(request, RequestState.APPROVED, by)
    except Exception as error:
        if kind:
            why = kind.describe_failure(error) if isinstance(error, Refusal) else ""
            _note_failure(request, why, by)
        raise
    return request


@action("reject a request", role=StaffRole.MEMBER, agent=False, limited=True)
def reject_request(number: int, reason: str = "", *, by: Actor) -> Request:
    """Turn the request down. People may also withdraw their own."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        request = Request.objects.numbered(number, lock=True, by=by)
        if not may_reject(request, by):
            by.require(StaffRole.ADMIN, "reject a request")
        _require_undecided(_as_told(request, by))
        request.reason, request.message = reason.strip(), ""
        _close(request, RequestState.REJECTED, by)
        _tell_asker(request, "Rejected", f"{by.name} rejected it. {request.reason}", by)
    return request


def may_reject(request: Request, by: Actor) -> bool:
    return by.has(StaffRole.ADMIN) or (request.asked_by == by.name and not by.is_agent)


def withdraw(
    subject: str,
    why: str,
    *,
    by: Actor | None = None,
    before: int | None = None,
    sparing: Request | None = None,
) -> int:
    """Void what waits on a subject that is gone or has changed, and count it.

    Call it in the transaction that removes or changes the subject. `why` is a sentence for those
    who asked, and all but `by` get it as a notice.
    """
    waiting = Request.objects.inbox().filter(subject=subject)
    if before is not None:
        waiting = waiting.filter(pk__lt=before)
    if sparing is not None:
        waiting = waiting.exclude(pk=sparing.pk)
    with transaction.atomic(using=Database.CONSOLE.alias):
        for request in waiting.select_for_update():
            _settle(request)
            _tell_asker(request, "Withdrawn", why, by)
        return waiting.update(
            state=RequestState.VOID, message=why, details=None, decided_at=timezone.now()
        )


def _require_undecided(request: Request) -> None:
    if not request.is_undecided:
        who = f" by {request.decided_by}" if request.decided_by else ""
        said = f"Request {request.pk} is already {request.state}{who}. {request.message}"
        raise Outdated(said, state=request.state)


def _require_approvable(request: Request, digest: str | None, override: str) -> None:
    _require_undecided(request)
    name = f"Request {request.pk}"
    if request.state == RequestState.SUBMITTED:
        raise Refusal(f"{name} is still being checked. Try again in a moment.")
    if request.state == RequestState.HELD:
        check_again = hints.command("requests check", request.pk)
        then = f"Then have it checked again with {check_again}, or do both at {request.url}"
        raise Refusal(f"{name} cannot be approved yet. {request.message} {then}", code="held")
    asker_of(request)
    if newer := _successor(request):
        raise Outdated(f"{name} was replaced by request {newer.pk}. Review that one.")
    if request.compute_digest() != request.digest:
        raise Outdated(f"{name} was altered after it was checked. Reject it, and ask again.")
    if digest not in (None, request.digest):
        raise Outdated(f"{name} is not what you were shown. Review it again.")
    if request.findings and not override:
        kind = kinds.named(request.kind)
        findings = kind.evidence(kind.details_of(request)) or request.findings
        way_out = f"Change it, or approve it with a reason in {hints.option('override')}."
        raise Refusal("\n".join([*findings, way_out]), code="findings", field="override")


def _close(request: Request, state: RequestState, by: Actor | None) -> None:
    request.state, request.decided_by, request.decided_at = (
        state,
        by.name if by else "",
        timezone.now(),
    )
    request.save(update_fields=["state", "decided_by", "decided_at", "reason", "message"])
    _settle(request)


def _settle(request: Request) -> None:
    """A kind that fails here must not keep its request in the inbox for good."""
    notifications.settle(f"request:{request.pk}")
    try:
        with transaction.atomic(using=Database.CONSOLE.alias):
            kinds.named(request.kind).forget(request)
    except Exception:
        logger.exception("Clearing up after request %s failed", request.pk)


def _note_failure(request: Request, why: str, by: Actor) -> None:
    why = why or f"{by.name} was told why."
    message = f"{by.name} approved it, but it could not be carried out, so it still waits. {why}"
    waiting = Request.objects.filter(pk=request.pk, state=RequestState.WAITING)
    if waiting.update(message=message, decided_at=timezone.now()):
        _tell_asker(request, "Failed", message, by)


def _tell_asker(request: Request, what: str, why: str, by: Actor | None) -> None:
    """A program reads no notices, so its owner gets them."""
    token = Token.objects.filter(name=request.asked_by).first()
    to = token.owner_name if token else request.asked_by
    is_own_doing = by and by.name in (to, request.asked_by)
    person = Staff.objects.filter(username=to).first()
    has_lost_apps = person and not person.actor.has_apps(request.apps)
    if not (request.by_agent or to in RESERVED_NAMES or is_own_doing or has_lost_apps):
        notifications.notify(
            f"{what}: {request}",
            why.strip(),
            headline=f"{what}: your request {request.pk}",
            link=request.url,
            to=to,
        )
