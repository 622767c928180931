from typing import Annotated

from django_typer.management import command
from typer import Option

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, Yes, confirmation, print_table, show, warn
from apps.store import switches
from apps.store.records import SnapshotId


class Command(BulkheadCommand):
    help = "See how modes and schedules were set, and roll them back."

    @command("list")
    def list_snapshots(self, json: Json = False) -> None:
        """List the snapshots, newest first. Example: bulkhead switches list"""
        timeline = switches.list_snapshots(by=self.begin())
        rows = [
            [each.id, f"{each.at:%Y-%m-%d %H:%M}", each.by, "\n".join(map(str, changes))]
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
        wanted, by = SnapshotId(snapshot), self.begin()
        plan = switches.roll_back_switches(wanted, dry_run, by=by, confirm=confirmation(yes))
        warn(*(f"This switch no longer exists, and is left out: {title}" for title in plan.gone))
        told = "\n".join(map(str, plan.changes)) or "Every switch is already as in that snapshot."
        show({"changes": plan.changes, "dry_run": dry_run}, json, told)
