"""The Celery worker. Beat's ticks and PostgreSQL's notifications become its two tasks.

Each task gets a process of its own, forked from a parent that has loaded only the `tasks.py`
modules. So whatever a job loads goes when it ends.
"""

import gc
import logging
from collections.abc import Iterable
from functools import partial
from threading import Thread
from typing import Any

from celery import Celery, current_task, signals
from django.conf import settings
from django.utils import timezone

from apps.core import channels, hints, readiness
from apps.core.channels import LISTENERS, Channel, Listener
from apps.core.surfaces import Database
from config.beat import EXPIRES_SECONDS, TICK

logger = logging.getLogger(__name__)

app = Celery("bulkhead")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


@app.task(name=TICK)
def tick() -> None:
    from apps.console import jobs  # This module is loaded before the models are.

    now = timezone.now()
    _call(each for each in LISTENERS if now.minute % each.sweep_minutes == 0)
    jobs.perform_due(now, worker=str(current_task.request.hostname))


@app.task(name="bulkhead.wake")
def wake(notified: list[Channel]) -> None:
    _call(each for each in LISTENERS if not each.channels.isdisjoint(notified))


def _call(listeners: Iterable[Listener]) -> None:
    from apps.console.hints import ConsoleHints

    for listener in listeners:
        try:
            with hints.using(ConsoleHints()):
                listener()
        except Exception:
            logger.exception("%s failed", listener.function.__name__)


@signals.setup_logging.connect
def keep_django_logging(**kwargs: Any) -> None:
    """Unless something receives this signal, Celery replaces the handlers in `LOGGING`."""


@signals.worker_ready.connect
def listen(sender: Any, **kwargs: Any) -> None:
    def send(notified: list[Channel]) -> None:
        wake.apply_async((notified,), expires=EXPIRES_SECONDS)

    wanted = {channel for listener in LISTENERS for channel in listener.channels}
    in_bridge = set(channels.TRIGGERS[Database.BRIDGE].values())
    for database, some in {
        Database.CONSOLE: wanted - in_bridge,
        Database.BRIDGE: in_bridge,
    }.items():
        relay = partial(channels.relay, settings.HOME, database, some, send)
        Thread(target=relay, daemon=True).start()
    # Or else the collector would touch, and so copy, the parent's pages in every child.
    gc.collect()
    gc.freeze()
    readiness.announce(readiness.note(settings.HOME, sender.hostname.partition("@")[0]))
