from collections.abc import Iterator

from apps.backups import scheduling
from apps.backups.models import Schedule
from apps.console import jobs


@jobs.source
def backups() -> Iterator[jobs.Job]:
    for schedule in Schedule.objects.all():
        yield jobs.Job(
            scheduling.JOB,
            "Back up",
            schedule.cron,
            lambda run: scheduling.run(),
            since=schedule.changed_at,
        )
