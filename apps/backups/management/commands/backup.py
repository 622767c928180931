from pathlib import Path
from typing import Annotated

from django.template.defaultfilters import filesizeformat
from django.utils import timezone
from django_typer.management import command
from typer import Argument, Option

from apps.backups import actions, runs, single_table
from apps.backups.records import BackupRecord, ListedBackup
from apps.core import schedules
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.core.progress import progress_bar
from apps.core.terminal import Json, print_table, show, warn
from apps.stack.terminal import OperatorCommand
from apps.system import master_key
from apps.tables.names import TableName

Known = Annotated[Path, Argument(metavar="FILE", help="A path, or a name from `backup list`.")]


class Command(OperatorCommand):
    help = "Back up the installation, and restore all of it or one table."

    @command()
    def create(
        self,
        file: Annotated[
            Path | None, Argument(help="Without it, in the installation, which thins them out.")
        ] = None,
        pin: Annotated[bool, Option("--pin", help="Keep it until it is unpinned.")] = False,
        json: Json = False,
    ) -> None:
        """Write one archive of the databases, the workspace and the configuration.

        Example: bulkhead backup create /mnt/backups/monday.zip
        """
        home = self.installation()
        with progress_bar() as progress:
            entry = actions.create_backup(file, pin, by=OPERATOR, home=home, progress=progress)
        warn(*entry.notes, *map(str, entry.missing))
        holds = f"all internal data but {entry.lacks}" if entry.missing else "all internal data"
        message = (
            f"Saved {entry.rows:,} rows in {entry.tables:,} tables to {entry.path} "
            f"({_size(entry)}).\nIt holds {holds}. The secrets in it need the master "
            f"key, which it does not hold: keep a copy of {master_key.folder(home)} elsewhere."
        )
        show(entry, json, message)

    @command(name="check")
    def check_backup(
        self,
        file: Annotated[Path | None, Argument(help="Without it, the latest backup.")] = None,
        json: Json = False,
    ) -> None:
        """Restore a backup into a scratch cluster, and compare it with what was saved.

        Example: bulkhead backup check /mnt/backups/monday.zip
        """
        home = self.installation()
        with progress_bar() as progress:
            done = actions.check_backup(file, by=OPERATOR, home=home, progress=progress)
        warn(*done.notes, *map(str, done.missing))
        if json or done.ok:
            counts = f"All {done.rows:,} rows in {done.tables:,} tables came back as they were."
            show(done, json, f"{done.path} restores. {counts}")
        if not done.ok:
            raise Refusal("\n".join([f"{done.path} does not restore in full.", *done.problems]))

    @command()
    def restore(
        self,
        file: Known,
        table: Annotated[
            str | None, Option(metavar="APP.NAME", help="Only this table, beside the live one.")
        ] = None,
        new_name: Annotated[
            str | None,
            Option("--as", metavar="APP.NAME", help="The copy's name, if not NAME_restored."),
        ] = None,
        trash_id: Annotated[
            int | None,
            Option("--id", help="One in the backup's trash, from `backup list --table`."),
        ] = None,
        partial: Annotated[
            bool, Option("--partial", help="Go on if something in an app does not come back.")
        ] = False,
        json: Json = False,
    ) -> None:
        """Make a new installation from a backup, or bring one table into this one.

        Example: BULKHEAD_HOME=/srv/new bulkhead backup restore monday.zip
        """
        if table is not None and partial:
            raise Refusal("--partial is for a whole installation. Leave it out with --table.")
        if table is not None:
            return self._restore_table(file, table, new_name, trash_id, json)
        if new_name is not None:
            raise Refusal("--as names the copy of one table. Say which with --table APP.NAME.")
        if trash_id is not None:
            raise Refusal("--id chooses among tables of one name. Give it with --table APP.NAME.")
        home = self.installation(must_exist=False)
        with progress_bar() as progress:
            done = actions.restore_installation(
                file, partial, by=OPERATOR, home=home, progress=progress
            )
        warn(*done.problems, *done.notes, *map(str, done.missing))
        message = (
            f"Restored the backup of {done.created_at:%Y-%m-%d %H:%M} UTC into {done.home}.\n"
            "Its labels and live pages are those of that time, so raise any later label again.\n"
            "So are its staff and their passwords: switch off whoever has left since.\n"
            f"For the secrets, copy the master key's folder to {master_key.folder(home)}. "
            "Then start it with `bulkhead up`."
        )
        return show(done, json, message)

    def _restore_table(
        self, file: Path, table: str, new_name: str | None, trash_id: int | None, as_json: bool
    ) -> None:
        home = self.installation()
        with progress_bar() as progress:
            done = single_table.restore_table(
                file, table, new_name, trash_id, by=OPERATOR, home=home, progress=progress
            )
        warn(*done.notes)
        undo = f"`bulkhead undo {done.change}` removes it."
        show(done, as_json, f"{done.describe(table)} {undo}")

    @command(name="list")
    def list_backups(
        self,
        table: Annotated[
            str | None, Option(metavar="APP.NAME", help="Only those that hold this table.")
        ] = None,
        json: Json = False,
    ) -> None:
        """Show the backups, the newest first. Example: bulkhead backup list --table crm.leads"""
        entries = actions.list_backups(table, by=OPERATOR, home=self.installation())
        headers = ["made", "by", "size", "pinned", "check", "file"]
        rows = [_row(each) for each in entries]
        none = "There is no backup yet. Make one with `bulkhead backup create`."
        if table is not None:
            name = TableName.parse(table)
            headers, none = [*headers, "holds"], f"No backup is known to hold {name}."
            rows = [[*_row(each), held] for each in entries for held in _versions(each, name)]
        show({"backups": entries}, json, (lambda: print_table(headers, rows)) if rows else none)

    @command()
    def pin(self, file: Known, json: Json = False) -> None:
        """Keep a backup until it is unpinned. Example: bulkhead backup pin monday.zip"""
        entry = actions.pin_backup(file, True, by=OPERATOR, home=self.installation())
        show(entry, json, f"{entry.path} is kept until you unpin it.")

    @command()
    def unpin(self, file: Known, json: Json = False) -> None:
        """Let a backup go in its turn. Example: bulkhead backup unpin monday.zip"""
        entry = actions.pin_backup(file, False, by=OPERATOR, home=self.installation())
        show(entry, json, f"{entry.path} is no longer pinned.")

    @command()
    def schedule(
        self,
        when: Annotated[str | None, Argument(help="In words or as cron, or `off`.")] = None,
        json: Json = False,
    ) -> None:
        """Show or set when backups are made. Example: bulkhead backup schedule "daily at 3am" """
        by = self.begin(agent_may=False)
        if when is not None:
            runs.set_schedule(when, by=by)
        found = runs.show_schedule(by=by)
        words = schedules.describe(found.cron or "")
        slots = ", ".join(f"{slot:%a %Y-%m-%d %H:%M}" for slot in found.next_runs)
        message = f"Backups are made {words} ({found.timezone}). Next: {slots}."
        show(found, json, message if slots else "No backups are scheduled.")


def _size(entry: BackupRecord) -> str:
    return filesizeformat(entry.bytes).replace("\N{NO-BREAK SPACE}", " ")


def _row(entry: ListedBackup) -> list[str]:
    made = f"{timezone.localtime(entry.created_at):%Y-%m-%d %H:%M}"
    status = f"{entry.status}, lacks {entry.lacks}" if entry.missing else entry.status
    return [made, entry.reason, _size(entry), "yes" * entry.pinned, status, str(entry.path)]


def _versions(entry: BackupRecord, name: TableName) -> list[str]:
    trashed = [f"{each} (--id {each.id})" for each in entry.copies_of(name)]
    return [str(name), *trashed] if str(name) in entry.app_tables else trashed
