"""Telling staff of scheduled jobs that are late. It runs beside django-q2, not under Celery."""

import logging
import time
from datetime import datetime, timedelta

from django.db import close_old_connections
from django.urls import reverse
from django.utils import timezone

from apps.console import jobs
from apps.console.models import JobRun
from apps.store import notifications

logger = logging.getLogger(__name__)

OVERDUE_AFTER = timedelta(hours=1)
INTERVAL_SECONDS = 300


def watch() -> None:
    while True:
        time.sleep(INTERVAL_SECONDS)
        try:
            report_overdue(timezone.now())
        except Exception:
            logger.exception("Overdue jobs could not be looked for")
        close_old_connections()


def report_overdue(now: datetime) -> None:
    """A job is overdue when no run has finished for the slot that it had an hour ago."""
    for job, slot in jobs.latest_slots(now - OVERDUE_AFTER):
        if (
            not JobRun.objects.filter(job=job.key, slot__gte=slot)
            .exclude(finished_at=None)
            .exists()
        ):
            notifications.notify(
                f"A scheduled job is overdue: {job.title}",
                f"It was due at {slot:%Y-%m-%d %H:%M} UTC, and has not finished. "
                "See `bulkhead status` and `bulkhead logs worker`.",
                link=reverse("console:jobs"),
                key=f"overdue:{job.key}:{slot:%F}",
            )
