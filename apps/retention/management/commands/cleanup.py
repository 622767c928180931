import sys
from datetime import datetime
from typing import Annotated

from django_typer.management import command
from typer import Argument, Option

from apps.console.approvals import workflow
from apps.console.approvals.options import Wait
from apps.core import schedules
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.progress import progress_bar
from apps.core.terminal import Json, Yes, confirmation, print_table, show, warn
from apps.retention import actions, sweep
from apps.retention.models import Policy
from apps.retention.policies import DEFAULT_MAX_SHARE
from apps.retention.sentence import parse

Id = Annotated[int, Argument(metavar="ID", help="From `bulkhead cleanup list`.")]
TIMES = [
    "%Y-%m-%d",
    *(f"%Y-%m-%d{t}%H:%M{s}{z}" for t in "T " for s in ("", ":%S") for z in ("", "%z")),
]


class Command(BulkheadCommand):
    help = "Delete old rows on a schedule, in a way that can be previewed and undone."

    @command()
    def add(
        self,
        sentence: Annotated[str, Argument(help="Which rows to delete, and when.")],
        column: Annotated[str | None, Option(help="The column that tells a row's age.")] = None,
        timezone: Annotated[str | None, Option(help="If not the installation's.")] = None,
        max_share: Annotated[
            int, Option(metavar="PERCENT", help="Ask before deleting more of the table.")
        ] = DEFAULT_MAX_SHARE,
        undo: Annotated[bool, Option(help="Keep a copy of the rows for undo.")] = True,
        wait: Wait = workflow.PATIENCE,
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        """Add a policy. It deletes nothing yet, and so asks nothing.

        Example: bulkhead cleanup add "delete rows from crm.runs older than 90 days every Sunday"
        """
        by = self.begin()
        draft = parse(
            sentence, column=column, timezone=timezone, max_share=max_share, keeps_undo=undo
        )
        added = actions.add_policy(draft, wait, by=by)
        if isinstance(added, Policy):
            policy = actions.show_policy(added.pk, by=by)
            show(policy, json, str(policy))
        else:
            document = vars(actions.preview_policy(draft, by=by)) | {"request": added.pk}
            show(document, json, workflow.status(added))

    @command()
    def run(
        self,
        policy_id: Id,
        dry_run: Annotated[bool, Option("--dry-run", help="Only count.")] = False,
        as_of: Annotated[
            datetime | None, Option(formats=TIMES, metavar="DATE", help="As if it were now.")
        ] = None,
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        """Run a policy now. Example: bulkhead cleanup run 1 --dry-run"""
        by = self.begin()
        if dry_run:
            policy = actions.show_policy(policy_id, as_of, by=by)
            if not (seen := policy.preview):
                raise Refusal(str(policy.problem))
            facts = {"change": None, "cutoff": seen.cutoff, "over_cap": seen.is_over_cap}
            show(vars(seen.forecast) | facts, json, seen.warning if seen.is_over_cap else str(seen))
            return

        def ask(question: str, shown: object = "", /) -> None:
            """A script needs --yes only to pass the cap."""
            if shown == sweep.OVER_CAP or sys.stdin.isatty():
                confirmation(yes)(question)

        run = actions.start_run(policy_id, as_of, by=by, confirm=ask)
        with progress_bar() as progress:
            sweep.perform(run, by=by, progress=progress)
        document = {
            "deleted": {run.policy.table: 0} | run.deleted,
            "change": run.change if run.policy.keeps_undo else None,
            "cutoff": run.cutoff or None,
        }
        show(document, json, run.message)

    @command("list")
    def list_policies(self, json: Json = False) -> None:
        """List the policies. Example: bulkhead cleanup list"""
        found = actions.list_policies(by=self.begin())
        headers = ["id", "policy", "schedule", "switch"]
        rows = (
            (p.id, p.title, schedules.describe(p.cron or ""), "paused" if p.paused else "on")
            for p in found
        )
        show({"policies": found}, json, lambda: print_table(headers, rows))
        warn(*(f"Policy {policy.id}: {policy.problem}" for policy in found if policy.problem))

    @command("show")
    def show_policy(self, policy_id: Id, json: Json = False) -> None:
        """Show a policy and what it would delete now. Example: bulkhead cleanup show 1"""
        policy = actions.show_policy(policy_id, by=self.begin())
        show(policy, json, str(policy))

    @command()
    def history(self, policy_id: Id, json: Json = False) -> None:
        """List a policy's runs. Example: bulkhead cleanup history 1"""
        found = actions.list_runs(policy_id, by=self.begin())
        keys = ["started_at", "by", "result", "undone", "message"]
        runs = [{k: getattr(r, k) for k in (*keys, "cutoff", "deleted", "change")} for r in found]
        show({"runs": runs}, json, lambda: print_table(keys, ([r[k] for k in keys] for r in runs)))

    @command()
    def pause(self, policy_id: Id, json: Json = False) -> None:
        """Stop a policy's scheduled runs. Example: bulkhead cleanup pause 1"""
        actions.pause_policy(policy_id, by=self.begin())
        show({"id": policy_id, "paused": True}, json, f"Policy {policy_id} is paused.")

    @command()
    def resume(self, policy_id: Id, json: Json = False) -> None:
        """Start them again, from the next slot. Example: bulkhead cleanup resume 1"""
        actions.resume_policy(policy_id, by=self.begin())
        show({"id": policy_id, "paused": False}, json, f"Policy {policy_id} is on.")

    @command()
    def remove(self, policy_id: Id, yes: Yes = False, json: Json = False) -> None:
        """Remove a policy; its runs can still be undone. Example: bulkhead cleanup remove 1"""
        actions.remove_policy(policy_id, by=self.begin(), confirm=confirmation(yes))
        show({"removed": policy_id}, json, f"Removed policy {policy_id}.")
