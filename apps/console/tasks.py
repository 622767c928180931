from collections.abc import Iterator

from celery import shared_task
from django.utils import timezone

from apps.console import isolation, jobs, work
from apps.core import ticks


@ticks.every(5)
def start_due_jobs() -> None:
    for run_id in jobs.due(timezone.now()):
        # Until the run finishes, every tick sends it again, so no message has to survive.
        perform_job.apply_async((run_id,), expires=5)


@shared_task
def perform_job(run_id: int) -> None:
    jobs.perform(run_id)


@ticks.every(15)
def recover_work() -> None:
    work.recover()


@jobs.source
def verification() -> Iterator[jobs.Job]:
    yield jobs.Job("verify", "Verify isolation", "0 * * * *", lambda run: isolation.verify())
