"""The grace period, in which a change can be undone and a table restored."""

from datetime import timedelta

from django.conf import settings


def period() -> timedelta:
    return timedelta(days=settings.HOME.config.undo_days)
