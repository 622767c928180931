"""Scheduled jobs. Beat only ticks; what is due, and what has run, is decided in PostgreSQL."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import Max, Q
from django.urls import reverse
from django.utils import timezone

from apps.console import job_switches, runs
from apps.console.models import JobRun, JobSwitch, Outcome
from apps.core import schedules
from apps.core.configuration import WORKER_PROCESSES
from apps.core.hooks import Hook
from apps.core.locks import try_lock
from apps.store import notifications

#: A run whose worker dies is begun again, but not for ever: it may be what kills the worker.
MAX_ATTEMPTS = 3
RUNS_KEPT = 200
#: Failed runs are kept this long, however many runs have followed.
FAILURES_KEPT = timedelta(days=7)
OVERDUE_AFTER = timedelta(hours=1)


@dataclass(frozen=True)
class Job:
    key: str
    title: str
    cron: str
    #: Does the work and says what it did. It must be safe to run again after a crash.
    run: Callable[[JobRun], str]
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo(settings.TIME_ZONE))
    #: Slots before this are not due. Without it, a new job runs at once.
    since: datetime | None = None
    #: With this, a run that failed is begun again that much later, up to MAX_ATTEMPTS in all.
    retry_after: timedelta | None = None


SCHEDULED_JOBS = Hook[Callable[[], Iterable[Job]]]("SCHEDULED_JOBS")


def all_jobs() -> dict[str, Job]:
    return {job.key: job for source in SCHEDULED_JOBS for job in source()}


def latest_slots(now: datetime) -> Iterator[tuple[Job, datetime]]:
    """Each job that is on with its last slot, unless that was before it was made or turned on."""
    switched = {switch.job: switch for switch in JobSwitch.objects.all()}
    for job in all_jobs().values():
        slot, switch = schedules.latest_slot(job.cron, job.zone, now), switched.get(job.key)
        is_on = switch is None or (switch.is_on and slot > switch.changed_at)
        if is_on and (job.since is None or slot > job.since):
            yield job, slot


def overdue(now: datetime) -> Iterator[tuple[Job, datetime]]:
    """Each job that has finished no run for the slot that it had an hour ago, with that slot."""
    finished = JobRun.objects.exclude(finished_at=None)
    latest = dict(finished.values_list("job").annotate(Max("slot")))
    for job, slot in latest_slots(now - OVERDUE_AFTER):
        if job.key not in latest or latest[job.key] < slot:
            yield job, slot


def record_failure(job: str, slot: datetime, message: str, *, at: datetime) -> None:
    """For a job that only starts its work, once that work is known to have gone wrong."""
    outcome = {"state": Outcome.FAILED, "message": message, "finished_at": at}
    JobRun.objects.update_or_create(job=job, slot=slot, defaults=outcome)


def due(now: datetime) -> list[int]:
    """Record each job's latest slot, and list the runs that have not finished.

    Of the slots that were missed while nothing ran, only the last is made up for.
    """
    latest = dict(JobRun.objects.values_list("job").annotate(Max("slot")))
    for job, slot in latest_slots(now):
        if job.key not in latest or slot > latest[job.key]:
            JobRun.objects.get_or_create(job=job.key, slot=slot)
        elif job.retry_after:
            failed = JobRun.objects.filter(job=job.key, slot=slot, state=Outcome.FAILED)
            again = failed.filter(attempts__lt=MAX_ATTEMPTS, finished_at__lt=now - job.retry_after)
            again.update(state=Outcome.WAITING, finished_at=None)
    unfinished = JobRun.objects.filter(finished_at=None).order_by("job", "slot").distinct("job")
    return list(unfinished.values_list("pk", flat=True))


def perform_due(now: datetime, *, worker: str) -> None:
    """Work through the unfinished runs, unless that would take the worker's last free process.

    A backup can take hours, and ticks such as the outbox's must not wait behind it.
    """
    unfinished = due(now)
    for lane in range(WORKER_PROCESSES - 1) if unfinished else ():
        with try_lock(f"lane:{worker}:{lane}") as taken:
            if taken:
                for run_id in unfinished:
                    perform(run_id)
                return


def perform(run_id: int) -> None:
    """Do the run, unless it is finished or its job is being run by another worker."""
    run = JobRun.objects.filter(pk=run_id).first()
    if run is None:
        return
    with try_lock(f"job:{run.job}") as taken:
        run.refresh_from_db()
        if taken and not run.is_finished:
            _attempt(run)
            _report_failure(run)
            _forget_old_runs(run.job)


def _forget_old_runs(job: str) -> None:
    old = JobRun.objects.filter(job=job).order_by("-slot")[RUNS_KEPT:]
    recent_failure = Q(state=Outcome.FAILED, finished_at__gt=timezone.now() - FAILURES_KEPT)
    JobRun.objects.filter(pk__in=old).exclude(recent_failure).delete()


def _attempt(run: JobRun) -> None:
    job = all_jobs().get(run.job)
    if job is None or not job_switches.is_on(job.key):
        runs.finish(run, Outcome.DONE, "The job was switched off before it ran.")
    elif run.attempts >= MAX_ATTEMPTS:
        runs.finish(run, Outcome.FAILED, f"Its worker died {run.attempts} times.")
    else:
        run.attempts += 1
        with runs.recorded(run):
            run.message = job.run(run)


def _report_failure(run: JobRun) -> None:
    """Once a day for each job, however often it fails."""
    if run.state == Outcome.FAILED:
        job = all_jobs().get(run.job)
        notifications.notify(
            f"A scheduled job failed: {job.title if job else run.job}",
            run.message,
            link=reverse("console:jobs"),
            key=f"job:{run.job}:{run.slot:%F}",
        )
