"""The Console's side of the agent's jobs: approving, starting and pausing them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel, Field

from apps.console import jobs, work
from apps.console.approvals import checks, kinds, workflow
from apps.console.approvals.models import Request
from apps.console.models import Run, RunState
from apps.core import schedules
from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.locks import try_lock
from apps.core.surfaces import Database
from apps.publishing import visibility
from apps.publishing.diffs import TextDiff
from apps.tables.masks.reading import mask_of
from apps.workspace import reviews
from apps.workspace.jobs import handover, runner, scripts
from apps.workspace.jobs.runner import ScriptRun
from apps.workspace.jobs.scripts import Script
from apps.workspace.models import Job

WITHHELD = "The output may hold values that are masked for you. An admin can read it."


class JobDetails(BaseModel, frozen=True):
    script: Script
    #: What runs under that name now.
    before: Script | None

    @property
    def differences(self) -> list[TextDiff]:
        old = {self.before.file: self.before.text} if self.before else {}
        return reviews.differences(old, {self.script.file: self.script.text})


class JobKind(kinds.RequestKind[Script, JobDetails]):
    name, noun = "job", "Job"
    source_model, details_model = Script, JobDetails
    template = "workspace/review_job.html"

    def prepare(self, source: Script) -> kinds.Proposal[JobDetails]:
        reviews.require_python({source.file: source.text})
        before = Job.objects.filter(name=source.name).values_list("script", flat=True).first()
        return kinds.Proposal(
            title=f"Run jobs/{source.file} {schedules.describe(source.schedule)}",
            subject=f"job:{source.name}",
            details=JobDetails(script=source, before=before),
            findings=reviews.findings({source.file: source.text}),
        )

    def why_withheld(self, details: JobDetails, request: Request, *, by: Actor) -> str:
        scripts = {"the script": details.script, "the script as it was": details.before}
        texts = {place: script.text for place, script in scripts.items() if script}
        return visibility.why_text_is_withheld(texts, by=by)

    def apply(self, details: JobDetails, request: Request, *, by: Actor) -> str:
        script, now = details.script, timezone.now()
        frozen = script.model_dump(mode="json")
        job = Job(script.name, request=request, approved_by=by.name, script=frozen)
        if not Job.objects.filter(name=job.name).exists():
            # One of this name may have been paused before it was removed.
            jobs.record_switch(job.key, on=True, by=by)
        job.save()
        if not jobs.is_on(job.key):
            return f"The edit is approved. {script.name} stays paused until an admin resumes it."
        [first] = schedules.next_slots(script.schedule, script.timezone, now)
        return f"{script.name} is scheduled. It next runs on {first:%-d %B %Y at %H:%M %Z}."

    def describe(self, details: JobDetails) -> str:
        script = details.script
        when = schedules.describe(script.schedule)
        terms = f"{when} ({script.timezone}), for at most {script.timeout:,} s"
        return f"It runs as the agent {terms}.\n\n{reviews.as_text(details.differences)}"

    def review(self, details: JobDetails) -> dict[str, Any]:
        script = details.script
        slots = schedules.next_slots(script.schedule, script.timezone, timezone.now(), 3)
        return {"next_runs": [f"{slot:%a %-d %b %Y, %H:%M}" for slot in slots]}


JOB = JobKind()


@dataclass(frozen=True)
class JobStatus:
    job: str
    on: bool
    file: str
    schedule: str
    timezone: str
    timeout: int
    last: ScriptRun | None
    next_run: datetime | None
    #: How the file in the workspace differs from what runs.
    note: str


class LoggedRun(ScriptRun):
    output: str


@action("submit a job", role=StaffRole.MEMBER)
def submit_job(
    file: str,
    schedule: str | None = None,
    timeout: int | None = None,
    wait: float = workflow.PATIENCE,
    *,
    by: Actor,
) -> Request:
    return workflow.ask(
        JOB, scripts.read(file, schedule=schedule, timeout=timeout), by=by, wait=wait
    )


@action("check a job", role=StaffRole.MEMBER)
def check_job(
    file: str,
    schedule: str | None = None,
    timeout: int | None = None,
    wait: float = workflow.PATIENCE,
    *,
    by: Actor,
) -> checks.Verdict:
    """The script is read, and not run."""
    return checks.run(JOB, scripts.read(file, schedule=schedule, timeout=timeout), by=by, wait=wait)


@action("list the jobs")
def list_jobs(*, by: Actor) -> list[JobStatus]:
    return [status_of(job) for job in Job.objects.order_by("name")]


@action("read a job's log")
def read_job_log(
    name: str, limit: Annotated[int, Field(ge=1, le=1_000)] = 5, *, by: Actor
) -> list[LoggedRun]:
    return with_output(runner.latest(Job.named(name).name, limit), by=by)


@action("start a job out of turn", role=StaffRole.MEMBER, agent=False)
def run_job(name: str, *, by: Actor) -> ScriptRun:
    """Returns once the script has started."""
    job = Job.named(name)
    if not jobs.is_on(job.key):
        raise Refusal(f"{job} is paused. An admin can resume it.", code="paused")
    if runner.is_running(job.name):
        raise Refusal(f"{job} is still running. Wait for that run to end.", code="running")
    run = Run.objects.create(title=handover.title_of(job), job=job.key, by=by.name, rank=by.rank)
    with try_lock(run.lock_name), work.recorded(run):
        handover.hand_over(handover.script_of(job), run)
    if run.state == RunState.FAILED:
        raise Refusal(run.message)
    return handover.report_of(run)


@action("pause a job", role=StaffRole.ADMIN)
def pause_job(name: str, *, by: Actor) -> None:
    jobs.record_switch(Job.named(name).key, on=False, by=by)


@action("resume a job", role=StaffRole.ADMIN)
def resume_job(name: str, *, by: Actor) -> None:
    jobs.record_switch(Job.named(name).key, on=True, by=by)


@action("remove a job", role=StaffRole.ADMIN)
def remove_job(name: str, *, by: Actor, confirm: Confirm) -> None:
    job = Job.named(name)
    question = f"Remove the job {job}? Its file stays, and runs again only after a new approval."
    confirm(question, job.request_id)
    with transaction.atomic(using=Database.CONSOLE.alias):
        workflow.withdraw(f"job:{job.name}", f"{by.name} removed the job.", by=by)
        job.delete()


def status_of(job: Job) -> JobStatus:
    script, is_on = handover.script_of(job), jobs.is_on(job.key)
    [due] = schedules.next_slots(script.schedule, script.timezone, timezone.now())
    return JobStatus(
        job=job.name,
        on=is_on,
        file=script.file,
        schedule=script.schedule,
        timezone=script.timezone.key,
        timeout=script.timeout,
        last=next(iter(runner.latest(job.name)), None),
        next_run=due if is_on else None,
        note=_note(script),
    )


def _note(script: Script) -> str:
    try:
        edited = scripts.text_of(script.file) != script.text
    except Refusal as refusal:
        return f"The approved copy is what runs. {refusal}"
    return "The file has been edited. The approved copy runs until the edit is approved." * edited


def with_output(runs: list[ScriptRun], *, by: Actor) -> list[LoggedRun]:
    """A job can read every column, so its output is for those from whom none is masked."""
    is_withheld = bool(mask_of(by))
    outputs = ((run, run.read_output()) for run in runs)
    return [
        LoggedRun(**dict(run), output=text and WITHHELD if is_withheld else text)
        for run, text in outputs
    ]
