"""Handing a run to the agent service, and finishing its record from what that reports."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from apps.console import jobs, work
from apps.console.models import Run, RunState
from apps.core import channels
from apps.core.channels import Channel
from apps.core.rpc import ServiceUnavailable
from apps.store import installation
from apps.workspace.jobs import runner
from apps.workspace.jobs.runner import ScriptRun
from apps.workspace.jobs.scripts import Script
from apps.workspace.models import Job


def script_of(job: Job) -> Script:
    return Script.model_validate(job.script)


def scheduled() -> Iterator[jobs.ScheduledJob]:
    for job in Job.objects.all():
        script = script_of(job)
        start = partial(hand_over, script)
        yield jobs.ScheduledJob(
            job.key, title_of(job), script.schedule, start, script.timezone, job.approved_at
        )


def title_of(job: Job) -> str:
    return f"Run the agent's job {job.name}"


def hand_over(script: Script, run: Run) -> str:
    runner.start(script, run.due_at)
    run.is_delegated = True
    run.save(update_fields=["is_delegated"])
    channels.notify(Channel.AGENT_JOBS)  # A quick script has ended already.
    return ""


def finish_runs() -> None:
    """Finish the record of each run whose script has ended, or has died with the agent service."""
    store = settings.HOME.config.store
    delegated = Run.objects.filter(job__startswith=Job.KEY_PREFIX, is_delegated=True)
    for run in delegated.filter(finished_at=None):
        # Asked first, since a script that ends writes its report before it ceases to be running.
        is_running, report = _is_running(run), report_of(run)
        if report.state == "running":
            if is_running:
                continue
            report = report.changed(state="interrupted").save(installation.current())
        if store.key_file is None:  # Or else this would be a plain copy of what is encrypted.
            run.output = report.read_output()
            run.save(update_fields=["output"])
        if report.went_wrong:
            run.retry_url = reverse("workspace:job", args=[report.job])
            work.finish(run, RunState.FAILED, f"The script went wrong: {report.outcome}.")
            jobs.report_failure(run)
        else:
            work.finish(run, RunState.DONE, "The script ran to its end.")
    if (days := store.retention.exec_days) != "always":
        expired = delegated.filter(finished_at__lt=timezone.now() - timedelta(days=days))
        expired.exclude(output="").update(output="")


def _is_running(run: Run) -> bool:
    try:
        return runner.is_running(run.job.removeprefix(Job.KEY_PREFIX))
    except ServiceUnavailable:
        return False


def report_of(run: Run) -> ScriptRun:
    name, slot = run.job.removeprefix(Job.KEY_PREFIX), run.due_at
    return ScriptRun(job=name, slot=slot, sha256="").reloaded()
