from dataclasses import asdict
from typing import Annotated

from django_typer.management import command
from typer import Option

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, Yes, cell_text, confirm, print_table, printable, show, warn
from apps.store import installation, switches
from apps.store.records import SnapshotId


class Command(BulkheadCommand):
    help = "See how modes and schedules were set, and roll them back."

    @command("list")
    def list_snapshots(self, json: Json = False) -> None:
        """List the snapshots, newest first. Example: bulkhead switches list"""
        self.begin(agent_may=False)
        timeline = list(switches.timeline(installation.current()))
        rows = [
            [each.id, f"{each.at:%Y-%m-%d %H:%M}", each.by, _describe(changes)]
            for each, changes in timeline
        ]
        document = {"snapshots": [each.model_dump(mode="json") for each, _ in timeline]}
        headers = ["snapshot", "at (UTC)", "by", "changes"]
        show(document, json, (lambda: print_table(headers, rows)) if rows else "No snapshots yet.")

    @command("rollback")
    def roll_back(
        self,
        snapshot: str,
        dry_run: Annotated[bool, Option("--dry-run", help="Only show the changes.")] = False,
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        """Set every switch as in a snapshot. Example: bulkhead switches rollback cfg_f9a3…"""
        by = self.begin(agent_may=False)
        store, wanted = installation.current(), SnapshotId(snapshot)
        plan = switches.plan_rollback(store, wanted)
        for title in plan.gone:
            warn(f"This switch no longer exists, and is left out: {title}")
        changes = _describe(plan.changes)
        if changes and not dry_run:
            confirm(printable(f"{changes}\nRoll back?"), yes=yes)
            switches.roll_back(store, wanted, digest=plan.digest, by=by)
        document = {"changes": [asdict(each) for each in plan.changes], "dry_run": dry_run}
        show(document, json, changes or "Every switch is already as in that snapshot.")


def _describe(changes: list[switches.SwitchChange]) -> str:
    return "\n".join(
        f"{each.title}: {_word(each.before)} → {_word(each.after)}" for each in changes
    )


def _word(value: object) -> str:
    return cell_text(value) or "not set"
