"""Saying yes or no to a request."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.console.approvals import filing, kinds
from apps.console.approvals.kinds import Kind, Source
from apps.console.approvals.models import Request, State
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Database


def approve(number: int, *, by: Actor, digest: str | None = None, override: str = "") -> Request:
    """Carry the request out. `digest` is that of what the reviewer saw."""
    by.require(StaffRole.ADMIN, "approve a request")
    with transaction.atomic(using=Database.CONSOLE.alias):
        request = Request.objects.numbered(number, lock=True)
        _require_approvable(request, digest)
        kind = kinds.named(request.kind)
        details = kind.details_of(request)
        if request.findings and not override.strip():
            way_out = 'Change it, or approve it with a reason: --override "REASON".'
            raise Refusal("\n".join([*(kind.evidence(details) or request.findings), way_out]))
        request.reason = override.strip() if request.findings else ""
        request.message = kind.apply(details, request, by=by)
        _close(request, State.APPROVED, by)
    return request


def ask_and_approve(
    kind: Kind[Source, Any], source: Source, *, by: Actor, override: str = ""
) -> Request:
    """An admin's own request, on the record like any other. A refusal leaves no trace."""
    by.require(StaffRole.ADMIN, "approve a request")
    proposal = kind.prepare_for(source, by.name)
    if proposal.obstacle:
        raise Refusal(proposal.obstacle)
    with transaction.atomic(using=Database.CONSOLE.alias):
        return approve(filing.file(kind, source, proposal, by=by).pk, by=by, override=override)


def reject(number: int, *, by: Actor, reason: str = "") -> Request:
    """Turn the request down. People may also withdraw their own."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        request = Request.objects.numbered(number, lock=True)
        if not may_reject(request, by):
            by.require(StaffRole.ADMIN, "reject a request")
        _require_undecided(request)
        request.reason, request.message = reason.strip(), ""
        _close(request, State.REJECTED, by)
    return request


def may_reject(request: Request, by: Actor) -> bool:
    return by.has(StaffRole.ADMIN) or (request.asked_by == by.name and not by.is_agent)


def _require_undecided(request: Request) -> None:
    if not request.is_undecided:
        who = f" by {request.decided_by}" if request.decided_by else ""
        raise Refusal(f"Request {request.pk} is already {request.state}{who}. {request.message}")


def _require_approvable(request: Request, digest: str | None) -> None:
    _require_undecided(request)
    name = f"Request {request.pk}"
    if request.state == State.SUBMITTED:
        raise Refusal(f"{name} is still being checked. Try again in a moment.")
    if request.state == State.HELD:
        then = f"Then run `bulkhead requests check {request.pk}`, or do both at {request.url}"
        raise Refusal(f"{name} cannot be approved yet. {request.message} {then}")
    if newer := filing.successor(request):
        raise Refusal(f"{name} was replaced by request {newer.pk}. Review that one.")
    if request.compute_digest() != request.digest:
        raise Refusal(f"{name} was altered after it was checked. Reject it, and ask again.")
    if digest not in (None, request.digest):
        raise Refusal(f"{name} is not what you were shown. Review it again.")


def _close(request: Request, state: State, by: Actor) -> None:
    request.state, request.decided_by, request.decided_at = state, by.name, timezone.now()
    request.save(update_fields=["state", "decided_by", "decided_at", "reason", "message"])
    filing.settle(request)
