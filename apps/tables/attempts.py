"""Trying a change first: as a dry run, or to propose an agent's large loss in its place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from apps.console.approvals.models import Request
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.tables import connections, diffs, proposals, safeguard
from apps.tables.diffs import Diff
from apps.tables.proposals import Operation

Done = TypeVar("Done")
#: The same thing as an action, as a proposal. None if the action can lose nobody's data.
AsProposal = Callable[[], Operation] | None


@dataclass(frozen=True)
class Proposed:
    request: Request
    #: A sentence on why it was not simply done.
    why: str


@dataclass(frozen=True)
class Previewed:
    diff: Diff
    notes: list[str]
    #: For which it would wait for an admin.
    losses: list[safeguard.Loss]


@dataclass
class _TooLarge(BaseException):
    """Not an Exception, so that no action takes it for a failure of its own."""

    losses: list[safeguard.Loss]


def do_or_propose(
    action: Callable[[], Done], operation: AsProposal, *, by: Actor
) -> Done | Proposed:
    if operation is None or not _is_guarded(by):
        return action()

    def stop(change: connections.OpenChange) -> None:
        if losses := _losses(change):
            raise _TooLarge(losses)

    try:
        with connections.inspecting(stop):
            return action()
    except _TooLarge as stopped:
        why = f"This {safeguard.in_words(stopped.losses)}, so it needs an admin's approval."
    try:
        return Proposed(proposals.propose(operation(), by=by), why)
    except Refusal as refusal:
        raise Refusal(f"Nothing has changed. {why} It could not be proposed: {refusal}") from None


def preview(
    action: Callable[[], object], operation: AsProposal, *, by: Actor, limit: int
) -> Previewed:
    """What `do_or_propose` would do. `limit` is the most rows of each table."""
    is_guarded, losses = operation is not None and _is_guarded(by), list[safeguard.Loss]()

    def measure(change: connections.OpenChange) -> None:
        losses.extend(_losses(change) if is_guarded else ())

    def run() -> None:
        with connections.inspecting(measure):
            action()

    tried = diffs.dry_run(run, by=by, limit=limit)
    return Previewed(tried.diff, tried.notes, losses)


def _is_guarded(by: Actor) -> bool:
    return by.is_agent and safeguard.is_on()


def _losses(change: connections.OpenChange) -> list[safeguard.Loss]:
    """Taking back the conversation's own work only puts back what it found."""
    undone = proposals.taken_back(change)
    if undone and all(past.conversation == change.by.conversation for past in undone):
        return []
    return safeguard.losses(change.connection, change.id)
