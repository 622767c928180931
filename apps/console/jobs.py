"""Scheduled jobs. Beat only ticks; what is due, and what has run, is decided in PostgreSQL."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import NoReturn
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import Max, Q
from django.urls import reverse
from django.utils import timezone

from apps.console import work
from apps.console.models import JobSwitch, Run, RunState
from apps.core import schedules
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.configuration import WORKER_PROCESSES
from apps.core.errors import NotFound
from apps.core.hooks import Hook
from apps.core.locks import try_lock
from apps.store import notifications, switches

#: A run whose worker dies is begun again, but not for ever: it may be what kills the worker.
MAX_ATTEMPTS = 3
RUNS_KEPT = 200
#: Failed runs are kept this long, however many runs have followed.
FAILURES_KEPT = timedelta(days=7)
OVERDUE_AFTER = timedelta(hours=1)
#: Begins the key of the job that stands in for a source which raised.
BROKEN_SOURCE = "source:"


@dataclass(frozen=True)
class ScheduledJob:
    key: str
    title: str
    cron: str
    #: Does the work and says what it did. It must be safe to run again after a crash.
    run: Callable[[Run], str]
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo(settings.TIME_ZONE))
    #: Slots before this are not due. Without it, a new job runs at once.
    since: datetime | None = None
    #: With this, a run that failed is begun again that much later, up to MAX_ATTEMPTS in all.
    retry_after: timedelta | None = None


SCHEDULED_JOBS = Hook[Callable[[], Iterable[ScheduledJob]]]("SCHEDULED_JOBS")


def all_jobs() -> dict[str, ScheduledJob]:
    return {job.key: job for path in SCHEDULED_JOBS.paths for job in _jobs_of(path)}


def _jobs_of(path: str) -> Iterator[ScheduledJob]:
    """A source that raises gives a job that fails with its error, for staff to see."""
    try:
        for job in pkgutil.resolve_name(path)():
            schedules.latest_slot(job.cron, job.zone, timezone.now())
            yield job
    except Exception as error:
        title = f"Find the scheduled jobs of {path.split('.')[1]}"
        yield ScheduledJob(BROKEN_SOURCE + path, title, "0 * * * *", partial(_raise, error))


def _raise(error: Exception, run: Run) -> NoReturn:
    raise error


# Switches. A job is on until someone turns it off.


def is_on(job: str) -> bool:
    return not JobSwitch.objects.filter(job=job, is_on=False).exists()


@action("switch a scheduled job on or off", role=StaffRole.ADMIN)
def switch_job(job: str, on: bool, *, by: Actor) -> None:
    if job not in all_jobs():
        raise NotFound("That job no longer exists.")
    record_switch(job, on=on, by=by)


def record_switch(job: str, *, on: bool, by: Actor) -> None:
    """For a caller that has checked the authority of `by` itself."""
    if on != is_on(job):
        JobSwitch.objects.update_or_create(job=job, defaults={"is_on": on, "by": by.name})
        switches.snapshot(by=by)


def job_switches() -> Iterator[switches.Switch]:
    """Only those that were ever switched, so that a new job is not a change of the switches."""
    if keys := list(JobSwitch.objects.values_list("job", flat=True)):
        known = all_jobs()
        for key in filter(known.__contains__, keys):
            title, read, write = f"Job: {known[key].title}", partial(is_on, key), partial(_set, key)
            yield switches.Switch(f"job.{key}", title, read, write, initial=True)


def _set(job: str, on: bool, by: Actor) -> None:
    switch_job(job, on, by=by)


# What is due


def latest_slots(now: datetime) -> Iterator[tuple[ScheduledJob, datetime]]:
    """Each job that is on with its last slot, unless that was before it was made or turned on."""
    switched = {switch.job: switch for switch in JobSwitch.objects.all()}
    for job in all_jobs().values():
        slot, switch = schedules.latest_slot(job.cron, job.zone, now), switched.get(job.key)
        is_on = switch is None or (switch.is_on and slot > switch.changed_at)
        if is_on and (job.since is None or slot > job.since):
            yield job, slot


def due(now: datetime) -> list[int]:
    """Record each job's latest slot, and list the runs that a worker has yet to do.

    Of the slots that were missed while nothing ran, only the last is made up for.
    """
    scheduled = Run.objects.exclude(slot=None)
    latest = dict(scheduled.values_list("job").annotate(Max("slot")))
    for job, slot in latest_slots(now):
        if job.key not in latest or slot > latest[job.key]:
            Run.objects.get_or_create(job=job.key, slot=slot, defaults={"title": job.title[:300]})
        elif job.retry_after:
            failed = scheduled.filter(job=job.key, slot=slot, state=RunState.FAILED)
            again = failed.filter(attempts__lt=MAX_ATTEMPTS, finished_at__lt=now - job.retry_after)
            again.update(state=RunState.WAITING, finished_at=None)
    unfinished = scheduled.filter(finished_at=None, is_delegated=False)
    return list(unfinished.order_by("job", "slot").distinct("job").values_list("pk", flat=True))


def overdue(now: datetime) -> Iterator[tuple[ScheduledJob, datetime]]:
    """Each job that has finished no run for the slot that it had an hour ago, with that slot."""
    finished = Run.objects.exclude(slot=None).exclude(finished_at=None, is_delegated=False)
    latest = dict(finished.values_list("job").annotate(Max("slot")))
    for job, slot in latest_slots(now - OVERDUE_AFTER):
        if job.key not in latest or latest[job.key] < slot:
            yield job, slot


def report_overdue(now: datetime | None = None) -> None:
    for job, slot in overdue(now or timezone.now()):
        notifications.notify(
            f"A scheduled job is overdue: {job.title}",
            f"It was due at {slot:%Y-%m-%d %H:%M} UTC, and has not finished. "
            "The Overview says whether a service is down.",
            headline="A scheduled job is overdue",
            link=reverse("console:jobs"),
            key=f"overdue:{job.key}:{slot:%F}",
        )


# Running


def perform_due(now: datetime, *, worker: str) -> None:
    """Work through the unfinished runs, unless that would take the worker's last free process.

    A backup can take hours, and listeners such as the outbox's must not wait behind it.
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
    run = Run.objects.filter(pk=run_id).first()
    if run is None:
        return
    with try_lock(run.lock_name) as taken:
        run.refresh_from_db()
        if taken and not run.is_finished and not run.is_delegated:
            _attempt(run)
            report_failure(run)
            _forget_old_runs(run.job)


