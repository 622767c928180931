"""The Celery worker. Beat's ticks and PostgreSQL's notifications become its two tasks.

Each task is done in a child, forked from a parent that has loaded only the listeners and the
sources of jobs. So whatever a job loads goes when it ends, and an idle worker is one process.
"""

import gc
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name
from threading import Thread
from typing import Any

import django
from celery import Celery, current_task, signals
from django.conf import settings
from django.db import connections
from django.utils import timezone

from apps.core import channels, hints, readiness
from apps.core.channels import LISTENERS, Channel, Listener
from apps.core.configuration import WORKER_PROCESSES
from apps.core.surfaces import Database
from config.beat import EXPIRES_SECONDS, TICK

logger = logging.getLogger(__name__)

app = Celery("bulkhead", fixups=[])
app.config_from_object("django.conf:settings", namespace="CELERY")


@app.task(name=TICK)
def tick() -> None:
    _in_child(partial(_sweep, worker=str(current_task.request.hostname)))


@app.task(name="bulkhead.wake")
def wake(notified: list[Channel]) -> None:
    woken = [each for each in LISTENERS if not each.channels.isdisjoint(notified)]
    _in_child(partial(_call, woken))


def _sweep(worker: str) -> None:
    from apps.console import jobs  # This module is loaded before the models are.

    minute = timezone.now().minute
    _call(each for each in LISTENERS if minute % each.sweep_minutes == 0)
    jobs.perform_due(timezone.now(), worker=worker)


def _call(listeners: Iterable[Listener]) -> None:
    from apps.console.hints import ConsoleHints

    for listener in listeners:
        try:
            with hints.using(ConsoleHints()):
                listener()
        except Exception:
            logger.exception("%s failed", listener.function.__name__)


def _in_child(work: Callable[[], None]) -> None:
    """The parent opens none of Django's connections, so the child has none to share."""
    if child := os.fork():
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            logger.warning("A task's process ended with status %s", status)
        return
    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        work()
        connections.close_all()
    except Exception:
        logger.exception("A task failed")
    finally:
        os._exit(0)


@signals.setup_logging.connect
def keep_django_logging(**kwargs: Any) -> None:
    """Unless something receives this signal, Celery replaces the handlers in `LOGGING`."""


@signals.worker_ready.connect
def listen(sender: Any, **kwargs: Any) -> None:
    def send(notified: list[Channel]) -> None:
        wake.apply_async((notified,), expires=EXPIRES_SECONDS)

    in_bridge = set(channels.TRIGGERS[Database.BRIDGE].values())
    others = {channel for listener in LISTENERS for channel in listener.channels} - in_bridge
    for database, wanted in [(Database.CONSOLE, others), (Database.BRIDGE, in_bridge)]:
        relay = partial(channels.relay, settings.HOME, database, wanted, send)
        Thread(target=relay, daemon=True).start()
    # Or else the collector would touch, and so copy, the parent's pages in every child.
    gc.freeze()
    readiness.announce(readiness.note(settings.HOME, sender.hostname.partition("@")[0]))


def preload() -> None:
    django.setup()
    from apps.console.jobs import SCHEDULED_JOBS

    list(LISTENERS)
    for path in SCHEDULED_JOBS.paths:
        with suppress(Exception):  # The scheduler shows it as failed.
            resolve_name(path)


def main(name: str) -> None:
    """Not through Celery's own command line, whose libraries would stay in memory."""
    preload()
    app.Worker(
        hostname=f"{name}@bulkhead",
        pool_cls="threads",
        concurrency=WORKER_PROCESSES,
        loglevel="WARNING",
        quiet=True,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
