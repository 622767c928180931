"""Running a policy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from apps.core.actors import SCHEDULER, Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.locks import try_lock
from apps.core.progress import Progress, silent
from apps.core.text import counted
from apps.retention import binding, targets
from apps.retention.models import Policy, Result, Run
from apps.retention.preview import Preview, preview
from apps.tables import connections
from apps.tables.masks import exposure

RUNS_KEPT = 200


class OverCap(Refusal):
    def __init__(self, seen: Preview) -> None:
        super().__init__(f"{seen.warning} An admin can let it through.")
        self.preview = seen


def run(
    policy: Policy,
    *,
    by: Actor,
    as_of: datetime | None = None,
    cutoff: str | None = None,
    slot: datetime | None = None,
    allow: Callable[[Preview], bool] = lambda seen: False,
    progress: Progress = silent,
) -> Run:
    """Delete what the policy says. Above its cap, `allow` is asked for an admin's decision.

    A run that was interrupted is finished in place of a new one, with the cutoff that it had.
    """
    by.require(StaffRole.MEMBER, "run a policy")
    if as_of or cutoff:
        by.require(StaffRole.ADMIN, "choose a run's cutoff")
    with try_lock(policy.job_key) as taken:
        if not taken:
            raise Refusal(f"Policy {policy.pk} is running already.")
        if interrupted := policy.runs.filter(result=Result.RUNNING).first():
            with _failure_recorded(interrupted):
                _delete(interrupted, preview(policy, cutoff=interrupted.cutoff), by, progress)
            if not (as_of or cutoff):
                return interrupted
        started = Run(policy=policy, by=by.name, slot=slot)
        with _failure_recorded(started):
            seen = preview(policy, as_of=as_of, cutoff=cutoff)
            started.cutoff = seen.cutoff or ""
            _require_possible(seen)
        if seen.trips_cap and not (by.has(StaffRole.ADMIN) and allow(seen)):
            _finish(started, Result.HELD, seen.warning)
            raise OverCap(seen)
        with _failure_recorded(started):
            _delete(started, seen, by, progress)
        return started


def _require_possible(seen: Preview) -> None:
    if seen.forecast.blocking:
        raise Refusal(
            f"{' '.join(seen.lines)} Clean that table first, or make its foreign key "
            "ON DELETE CASCADE."
        )


def _delete(started: Run, seen: Preview, by: Actor, progress: Progress) -> None:
    def remember(change: int) -> None:
        started.change = change
        started.save(update_fields=["change"])

    policy = started.policy
    binding.save(policy)
    if seen.rows or started.change:
        started.save()
        target = binding.target_of(policy)
        order = targets.Sweep(
            column=policy.column,
            cutoff=started.cutoff,
            by=by,
            summary=f"Cleanup policy {policy.pk}: {policy}",
            progress=progress,
            expected=seen.rows,
            change=started.change,
            on_change=remember,
            forget=policy.forgettable,
        )
        started.deleted = target.delete(order)
    result = Result.DELETED if any(started.deleted.values()) else Result.NOTHING
    sentences = [*_what_went(started), *_what_stayed(started, seen)]
    nothing = f"Nothing to do: no row of {policy.table} is old enough."
    _finish(started, result, " ".join(sentences) or nothing)


def _what_went(done: Run) -> Iterator[str]:
    if any(done.deleted.values()):
        counts = " and ".join(f"{rows:,} of {name}" for name, rows in done.deleted.items())
        yield f"Deleted rows: {counts}."
        yield f"This is change {done.change}." if done.policy.keeps_undo else "There is no undo."


def _what_stayed(done: Run, seen: Preview) -> Iterator[str]:
    is_short = done.deleted.get(seen.table, 0) < seen.rows
    if is_short and (old := preview(done.policy, cutoff=done.cutoff).rows):
        yield (
            f"{seen.table} still has {counted(old, 'old row')}, which a trigger or rule of the "
            "table kept, or someone wrote during the run."
        )


@contextmanager
def _failure_recorded(started: Run) -> Iterator[None]:
    """Any other error leaves the run as a killed worker would, to be taken up again."""
    try:
        yield
    except Refusal as refusal:
        partly = (
            f" What it had deleted by then is change {started.change}." if started.change else ""
        )
        _finish(started, Result.FAILED, f"{_for_the_record(refusal)}{partly}")
        raise Refusal(f"{refusal}{partly}") from refusal


def _for_the_record(refusal: Refusal) -> str:
    """Viewers and the agent read a policy's history, whoever ran it."""
    if not isinstance(refusal, connections.QueryFailed):
        return str(refusal)
    with connections.reading() as connection:
        return exposure.withholding(connection, refusal.error, by=SCHEDULER) or str(refusal)


def _finish(started: Run, result: Result, message: str) -> None:
    started.result, started.message = result, message
    # Not `undone`, which an undo may have set meanwhile.
    fields = ["result", "message", "deleted", "cutoff"]
    started.save(update_fields=fields if started.pk else None)
    Run.objects.filter(pk__in=started.policy.runs.all()[RUNS_KEPT:]).delete()
