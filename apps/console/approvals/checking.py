"""The Console's side of the agent's requests: pick each up, and work out what it asks for."""

import logging
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from apps.console.approvals import filing, kinds
from apps.console.approvals.models import Request, State
from apps.core.actors import AGENT, Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.locks import try_lock
from apps.core.surfaces import Database

logger = logging.getLogger(__name__)

RESEND_AFTER = timedelta(seconds=30)
#: A request may be what kills the worker that checks it.
MAX_ATTEMPTS = 3
#: An agent in a loop must not bury what people have to read.
MAX_WAITING = 200
PICKED_UP_AT_ONCE = 20


def pick_up() -> None:
    """Hand new requests to django-q2, and again those whose task was lost."""
    from django_q.tasks import async_task  # Slow to load, and commands never get here.

    now = timezone.now()
    due = Q(picked_up_at=None) | Q(picked_up_at__lt=now - RESEND_AFTER)
    with transaction.atomic(using=Database.CONSOLE.alias):
        new = Request.objects.select_for_update(skip_locked=True).filter(due, state=State.SUBMITTED)
        for request in new.order_by("pk")[:PICKED_UP_AT_ONCE]:
            Request.objects.filter(pk=request.pk).update(picked_up_at=now)
            async_task(check, request.pk)


def check(number: int) -> None:
    """Move a submitted request to the inbox, or refuse it. A task may be delivered twice."""
    submitted = Request.objects.filter(pk=number, state=State.SUBMITTED)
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
            why = f"An unexpected {type(error).__name__} stopped the check. See `bulkhead logs`."
        submitted.update(state=State.REFUSED, message=why, source="", decided_at=timezone.now())


def check_again(number: int, *, by: Actor) -> Request:
    """Check a request now, which releases a held one, or renews one that has gone stale."""
    by.require(StaffRole.ADMIN, "check a request")
    request = Request.objects.numbered(number)
    if request.state == State.SUBMITTED:
        check(number)
    elif request.state == State.HELD or (
        request.state == State.WAITING and kinds.named(request.kind).goes_stale
    ):
        _prepare(request)
    return Request.objects.numbered(number)


def _admit(request: Request) -> None:
    if request.attempts > MAX_ATTEMPTS:
        raise Refusal(f"The worker died {MAX_ATTEMPTS} times while checking this. Ask for less.")
    if Request.objects.inbox().filter(asked_by=AGENT.name).count() >= MAX_WAITING:
        raise Refusal(f"{MAX_WAITING} of the agent's requests wait. Let an admin decide on them.")
    _prepare(request)


def _prepare(request: Request) -> None:
    kind = kinds.named(request.kind)
    proposal = kind.prepare_for(kind.source_of(request), request.asked_by)
    with transaction.atomic(using=Database.CONSOLE.alias):
        current = Request.objects.numbered(request.pk, lock=True)
        if current.state == request.state:
            filing.record(current, proposal)
            if request.state == State.SUBMITTED:
                filing.announce(current)
