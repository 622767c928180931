import time
from pathlib import PurePath
from typing import Annotated

from django_typer.management import command
from typer import Argument, Exit, Option

from apps.agent import audit
from apps.console.approvals import workflow
from apps.console.approvals.options import CheckOnly, Wait, show_verdict
from apps.core import schedules
from apps.core.actions import agreed
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, print_table, show
from apps.workspace.jobs import actions


class Command(BulkheadCommand):
    help = "Run the scripts in the workspace's jobs/ on a schedule, as the agent."

    @command()
    def submit(
        self,
        file: Annotated[str, Argument(help="A .py or .sh file in jobs/.")],
        schedule: Annotated[str | None, Option(help="Words or cron, in place of its own.")] = None,
        timeout: Annotated[int | None, Option(metavar="SECONDS", help="Likewise.")] = None,
        check: CheckOnly = False,
        wait: Wait = workflow.PATIENCE,
        json: Json = False,
    ) -> None:
        """Ask an admin to approve a job. Example: bulkhead job submit jobs/scores.py"""
        by = self.begin()
        if check:
            with audit.command(by, "submit_code", path=file, check=True) as outcome:
                verdict = actions.check_job(file, schedule, timeout, wait, by=by)
                outcome(verdict.summary)
            show_verdict(verdict, json)
            return
        request = actions.submit_job(file, schedule, timeout, wait, by=by)
        show({"job": PurePath(file).stem} | request.summary(), json, workflow.status(request))

    @command("list")
    def list_jobs(self, json: Json = False) -> None:
        """List the approved jobs. Example: bulkhead job list"""
        found = actions.list_jobs(by=self.begin())
        headers = ["job", "schedule", "next run", "last run", "note"]
        show({"jobs": found}, json, lambda: print_table(headers, [_row(each) for each in found]))

    @command()
    def run(self, name: str, json: Json = False) -> None:
        """Run an approved job now, and wait for it. Example: bulkhead job run scores"""
        by = self.begin()
        run = actions.run_job(name, by=by)
        while run.state == "running":
            time.sleep(0.2)
            run = run.reloaded()
        [logged] = actions.with_output([run], by=by)
        show(logged, json, _describe(logged))
        if run.went_wrong:
            raise Exit(1)

    @command()
    def log(
        self, name: str, limit: Annotated[int, Option(min=1, max=1_000)] = 5, json: Json = False
    ) -> None:
        """Show the latest runs, with their output. Example: bulkhead job log scores"""
        found = actions.read_job_log(name, limit, by=self.begin())
        show({"runs": found}, json, "\n\n".join(map(_describe, found)) or "It has not run yet.")

    @command()
    def pause(self, name: str, json: Json = False) -> None:
        """Start no more runs of a job. Example: bulkhead job pause scores"""
        actions.pause_job(name, by=self.begin())
        show({"job": name, "on": False}, json, f"{name} is paused.")

    @command()
    def resume(self, name: str, json: Json = False) -> None:
        """Put a paused job back on its schedule. Example: bulkhead job resume scores"""
        actions.resume_job(name, by=self.begin())
        show({"job": name, "on": True}, json, f"{name} is back on its schedule.")

    @command()
    def remove(self, name: str, json: Json = False) -> None:
        """Withdraw a job's approval. Its file stays. Example: bulkhead job remove scores"""
        actions.remove_job(name, by=self.begin(), confirm=agreed)
        show({"removed": name}, json, f"{name} runs no more, until it is approved again.")


def _row(job: actions.JobStatus) -> list[object]:
    when = schedules.describe(job.schedule)
    return [job.job, when, job.next_run or "paused", job.last and job.last.outcome, job.note]


def _describe(run: actions.LoggedRun) -> str:
    return f"{run.at:%F %T %Z}: {run.outcome}\n{run.output}".rstrip()
