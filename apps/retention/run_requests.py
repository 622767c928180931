"""A run that would delete more than its policy's cap stops, and asks an admin."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

from apps.console import work
from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request
from apps.console.models import Work
from apps.core.actors import SCHEDULER, Actor
from apps.core.errors import Refusal
from apps.core.progress import Progress
from apps.retention import policies, sweep
from apps.retention.models import Policy, Result
from apps.retention.preview import Preview, preview
from apps.tables import connections, history


class Wish(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    policy: int


class Proposed(Wish):
    preview: Preview

    @property
    def facts(self) -> dict[str, str]:
        return policies.facts(policies.find(self.policy), self.preview)


class RunKind(kinds.RequestKind[Wish, Proposed]):
    name, noun = "cleanup-run", "Large cleanup"
    source_model, details_model = Wish, Proposed
    template = "retention/request.html"

    def prepare(self, source: Wish) -> kinds.Proposal[Proposed]:
        seen = preview(policies.find(source.policy))
        if not seen.rows:
            raise Refusal(f"Policy {source.policy} has nothing to delete.")
        title = f"Delete {seen.rows:,} of the {seen.forecast.total:,} rows of {seen.table}"
        return kinds.Proposal(
            title, f"cleanup-run:{source.policy}", Proposed(policy=source.policy, preview=seen)
        )

    def apply(self, details: Proposed, request: Request, *, by: Actor) -> str:
        start(
            policies.find(details.policy),
            by=by,
            cutoff=details.preview.cutoff,
            most=details.preview.rows,
        )
        return "The run has been started."

    def describe(self, details: Proposed) -> str:
        return policies.as_text(details.facts)

    def review(self, details: Proposed) -> dict[str, Any]:
        return {"facts": details.facts}


KIND = RunKind()


def start(policy: Policy, *, by: Actor, cutoff: str | None = None, most: int = 0) -> Work:
    """Have django-q2 run it. An admin who has seen `most` rows go lets as many through the cap."""
    back = policy.get_absolute_url()
    return work.start(
        str(policy), perform, by=by, retry_url=back, policy_id=policy.pk, cutoff=cutoff, most=most
    )


def perform(
    *, by: Actor, progress: Progress, policy_id: int, cutoff: str | None, most: int
) -> work.Result:
    policy = policies.find(policy_id)
    message = _run_or_ask(policy, by=by, cutoff=cutoff, most=most, progress=progress)
    return work.Result(message, policy.get_absolute_url())


def run_on_schedule(policy: Policy, slot: datetime) -> str:
    _notice_undo(policy)
    if policies.is_paused(policy):
        return "It is paused."
    # Its worker may have died after the run, and before the job was marked as done.
    if done := policy.runs.filter(slot=slot, result__in=[Result.DELETED, Result.NOTHING]).first():
        return done.message
    return _run_or_ask(policy, by=SCHEDULER, slot=slot)


def _run_or_ask(policy: Policy, *, by: Actor, most: int = 0, **options: Any) -> str:
    try:
        done = sweep.run(policy, by=by, allow=lambda seen: seen.rows <= most, **options)
    except sweep.OverCap as stopped:
        request = workflow.ask(KIND, Wish(policy=policy.pk), by=by)
        return f"Held. {stopped.preview.warning} Request {request.pk} asks an admin."
    return done.message


def _notice_undo(policy: Policy) -> None:
    """An undo pauses the policy itself, unless its process died just as it had committed."""
    changes = policy.runs.filter(undone=False).exclude(change=None).values_list("change", flat=True)
    with connections.reading() as connection:
        undone = history.undone_among(connection, list(changes))
    for change in undone:
        policies.pause_after_undo(change, by=SCHEDULER)
