from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.utils import timezone

from apps.console import jobs, staff
from apps.console.accounts.models import UNSENT_KEPT_FOR, Link, ResetRequest, Submission
from apps.console.models import Run


def upkeep() -> Iterator[jobs.ScheduledJob]:
    yield jobs.ScheduledJob(
        "sweep-logins", "Delete expired sessions and links", "50 3 * * *", _sweep
    )


def _sweep(run: Run) -> str:
    now = timezone.now()
    SessionStore.clear_expired()
    # That a form was sent is remembered for as long as a login can last.
    Submission.objects.filter(at__lt=now - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
    old = Submission.objects.filter(at__lt=now - UNSENT_KEPT_FOR)
    old.exclude(unsent_by=None).delete()
    old.exclude(sealed="").update(sealed="")
    ResetRequest.objects.filter(created_at__lt=now - staff.WINDOW).delete()
    expired, _ = Link.objects.filter(expires_at__lt=now).delete()
    return f"Links that expired unused: {expired:,}."
