from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from apps.connectors import access_requests
from apps.connectors.models import Sync
from apps.console import jobs
from apps.console.models import Run
from apps.core import channels
from apps.core.channels import Channel

RETRY_AFTER = timedelta(minutes=15)


@channels.on(Channel.CONNECTOR_USES)
def collect_first_uses() -> None:
    access_requests.collect()


def scheduled_syncs() -> Iterator[jobs.ScheduledJob]:
    for sync in Sync.objects.all():
        run = partial(_run, sync.pk)
        yield jobs.ScheduledJob(
            sync.job_key, str(sync), sync.cron, run, sync.zone, sync.saved_at, RETRY_AFTER
        )


def _run(sync_id: int, run: Run) -> str:
    from apps.connectors.syncs import running  # Keeps the file readers out of an idle worker.

    return running.run_on_schedule(sync_id)