def _attempt(run: Run) -> None:
    known = all_jobs()
    if run.job not in known and any(key.startswith(BROKEN_SOURCE) for key in known):
        return  # It may be one of those that cannot be found just now.
    if run.job not in known or not is_on(run.job):
        work.finish(run, RunState.DONE, "The job was switched off before it ran.")
    elif run.attempts >= MAX_ATTEMPTS:
        work.finish(run, RunState.FAILED, f"Its worker died {run.attempts} times.")
    else:
        with work.recorded(run):
            run.message = known[run.job].run(run)


def report_failure(run: Run) -> None:
    """Once a day for each job, however often it fails."""
    if run.state == RunState.FAILED:
        notifications.notify(
            f"A scheduled job failed: {run.title}",
            run.message,
            headline="A scheduled job failed",
            link=run.get_absolute_url(),
            key=f"job:{run.job}:{run.due_at:%F}",
        )


def _forget_old_runs(job: str) -> None:
    old = Run.objects.filter(job=job).exclude(slot=None).order_by("-slot")[RUNS_KEPT:]
    recent_failure = Q(state=RunState.FAILED, finished_at__gt=timezone.now() - FAILURES_KEPT)
    Run.objects.filter(pk__in=old).exclude(recent_failure).exclude(finished_at=None).delete()
