"""What the maintenance service does with backups when the Console asks.

Each is part of a run, whose id it takes so as to record its progress there.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from django.utils import timezone

from apps.backups import actions, archive, records, retention, single_table
from apps.backups.databases import clients
from apps.backups.records import BackupReason, BackupRecord
from apps.core.actors import OPERATOR, Actor
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.progress import Progress, saved_by
from apps.core.surfaces import Database, Role

# This process has no models.
_SAVE_PROGRESS = """
    UPDATE public.console_run
    SET step = %(step)s::text, percent = %(percent)s,
        output = output || CASE WHEN step = %(step)s::text THEN '' ELSE %(line)s END
    WHERE id = %(id)s AND state = 'running'
"""


def back_up(home: Home, run_id: int, *, by: Actor) -> BackupRecord:
    with _progress_of(home, run_id) as progress:
        reason = BackupReason.CONSOLE
        return actions.create_backup(by=by, home=home, progress=progress, reason=reason)


def back_up_and_check(home: Home, run_id: int) -> BackupRecord:
    with _progress_of(home, run_id) as progress:
        reason = BackupReason.SCHEDULE
        backup = actions.create_backup(by=OPERATOR, home=home, progress=progress, reason=reason)
        _require_passed(
            actions.check_backup(backup.path, by=OPERATOR, home=home, progress=progress)
        )
    with archive.errors_as_refusals(), records.lock(home):
        retention.prune(home)
    return backup


def check_latest(home: Home, run_id: int, *, by: Actor) -> actions.CheckedBackup:
    with _progress_of(home, run_id) as progress:
        return _require_passed(actions.check_backup(by=by, home=home, progress=progress))


def restore_table(
    home: Home,
    run_id: int,
    backup: int,
    table: str,
    new_name: str | None = None,
    trash_id: int | None = None,
    *,
    by: Actor,
) -> single_table.RestoredTable:
    """`backup` is a `BackupRecord.number`, since the Console may name no path."""
    path = records.numbered(home, backup).path
    with _progress_of(home, run_id) as progress:
        return single_table.restore_table(
            path, table, new_name, trash_id, by=by, home=home, progress=progress
        )


def _require_passed(checked: actions.CheckedBackup) -> actions.CheckedBackup:
    """Members can read why a job failed, and the problems may quote data."""
    if not checked.ok:
        raise Refusal(f"{checked.path.name} does not restore in full. The Backups page says why.")
    return checked


@contextmanager
def _progress_of(home: Home, run_id: int) -> Iterator[Progress]:
    def save(step: str, percent: int | None) -> None:
        line = f"{timezone.localtime():%T} {step}\n"
        values = {"id": run_id, "step": step[:100], "percent": percent, "line": line}
        with suppress(psycopg.OperationalError):  # A lost connection need not stop a backup.
            owner.execute(_SAVE_PROGRESS, values)

    with archive.errors_as_refusals(), clients.connect(home, Database.CONSOLE, Role.OWNER) as owner:
        yield saved_by(save)
