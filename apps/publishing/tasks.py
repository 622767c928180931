"""The logic is imported late, to keep the pages' libraries out of an idle worker."""

from collections.abc import Iterator
from functools import partial
from hashlib import sha256

from apps.console import jobs
from apps.console.models import Run
from apps.core import channels
from apps.core.actors import SCHEDULER
from apps.core.channels import Channel
from apps.publishing.models import Delivery, Publication


@channels.on(Channel.OUTBOX)
def deliver_outbox() -> None:
    if Delivery.objects.exists():
        from apps.publishing import outbox

        outbox.deliver()
        if Delivery.objects.exists():
            channels.notify(Channel.OUTBOX)  # site_db did not take it, so try again shortly.


@channels.on(Channel.LABELS, sweep_minutes=30)
def take_down_closed_pages() -> None:
    from apps.publishing import takedowns
    from apps.tables import rises

    rises.announce()  # First, so that whoever raised a label is told what went down.
    takedowns.catch_up()


def scheduled_refreshes() -> Iterator[jobs.ScheduledJob]:
    for each in Publication.objects.exclude(schedule=""):
        # The longest slugs would not fit in a job's key.
        name = each.slug if len(each.slug) < 150 else sha256(each.slug.encode()).hexdigest()
        title, run = f"Refresh the page {each}", partial(_refresh, each.slug)
        yield jobs.ScheduledJob(
            f"refresh:{name}", title, each.schedule, run, since=each.scheduled_at
        )


def _refresh(slug: str, run: Run) -> str:
    from apps.publishing import refreshes

    return refreshes.refresh_page(slug, by=SCHEDULER).message
