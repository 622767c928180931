from datetime import datetime
from typing import Annotated

from django_typer.management import command
from typer import Argument, Option

from apps.console.approvals import workflow
from apps.console.approvals.options import Wait
from apps.core.actors import Actor
from apps.core.commands import BulkheadCommand
from apps.core.errors import NotAllowed
from apps.core.progress import progress_bar
from apps.core.terminal import Json, Yes, confirm, print_table, show, warn
from apps.retention import binding, drafts, policies, policy_requests, sweep
from apps.retention.models import Policy
from apps.retention.preview import Preview, preview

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
        ] = drafts.USUAL_SHARE,
        undo: Annotated[bool, Option(help="Keep a copy of the rows for undo.")] = True,
        wait: Wait = workflow.PATIENCE,
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        """Add a policy. It deletes nothing yet, and so asks nothing.

        Example: bulkhead cleanup add "delete rows from crm.runs older than 90 days every Sunday"
        """
        by = self.begin()
        draft = drafts.from_sentence(
            sentence, column=column, timezone=timezone, max_share=max_share, keeps_undo=undo
        )
        added = policy_requests.add(draft, by=by, wait=wait)
        if isinstance(added, Policy):
            _show(added, by, json)
        else:
            document = policies.as_document(draft.settled().as_policy()) | {"request": added.pk}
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
        policy = policies.find(policy_id)
        if dry_run:
            seen = preview(policy, as_of=as_of)
            document = vars(seen.forecast) | {
                "change": None,
                "cutoff": policies.shown_cutoff(policy, seen.cutoff, by=by),
                "over_cap": seen.trips_cap,
            }
            show(document, json, seen.warning if seen.trips_cap else " ".join(seen.lines))
            return
        if by.is_agent:
            raise NotAllowed("The agent may only count, with --dry-run. Staff run a policy.")

        def allow(seen: Preview) -> bool:
            confirm(f"{seen.warning} Delete them?", yes=yes)
            return True

        with progress_bar() as progress:
            done = sweep.run(policy, by=by, as_of=as_of, allow=allow, progress=progress)
        deleted = {policy.table: 0} | done.deleted
        change = done.change if policy.keeps_undo else None
        show(
            {"deleted": deleted, "change": change, "cutoff": done.cutoff or None},
            json,
            done.message,
        )

    @command("list")
    def list_policies(self, json: Json = False) -> None:
        """List the policies. Example: bulkhead cleanup list"""
        self.begin()
        found = policies.listed()
        rows = [
            (p.pk, str(p), p.cron, "paused" if policies.is_paused(p) else "on") for p, _ in found
        ]
        document = {"policies": [policies.as_document(*each) for each in found]}
        show(document, json, lambda: print_table(["id", "policy", "schedule", "switch"], rows))
        for policy, problem in found:
            if problem:
                warn(f"Policy {policy.pk}: {problem}")

    @command("show")
    def show_policy(self, policy_id: Id, json: Json = False) -> None:
        """Show a policy and what it would delete now. Example: bulkhead cleanup show 1"""
        by = self.begin()
        _show(policies.find(policy_id), by, json)

    @command()
    def history(self, policy_id: Id, json: Json = False) -> None:
        """List a policy's runs. Example: bulkhead cleanup history 1"""
        by = self.begin()
        policy = policies.find(policy_id)
        keys = ["started_at", "by", "result", "undone", "message"]
        runs = list(policy.runs.values(*keys, "cutoff", "deleted", "change"))
        cutoffs = policies.shown_cutoffs(policy, [run["cutoff"] for run in runs], by=by)
        for run, cutoff in zip(runs, cutoffs, strict=True):
            run["cutoff"] = cutoff
        show({"runs": runs}, json, lambda: print_table(keys, ([r[k] for k in keys] for r in runs)))

    @command()
    def pause(self, policy_id: Id, json: Json = False) -> None:
        """Stop a policy's scheduled runs. Example: bulkhead cleanup pause 1"""
        by = self.begin(agent_may=False)
        policies.pause(policies.find(policy_id), by=by)
        show({"id": policy_id, "paused": True}, json, f"Policy {policy_id} is paused.")

    @command()
    def resume(self, policy_id: Id, json: Json = False) -> None:
        """Start them again, from the next slot. Example: bulkhead cleanup resume 1"""
        by = self.begin(agent_may=False)
        policies.resume(policies.find(policy_id), by=by)
        show({"id": policy_id, "paused": False}, json, f"Policy {policy_id} is on.")

    @command()
    def remove(self, policy_id: Id, yes: Yes = False, json: Json = False) -> None:
        """Remove a policy; its runs can still be undone. Example: bulkhead cleanup remove 1"""
        by = self.begin(agent_may=False)
        policy = policies.find(policy_id)
        confirm(f"Remove the policy {str(policy)!r} and its history?", yes=yes)
        policies.remove(policy, by=by)
        show({"removed": policy_id}, json, f"Removed policy {policy_id}.")


def _show(policy: Policy, by: Actor, json: bool) -> None:
    problem = binding.follow(policy)
    seen = None if problem else preview(policy)
    facts = {"Policy": str(policy.pk)} | policies.facts(policy, seen)
    text = policies.as_text(facts | {"Problem": problem} if problem else facts)
    cutoff = policies.shown_cutoff(policy, seen.cutoff, by=by) if seen else None
    show(policies.as_document(policy, problem) | {"cutoff": cutoff}, json, text)
