from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from apps.backups import records
from apps.backups.models import JOB, Schedule
from apps.console import jobs
from apps.console.models import Run
from apps.core import channels
from apps.core.text import counted
from apps.store import notifications
from apps.tables import erasing


def backups() -> Iterator[jobs.ScheduledJob]:
    for schedule in Schedule.objects.all():
        yield jobs.ScheduledJob(
            JOB,
            "Back up",
            schedule.cron,
            _back_up,
            since=schedule.starts_at,
            retry_after=timedelta(hours=1),
        )
    title = "Remove old tables from the trash, once a backup holds them"
    yield jobs.ScheduledJob("expire-trash", title, "25 * * * *", _expire_trash)


def _back_up(run: Run) -> str:
    from apps.backups import runs  # Keeps the stack's code out of an idle worker.

    return runs.back_up_on_schedule()


def _expire_trash(run: Run) -> str:
    if not (overdue := erasing.overdue_trash()):
        return "Nothing was old enough."
    from apps.backups import runs

    held = runs.held_trash(overdue)
    removed = f"Removed {counted(erasing.expire_trash(held), 'table')}."
    if waiting := overdue - held:
        return f"{removed} Kept {counted(len(waiting), 'table')} that no checked backup holds."
    return removed


@channels.on()
def report_partial_backups() -> None:
    """Once a day, whoever made them. The operator's processes cannot post a notice themselves."""
    for entry in records.load(settings.HOME):
        key = f"partial-backup:{entry.created_at:%F}:{entry.lacks}"
        is_recent = entry.created_at > timezone.now() - timedelta(days=2)
        if entry.missing and is_recent and not notifications.is_known(key):
            notifications.notify(
                f"A backup lacks {entry.lacks}",
                "\n".join([f"{entry.path.name} holds everything else.", *map(str, entry.missing)]),
                headline="A backup is not complete",
                link=reverse("backups:index"),
                key=key,
            )
