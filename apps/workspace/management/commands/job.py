import time
from typing import Annotated

from django_typer.management import command
from typer import Argument, Exit, Option

from apps.console import job_switches
from apps.console.approvals import workflow
from apps.console.approvals.options import Wait
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, print_table, show
from apps.workspace.job_requests import JOB
from apps.workspace.jobs import runs, scheduling, scripts
from apps.workspace.models import Job


class Command(BulkheadCommand):
    help = "Run the scripts in the workspace's jobs/ on a schedule, as the agent."

    @command()
    def submit(
        self,
        file: Annotated[str, Argument(help="A .py or .sh file in jobs/.")],
        schedule: Annotated[str | None, Option(help="Words or cron, in place of its own.")] = None,
        timeout: Annotated[int | None, Option(metavar="SECONDS", help="Likewise.")] = None,
        wait: Wait = workflow.PATIENCE,
        json: Json = False,
    ) -> None:
        """Ask an admin to approve a job. Example: bulkhead job submit jobs/scores.py"""
        by = self.begin()
        script = scripts.read(file, schedule=schedule, timeout=timeout)
        request = workflow.ask(JOB, script, by=by, wait=wait)
        show({"job": script.name} | request.summary(), json, workflow.status(request))

    @command("list")
    def list_jobs(self, json: Json = False) -> None:
        """List the approved jobs. Example: bulkhead job list"""
        self.begin()
        found = [scheduling.standing(job) for job in Job.objects.order_by("name")]
        headers = ["job", "schedule", "next run", "last run", "note"]
        rows = [
            (
                s.job.name,
                s.script.schedule,
                s.next_run or "paused",
                s.last and s.last.outcome,
                s.note,
            )
            for s in found
        ]
        show({"jobs": [each.summary() for each in found]}, json, lambda: print_table(headers, rows))

    @command()
    def run(self, name: str, json: Json = False) -> None:
        """Run an approved job now, and wait for it. Example: bulkhead job run scores"""
        by = self.begin()
        run = scheduling.run_now(Job.named(name), by=by)
        while run.state == "running":
            time.sleep(0.2)
            run = runs.again(run)
        [(_, output)] = runs.with_output([run], by=by)
        show(dict(run) | {"output": output}, json, _told(run, output))
        if run.went_wrong:
            raise Exit(1)

    @command()
    def log(
        self, name: str, limit: Annotated[int, Option(min=1, max=1_000)] = 5, json: Json = False
    ) -> None:
        """Show the latest runs, with their output. Example: bulkhead job log scores"""
        by = self.begin()
        found = runs.with_output(runs.latest(Job.named(name).name, limit), by=by)
        document = {"runs": [dict(run) | {"output": output} for run, output in found]}
        show(document, json, "\n\n".join(_told(*each) for each in found) or "It has not run yet.")

    @command()
    def pause(self, name: str, json: Json = False) -> None:
        """Start no more runs of a job. Example: bulkhead job pause scores"""
        by = self.begin()
        job_switches.turn(Job.named(name).key, on=False, by=by)
        show({"job": name, "on": False}, json, f"{name} is paused.")

    @command()
    def resume(self, name: str, json: Json = False) -> None:
        """Put a paused job back on its schedule. Example: bulkhead job resume scores"""
        by = self.begin()
        job_switches.turn(Job.named(name).key, on=True, by=by)
        show({"job": name, "on": True}, json, f"{name} is back on its schedule.")

    @command()
    def remove(self, name: str, json: Json = False) -> None:
        """Withdraw a job's approval. Its file stays. Example: bulkhead job remove scores"""
        by = self.begin()
        scheduling.remove(Job.named(name), by=by)
        show({"removed": name}, json, f"{name} runs no more, until it is approved again.")


def _told(run: runs.Run, output: str) -> str:
    return f"{run.at:%F %T %Z}: {run.outcome}\n{output}".rstrip()
