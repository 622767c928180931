from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from apps.connectors import use_requests
from apps.connectors.models import Sync
from apps.console import jobs
from apps.console.models import JobRun
from apps.core import ticks

RETRY_AFTER = timedelta(minutes=15)


@ticks.every(2)
def collect_first_uses() -> None:
    use_requests.collect()


def scheduled_syncs() -> Iterator[jobs.Job]:
    for sync in Sync.objects.all():
        run = partial(_run, sync.pk)
        yield jobs.Job(
            sync.job_key, str(sync), sync.cron, run, sync.zone, sync.saved_at, RETRY_AFTER
        )


def _run(sync_id: int, run: JobRun) -> str:
    from apps.connectors.syncs import running  # Keeps the file readers out of an idle worker.

    return running.run_on_schedule(sync_id)
