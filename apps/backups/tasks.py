from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from apps.backups import inventory, ledger, scheduling
from apps.backups.models import Schedule
from apps.console import jobs
from apps.console.models import Run
from apps.core import channels
from apps.core.text import counted
from apps.store import notifications
from apps.tables import erasing


def backups() -> Iterator[jobs.ScheduledJob]:
    for schedule in Schedule.objects.all():
        yield jobs.ScheduledJob(
            scheduling.JOB,
            "Back up",
            schedule.cron,
            lambda run: scheduling.run(),
            since=schedule.starts_at,
            retry_after=timedelta(hours=1),
        )
    title = "Remove old tables from the trash, once a backup holds them"
    yield jobs.ScheduledJob("expire-trash", title, "25 * * * *", _expire_trash)


def _expire_trash(run: Run) -> str:
    if not (overdue := erasing.overdue_trash()):
        return "Nothing was old enough."
    held = inventory.held_trash(overdue)
    removed = f"Removed {counted(erasing.expire_trash(held), 'table')}."
    if waiting := overdue - held:
        return f"{removed} Kept {counted(len(waiting), 'table')} that no checked backup holds."
    return removed


@channels.on()
def report_partial_backups() -> None:
    """Once a day, whoever made them. The operator's processes cannot post a notice themselves."""
    for entry in ledger.entries(settings.HOME):
        if entry.missing and entry.created_at > timezone.now() - timedelta(days=2):
            notifications.notify(
                f"A backup lacks {entry.lacks}",
                "\n".join([f"{entry.path.name} holds everything else.", *map(str, entry.missing)]),
                link=reverse("backups:index"),
                key=f"partial-backup:{entry.created_at:%F}:{entry.lacks}",
            )
