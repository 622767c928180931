"""The grace period, in which a change can be undone and the trash keeps a table in any case."""

from datetime import timedelta

from django.conf import settings


def period() -> timedelta:
    return timedelta(days=settings.HOME.config.undo_days)
