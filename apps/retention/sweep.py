"""Running a policy: `count` what would go, then `hold` it for an admin or `begin` and `perform`.

A run is saved before it deletes anything. So another process can perform it, and one that was
interrupted goes on with the cutoff and the change that it had.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from apps.console import jobs, work
from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request
from apps.console.models import Run
from apps.core import hints
from apps.core.actors import SCHEDULER, Actor
from apps.core.errors import NotFound, Outdated, Overloaded, Refusal
from apps.core.locks import is_held, try_lock
from apps.core.progress import Progress, silent
from apps.core.text import counted
from apps.retention import binding, policies
from apps.retention.models import UNFINISHED, CleanupResult, CleanupRun, Policy, Unit
from apps.retention.policies import CleanupPreview, preview
from apps.retention.targets import Deletion, Forecast
from apps.tables import connections, history, masks
from apps.tables.masks import exposure

RUNS_KEPT = 200
#: The `shown` of the question about a run that would delete more than its cap.
OVER_CAP = "over the cap"


def count(
    run: CleanupRun, *, as_of: datetime | None = None, shown: CleanupPreview | None = None
) -> CleanupPreview:
    """Give a new run its cutoff, which is the one that was shown if any was."""
    policy = run.policy
    cutoff = shown.cutoff if shown and shown.cutoff != policies.MASKED else None
    with _failure_recorded(run):
        seen = preview(policy, as_of=as_of, cutoff=cutoff)
        if cutoff and policy.unit == Unit.ROWS:
            # If newer rows have gone since, the old cutoff would leave fewer than the policy keeps.
            seen = min(seen, preview(policy), key=lambda each: each.rows)
        run.cutoff, run.expected = seen.cutoff or "", seen.rows
        _require_unblocked(seen)
    return seen


def hold(run: CleanupRun, why: str, *, by: Actor) -> CleanupRun:
    """Delete nothing, and put the run in the inbox."""
    request = workflow.ask(RUN_REQUEST, PolicyToRun(policy=run.policy_id), by=by)
    _finish(run, CleanupResult.HELD, f"{why} Request {request.pk} asks an admin.")
    return run


def begin(run: CleanupRun, *, limit: Forecast | None = None) -> CleanupRun:
    """Save the run. `limit` is what someone agreed to, and the run will delete no more."""
    with exclusively(run.policy):
        if earlier := run.policy.unfinished_run():
            message = f"A later run took its place.{_progress_made(earlier)}"
            _finish(earlier, CleanupResult.FAILED, message)
        run.limit = limit.model_dump() if limit else None
        run.save()
    return run


def perform(run: CleanupRun, *, by: Actor, progress: Progress = silent) -> CleanupRun:
    """Delete the rows of a run that has begun, unless another process has done so meanwhile."""
    with exclusively(run.policy):
        run.refresh_from_db(fields=["result", "message", "deleted", "change", "limit"])
        if run.result not in UNFINISHED:
            return run
        run.result, run.background_run = CleanupResult.RUNNING, work.current()
        run.save(update_fields=["result", "background_run"])
        if run.limit or run.expected is None:
            with _failure_recorded(run):
                seen = preview(run.policy, cutoff=run.cutoff or None)
                _require_unblocked(seen)
            if run.limit and seen.forecast.exceeds(Forecast(**run.limit)):
                why = f"More rows are old now than were shown.{_progress_made(run)}"
                if seen.is_over_cap:
                    hold(run, f"{why} {seen.warning}", by=by)
                else:
                    _finish(run, CleanupResult.HELD, f"{why} {seen} Run the policy again.")
                raise Outdated(run.message)
            run.expected = seen.rows if run.cutoff else 0
        with _failure_recorded(run):
            _delete(run, run.expected, by, progress)
    return run


def queue(run: CleanupRun, *, by: Actor) -> Run:
    """Have a worker perform it."""
    title, back = str(run.policy), run.policy.get_absolute_url()
    return work.start(title, perform_queued, by=by, retry_url=back, run_id=run.pk)


def perform_queued(*, by: Actor, progress: Progress, run_id: int) -> work.WorkResult:
    if not (run := CleanupRun.objects.filter(pk=run_id).first()):
        raise NotFound("The policy was removed before it ran.")
    perform(run, by=by, progress=progress)
    return work.WorkResult(run.message, run.policy.get_absolute_url())


def run_on_schedule(policy: Policy, slot: datetime) -> str:
    _notice_undo(policy)
    if policies.is_paused(policy):
        return "It is paused."
    # Its worker may have died after the run, and before the job was marked as done.
    results = [CleanupResult.DELETED, CleanupResult.NOTHING]
    if done := policy.runs.filter(slot=slot, result__in=results).first():
        return done.message
    if not (run := policy.unfinished_run()):
        run = CleanupRun(policy=policy, by=SCHEDULER.name, slot=slot)
        if (seen := count(run)).is_over_cap:
            return f"Held. {hold(run, seen.warning, by=SCHEDULER).message}"
        begin(run)
    return perform(run, by=SCHEDULER).message


def as_it_stands(run: CleanupRun) -> CleanupRun:
    """One whose process died is shown as failed. Its row stays, for the next run to take up."""
    if run.result == CleanupResult.RUNNING and not is_held(run.policy.job_key):
        run.refresh_from_db()  # It may have ended just now.
        if run.result == CleanupResult.RUNNING:
            run.result = CleanupResult.FAILED
            run.message = f"It was interrupted.{_progress_made(run)} The next run deletes the rest."
    return run


def pause_after_undo(change: int, *, by: Actor) -> str | None:
    """Or the next run would delete the same rows again. The agent cannot undo a run."""
    run = None if by.is_agent else CleanupRun.objects.filter(change=change, undone=False).first()
    if run is None:
        return None
    jobs.record_switch(run.policy.job_key, on=False, by=by)
    run.undone = True
    run.save(update_fields=["undone"])
    resuming = hints.command("cleanup resume", run.policy_id)
    return f"Policy {run.policy_id} is paused. An admin can resume it with {resuming}."


@contextmanager
def exclusively(policy: Policy) -> Iterator[None]:
    """Hold the lock that lets one process at a time run or remove the policy."""
    with try_lock(policy.job_key) as taken:
        if not taken:
            raise Overloaded(f"Policy {policy.pk} is running already.")
        yield


class PolicyToRun(BaseModel, frozen=True, extra="forbid", defer_build=True):
    policy: int


class ProposedRun(PolicyToRun, frozen=True):
    preview: CleanupPreview


class RunRequest(kinds.RequestKind[PolicyToRun, ProposedRun]):
    """A run that would delete more than its policy's cap is an admin's decision."""

    name, noun = "cleanup-run", "Large cleanup"
    source_model, details_model = PolicyToRun, ProposedRun
    template = "retention/request.html"

    def prepare(self, source: PolicyToRun) -> kinds.Proposal[ProposedRun]:
        policy = policies.find(source.policy)
        if not (seen := preview(policy)).rows:
            raise Refusal(f"Policy {policy.pk} has nothing to delete.")
        title = f"Delete {seen.rows:,} of the {seen.forecast.total:,} rows of {seen.table}"
        proposed = ProposedRun(policy=policy.pk, preview=seen)
        return kinds.Proposal(title, policy.request_subject, proposed)

    def apply(self, details: ProposedRun, request: Request, *, by: Actor) -> str:
        run = CleanupRun(policy=policies.find(details.policy), by=by.name)
        count(run, shown=details.preview)
        queue(begin(run, limit=details.preview.forecast), by=by)
        return "The run has been started."

    def describe(self, details: ProposedRun) -> str:
        return policies.as_text(self.review(details)["facts"])

    def review(self, details: ProposedRun) -> dict[str, Any]:
        try:
            policy = policies.find(details.policy)
        except NotFound:
            gone = f"Policy {details.policy} has been removed."
            return {"facts": {"At the time": str(details.preview), "Problem": gone}}
        return {"facts": policies.status(policy, details.preview, by=masks.ANY_VIEWER).facts}


RUN_REQUEST = RunRequest()


def _require_unblocked(seen: CleanupPreview) -> None:
    if seen.forecast.blocking:
        raise Refusal(f"{seen} Clean that table first, or make its foreign key ON DELETE CASCADE.")


def _delete(run: CleanupRun, expected: int, by: Actor, progress: Progress) -> None:
    def save_change(change: int) -> None:
        run.change = change
        run.save(update_fields=["change"])

    def save_progress(step: str, done: int, total: int) -> None:
        if run.limit:  # If it is interrupted, it may go on only with what is left of its limit.
            run.limit["deleted"][policy.table] = expected - done
            run.save(update_fields=["limit"])
        progress(step, done, total)

    policy = run.policy
    binding.save(policy)
    if expected or run.change:
        deletion = Deletion(
            column=policy.column,
            cutoff=run.cutoff,
            by=by,
            summary=f"Cleanup policy {policy.pk}: {policy}",
            progress=save_progress,
            expected=expected,
            is_limited=bool(run.limit),
            change=run.change,
            on_change=save_change,
            forget=policy.forgettable,
        )
        run.deleted = binding.target_of(policy).delete(deletion)
    has_deleted = any(run.deleted.values())
    result = CleanupResult.DELETED if has_deleted else CleanupResult.NOTHING
    nothing = f"Nothing to do: no row of {policy.table} is old enough."
    _finish(run, result, " ".join(_report(run, expected)) or nothing)
    if has_deleted:
        workflow.withdraw(policy.request_subject, "The policy has run since.", by=by)


def _report(run: CleanupRun, expected: int) -> Iterator[str]:
    policy = run.policy
    if any(run.deleted.values()):
        counts = " and ".join(f"{rows:,} of {name}" for name, rows in run.deleted.items())
        yield f"Deleted rows: {counts}."
        yield f"This is change {run.change}." if policy.keeps_undo else "There is no undo."
    is_short = run.deleted.get(policy.table, 0) < expected
    if is_short and (old := preview(policy, cutoff=run.cutoff).rows):
        yield (
            f"{policy.table} still has {counted(old, 'old row')}, which a trigger or rule of the "
            "table kept, or someone wrote during the run."
        )


def _progress_made(run: CleanupRun) -> str:
    return f" What it had deleted by then is change {run.change}." if run.change else ""


@contextmanager
def _failure_recorded(run: CleanupRun) -> Iterator[None]:
    """Any error but a refusal leaves the run as a killed worker would, to be taken up again."""
    try:
        yield
    except Refusal as refusal:
        _finish(run, CleanupResult.FAILED, _for_any_reader(refusal) + _progress_made(run))
        raise Refusal(f"{refusal}{_progress_made(run)}", code=refusal.code) from refusal


def _for_any_reader(refusal: Refusal) -> str:
    """Viewers and the agent read a policy's history, whoever ran it."""
    if not isinstance(refusal, connections.QueryFailed):
        return str(refusal)
    with connections.reading() as connection:
        return exposure.withholding(connection, refusal.error, by=SCHEDULER) or str(refusal)


def _finish(run: CleanupRun, result: CleanupResult, message: str) -> None:
    run.result, run.message = result, message
    # Not `undone`, which an undo may have set meanwhile.
    run.save(update_fields=["result", "message", "deleted"] if run.pk else None)
    CleanupRun.objects.filter(pk__in=run.policy.runs.all()[RUNS_KEPT:]).delete()


def _notice_undo(policy: Policy) -> None:
    """An undo pauses the policy itself, unless its process died just as it had committed."""
    changes = policy.runs.filter(undone=False).exclude(change=None).values_list("change", flat=True)
    with connections.reading() as connection:
        undone = history.undone_among(connection, list(changes))
    for change in undone:
        pause_after_undo(change, by=SCHEDULER)
