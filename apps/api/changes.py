"""What the routes that change tables share: dry runs, and an agent's change that has to wait."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated, Any, Self, TypeVar

from ninja import Status
from pydantic import Field

from apps.agent import reads
from apps.api.bodies import Output
from apps.api.calls import ApiRequest
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.tables import attempts, diffs, proposals, safeguard

Done = TypeVar("Done")
DryRun = Annotated[bool, Field(description="Only show what would change.")]


class RowDiff(Output):
    before: dict[str, Any] | None
    after: dict[str, Any] | None


class TableDiff(Output, extra="allow"):
    table: str
    added: int | None
    changed: int | None
    deleted: int | None
    masked: list[str]
    rows: list[RowDiff]
    truncated: bool


class Diff(Output, serialize_by_alias=True):
    tables: list[TableDiff]
    schema_changes: list[str] = Field(alias="schema")


class Preview(Diff):
    """Of a dry run. Nothing has changed."""

    notes: list[str]
    would_wait: str | None = Field(description="Why it would wait for an admin, if it would.")


class Waiting(Output):
    """Nothing has changed yet. An admin decides at `url`."""

    request: int
    state: str
    url: str
    findings: list[str]
    message: str

    @classmethod
    def of(cls, request: Request, why: str = "", **more: Any) -> Status[Self]:
        facts = {"state": request.state, "url": request.url, "findings": request.findings}
        message = f"{why} {workflow.status(request)}".strip()
        waiting = cls(request=request.pk, **({"message": message} | facts | more))
        return Status(HTTPStatus.ACCEPTED, waiting)


def answers(done: Any) -> dict[str, Any]:
    """The router's arguments for a route that returns what `attempt` gives."""
    return {"response": {200: done | Preview, 202: Waiting}, "by_alias": True}


def attempt(
    request: ApiRequest,
    action: Callable[[], Done],
    operation: attempts.AsProposal,
    *,
    dry_run: bool,
    withheld: str = "",
) -> Done | Preview | Status[Waiting]:
    """The action's result, or else what has happened in its place.

    `withheld` is why a dry run may not show the new values, if that is so.
    """
    if dry_run:
        tried = attempts.preview(action, operation, by=request.actor, limit=diffs.DEFAULT_ROWS)
        why = f"It {safeguard.in_words(tried.losses)}." if tried.losses else None
        diff = proposals.without_new_values(tried.diff, withheld) if withheld else tried.diff
        reads.mark(diff.label, by=request.actor)
        return Preview(**diff.document(), notes=tried.notes, would_wait=why)
    done = attempts.do_or_propose(action, operation, by=request.actor)
    return Waiting.of(done.request, done.why) if isinstance(done, attempts.Proposed) else done
