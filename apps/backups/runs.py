"""The Console's side of backups: it decides when, and the maintenance service does the work."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from pydantic import Field

from apps.backups import actions, procedures, records, single_table
from apps.backups.models import JOB, Schedule
from apps.backups.records import FileState, ListedBackup
from apps.console import jobs, work
from apps.console.models import Run, RunState
from apps.console.work import WorkResult
from apps.core import schedules
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Overloaded, Refusal
from apps.core.progress import Progress
from apps.core.surfaces import Database
from apps.stack.maintenance import as_operator
from apps.tables import connections
from apps.tables.names import TableName

T = TypeVar("T")

LIST_SECONDS = 5
CHECKSUM_SECONDS = 3600
MAX_BACKUP_SECONDS = 12 * 3600


@dataclass(frozen=True)
class BackupSchedule:
    words: str | None
    cron: str | None
    timezone: str
    #: Empty if there is no schedule, or its job is switched off.
    next_runs: list[datetime]

    @property
    def as_typed(self) -> str:
        return schedules.as_typed(self.cron) if self.cron else ""


@action("see when backups are made", agent=False)
def show_schedule(*, by: Actor) -> BackupSchedule:
    schedule, zone = Schedule.objects.first(), ZoneInfo(settings.TIME_ZONE)
    if schedule is None:
        return BackupSchedule(None, None, zone.key, [])
    after = max(timezone.now(), schedule.starts_at)
    next_runs = schedules.next_slots(schedule.cron, zone, after, 3 if jobs.is_on(JOB) else 0)
    return BackupSchedule(schedule.words, schedule.cron, zone.key, next_runs)


@action("schedule backups", role=StaffRole.ADMIN, agent=False)
def set_schedule(words: Annotated[str, Field(max_length=200)], *, by: Actor) -> None:
    """`words` may be cron, or "off"."""
    if words.strip().lower() == "off":
        Schedule.objects.all().delete()
        return
    values = {"words": words.strip(), "cron": schedules.parse(words), "by": by.name}
    with transaction.atomic(using=Database.CONSOLE.alias):
        Schedule.objects.update_or_create(id=1, defaults=values)
        jobs.record_switch(JOB, on=True, by=by)


@action("start a backup", role=StaffRole.ADMIN, agent=False)
def start_backup(*, by: Actor) -> Run:
    return _start("Backing up", back_up, JOB, by=by)


@action("start a check of the latest backup", role=StaffRole.ADMIN, agent=False)
def start_check(*, by: Actor) -> Run:
    return _start("Checking a backup", check_latest, f"{JOB}:check", by=by)


@action("start restoring a table", role=StaffRole.ADMIN, agent=False)
def start_table_restore(
    backup: int, table: str, new_name: str | None = None, trash_id: int | None = None, *, by: Actor
) -> Run:
    records.numbered(settings.HOME, backup)
    with connections.reading() as live:
        single_table.name_for_copy(live, TableName.parse(table), new_name)
    wanted = {"backup": backup, "table": table, "new_name": new_name, "trash_id": trash_id}
    return _start(f"Restoring {table}", restore_table, f"{JOB}:restore", by=by, **wanted)


def _start(
    title: str, function: Callable[..., WorkResult], job: str, *, by: Actor, **arguments: Any
) -> Run:
    if (run := latest()) and not run.is_finished:
        raise Overloaded("A backup is being made or opened. Try again when that is done.")
    back = reverse("backups:index")
    return work.start(title, function, by=by, retry_url=back, job=job, **arguments)


def latest() -> Run | None:
    """The backup, check or restore that is under way, or else the last to end."""
    # A slot that waits for a worker which is down must not keep an admin from backing up.
    runs = Run.objects.filter(job__startswith=JOB).exclude(
        slot__isnull=False, state=RunState.WAITING
    )
    return runs.order_by("finished_at").last()


def back_up(*, by: Actor, progress: Progress) -> WorkResult:
    return WorkResult(_describe(_ask(procedures.back_up, by=by)))


def back_up_on_schedule() -> str:
    return f"{_describe(_ask(procedures.back_up_and_check))} It passed its check."


def check_latest(*, by: Actor, progress: Progress) -> WorkResult:
    return WorkResult(f"{_ask(procedures.check_latest, by=by).path.name} restores in full.")


def restore_table(*, by: Actor, progress: Progress, table: str, **wanted: Any) -> WorkResult:
    done = _ask(procedures.restore_table, table=table, by=by, **wanted)
    told = " ".join([done.describe(table), *done.notes])
    return WorkResult(told, reverse("tables:rows", args=[done.table]))


def _ask(procedure: Callable[..., T], **arguments: Any) -> T:
    run = work.current()
    assert run is not None
    return as_operator(procedure, seconds=MAX_BACKUP_SECONDS)(settings.HOME, run.pk, **arguments)


def _describe(backup: records.BackupRecord) -> str:
    saved = f"Saved {backup.rows:,} rows to {backup.path.name}."
    return f"{saved} It lacks {backup.lacks}." if backup.missing else saved


def backups() -> list[ListedBackup]:
    """The newest first. If the service does not answer, the state of their files is unknown."""
    if not (known := records.load(settings.HOME)):
        return []
    try:
        return as_operator(records.listing, seconds=LIST_SECONDS)(settings.HOME)
    except Refusal:
        return [ListedBackup(**dict(each), file=FileState.UNKNOWN) for each in known]


def held_trash(wanted: set[int]) -> set[int]:
    """Those of these trash entries that are in a backup which passed its check and is undamaged."""
    held: set[int] = set()
    is_undamaged = as_operator(actions.is_undamaged, seconds=CHECKSUM_SECONDS)
    for backup in records.load(settings.HOME):
        found = wanted & backup.trash_ids - held
        if backup.passed and found and is_undamaged(settings.HOME, backup.number):
            held |= found
    return held
