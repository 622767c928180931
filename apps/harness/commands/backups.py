"""`pi backup`."""

from typing import Annotated

from typer import Argument, Typer

from apps.core import terminal
from apps.harness import home
from apps.harness.commands.base import Run, command, print_diff, print_rows, subgroup
from apps.harness.files import backups

app = Typer()
backup_app = subgroup(app, "backup", "The copies made before each change.")

Id = Annotated[str, Argument(metavar="ID", help="From `backup list`, or `latest`.")]


@command(backup_app, "list", "backup list")
def listing(run: Run) -> None:
    """List the backups, newest first."""
    found = backups.listing()
    rows = [
        {"id": b.id, "before": b.reason, "files": b.files + b.absent, "pinned": b.pinned}
        for b in found
    ]
    run.show(
        {"backups": found}, (lambda: print_rows(rows)) if rows else "There are no backups yet."
    )


@command(backup_app, "diff", "backup diff latest")
def diff(run: Run, backup_id: Id) -> None:
    """Show what restoring a backup would change."""
    text = "".join(change.diff() for change in backups.restoring(backups.find(backup_id)))
    run.show(
        {"diff": text}, (lambda: print_diff(text)) if text else "The files are as in the backup."
    )


@command(backup_app, "restore", "backup restore latest", writes=True)
def restore(run: Run, backup_id: Id) -> None:
    """Bring back a backup's files. What they replace is backed up too."""
    run.conclude(run.write(backups.restoring(backups.find(backup_id))))


@command(backup_app, "pin", "backup pin latest")
def pin(run: Run, backup_id: Id) -> None:
    """Keep a backup until it is unpinned."""
    backups.pin(backup := backups.find(backup_id), True)
    run.show({"id": backup.id, "pinned": True}, f"Pinned {backup.id}.")


@command(backup_app, "unpin", "backup unpin latest")
def unpin(run: Run, backup_id: Id) -> None:
    """Let a backup expire like the others."""
    backups.pin(backup := backups.find(backup_id), False)
    run.show({"id": backup.id, "pinned": False}, f"Unpinned {backup.id}.")


@command(backup_app, "delete", "backup delete latest", asks=True)
def delete(run: Run, backup_id: Id) -> None:
    """Delete a backup for good."""
    backup = backups.find(backup_id)
    terminal.confirm(f"Delete the {'pinned ' * backup.pinned}backup {backup.id}?", yes=run.yes)
    with home.exclusively():
        backups.delete(backup.id)
    run.show({"deleted": backup.id}, f"Deleted {backup.id}.")
