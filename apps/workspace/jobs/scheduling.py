"""The Console's side of approved jobs: when they are due, and who may start or stop one."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.urls import reverse
from django.utils import timezone

from apps.console import job_switches, jobs
from apps.console.models import JobRun
from apps.core import schedules
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotAllowed, Refusal
from apps.store import notifications
from apps.workspace.jobs import running, runs, scripts
from apps.workspace.jobs.runs import Run
from apps.workspace.jobs.scripts import Script
from apps.workspace.models import Job


@dataclass(frozen=True)
class Standing:
    job: Job
    script: Script
    last: Run | None
    next_run: datetime | None
    #: How the file in the workspace differs from what runs.
    note: str

    def summary(self) -> dict[str, Any]:
        settings = self.script.model_dump(exclude={"text"})
        return {"job": self.job.name, "on": self.next_run is not None, **settings} | {
            name: getattr(self, name) for name in ("last", "next_run", "note")
        }


def script_of(job: Job) -> Script:
    return Script.model_validate(job.script)


def standing(job: Job) -> Standing:
    script = script_of(job)
    [due] = schedules.next_slots(script.schedule, script.timezone, timezone.now())
    last = next(iter(runs.latest(job.name)), None)
    return Standing(job, script, last, due if job_switches.is_on(job.key) else None, _note(script))


def _note(script: Script) -> str:
    try:
        edited = scripts.text_of(script.file) != script.text
    except Refusal as refusal:
        return f"The approved copy is what runs. {refusal}"
    return "The file has been edited. The approved copy runs until the edit is approved." * edited


def scheduled() -> Iterator[jobs.Job]:
    for job in Job.objects.all():
        script, title = script_of(job), f"Start the agent's job {job.name}"
        start = partial(_start, script)
        yield jobs.Job(job.key, title, script.schedule, start, script.timezone, job.approved_at)


def _start(script: Script, due: JobRun) -> str:
    running.start(script, due.slot)
    return "Started. Its output is with the agent's jobs."


def run_now(job: Job, *, by: Actor) -> Run:
    if by.is_agent:
        raise NotAllowed("Only staff may start a job out of turn. Run the script itself to try it.")
    by.require(StaffRole.MEMBER, "start a job")
    if not job_switches.is_on(job.key):
        raise Refusal(f"{job} is paused. An admin can resume it.")
    return running.start(script_of(job), timezone.now())


def remove(job: Job, *, by: Actor) -> None:
    by.require(StaffRole.ADMIN, "remove a job")
    job.delete()


def report_failures() -> None:
    """Once a day for each job, however often it fails."""
    recently = timezone.now() - timedelta(days=1)
    for name in Job.objects.values_list("name", flat=True):
        for run in runs.latest(name, 3):
            if run.went_wrong and run.at > recently:
                message = f"The script ran, and went wrong: {run.outcome}."
                jobs.record_failure(Job(name=name).key, run.slot, message, at=run.at)
                notifications.notify(
                    f"The agent's job {name} went wrong",
                    f"The run of {timezone.localtime(run.at):%-d %B, %H:%M}: {run.outcome}.",
                    link=reverse("workspace:job", args=[name]),
                    key=f"agent-job:{name}:{run.at:%F}",
                )
