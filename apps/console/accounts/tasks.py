from collections.abc import Iterator

from django.contrib.sessions.backends.db import SessionStore
from django.utils import timezone

from apps.console import jobs, staff, submissions
from apps.console.accounts.models import Link, ResetRequest
from apps.console.models import Run


def upkeep() -> Iterator[jobs.ScheduledJob]:
    yield jobs.ScheduledJob(
        "sweep-logins", "Delete expired sessions and links", "50 3 * * *", _sweep
    )


def _sweep(run: Run) -> str:
    now = timezone.now()
    SessionStore.clear_expired()
    submissions.sweep()
    ResetRequest.objects.filter(created_at__lt=now - staff.WINDOW).delete()
    expired, _ = Link.objects.filter(expires_at__lt=now).delete()
    return f"Links that expired unused: {expired:,}."
