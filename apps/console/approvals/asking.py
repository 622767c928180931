"""Filing a request, as a person or as the agent."""

import time
from typing import Any

from django.db import connections, transaction

from apps.console.approvals import filing
from apps.console.approvals.kinds import Kind, Source
from apps.console.approvals.models import Request, State
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Database

#: How many seconds the agent waits for the Console's verdict.
PATIENCE = 45


def ask(kind: Kind[Source, Any], source: Source, *, by: Actor, wait: float = PATIENCE) -> Request:
    """Put a request in the inbox, or raise the refusal that checking it met.

    The agent's is checked by the Console. If that takes longer than `wait`, it is returned still
    `submitted`. So the agent must not call this inside a transaction.
    """
    by.require(StaffRole.MEMBER, "ask for approval")
    if by.is_agent:
        return _await_verdict(_insert(kind.name, filing.as_text(source)), wait)
    proposal = kind.prepare_for(source, by.name)
    with transaction.atomic(using=Database.CONSOLE.alias):
        request = filing.file(kind, source, proposal, by=by)
        filing.announce(request)
    return request


def _insert(kind: str, source: str) -> int:
    """The ORM would name every column, and the agent's role may name only these two."""
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(
            "INSERT INTO approvals_request (kind, source) VALUES (%s, %s) RETURNING id",
            [kind, source],
        )
        return int(cursor.fetchone()[0])


def _await_verdict(number: int, seconds: float) -> Request:
    deadline = time.monotonic() + seconds
    request = Request.objects.numbered(number)
    while request.state == State.SUBMITTED and time.monotonic() < deadline:
        time.sleep(0.2)
        request = Request.objects.numbered(number)
    if request.state == State.REFUSED:
        raise Refusal(request.message)
    return request


def status(request: Request) -> str:
    """Where a request that was just filed stands, for whoever filed it."""
    match request.state:
        case State.SUBMITTED:
            look = f"`bulkhead requests show {request.pk}` will have the verdict"
            return f"Request {request.pk} is filed, and the Console has yet to check it; {look}."
        case State.WAITING | State.HELD:
            lines = [f"Request {request.pk} waits for an admin: {request.url}", request.message]
            return "\n".join(filter(None, [*lines, *request.findings]))
    return f"Request {request.pk} is {request.state}. {request.message}"
