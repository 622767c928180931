from collections.abc import Iterator

from celery import current_task
from django.utils import timezone

from apps.console import isolation, jobs, work
from apps.core import ticks


@ticks.every(5)
def perform_due_jobs() -> None:
    jobs.perform_due(timezone.now(), worker=str(current_task.request.hostname))


@ticks.every(15)
def recover_work() -> None:
    work.recover()


def verification() -> Iterator[jobs.Job]:
    yield jobs.Job(isolation.JOB, isolation.TITLE, "0 * * * *", lambda run: isolation.verify())
