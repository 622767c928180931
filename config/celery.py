"""The Celery application, for the worker and beat."""

from typing import Any

from celery import Celery, signals
from django.conf import settings

from apps.core import readiness, ticks

app = Celery("bulkhead")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


@app.on_after_finalize.connect
def schedule_ticks(**kwargs: Any) -> None:
    app.loader.import_default_modules()
    for name, seconds in ticks.INTERVALS.items():
        # A tick that waited out a stopped worker is worthless, since the next one does the same.
        app.add_periodic_task(seconds, app.signature(name), name=name, expires=seconds)


@signals.setup_logging.connect
def keep_django_logging(**kwargs: Any) -> None:
    """Unless something receives this signal, Celery replaces the handlers in `LOGGING`."""


@signals.worker_ready.connect
def announce_worker(sender: Any, **kwargs: Any) -> None:
    readiness.announce(settings.HOME, sender.hostname.partition("@")[0])


@signals.beat_init.connect
def announce_beat(**kwargs: Any) -> None:
    readiness.announce(settings.HOME, "beat")
