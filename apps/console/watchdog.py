"""Telling staff of scheduled jobs that are late. It runs beside django-q2, not under Celery."""

import logging
import time
from datetime import datetime

from django.db import close_old_connections
from django.urls import reverse
from django.utils import timezone

from apps.console import jobs
from apps.store import notifications

logger = logging.getLogger(__name__)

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
    for job, slot in jobs.overdue(now):
        notifications.notify(
            f"A scheduled job is overdue: {job.title}",
            f"It was due at {slot:%Y-%m-%d %H:%M} UTC, and has not finished. "
            "See `bulkhead status` and `bulkhead logs worker`.",
            link=reverse("console:jobs"),
            key=f"overdue:{job.key}:{slot:%F}",
        )
