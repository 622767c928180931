"""django-q2, woken by NOTIFY, with a cluster that ends when it has nothing to do."""

import os
import signal
import time
import uuid
from functools import cached_property
from threading import Event
from typing import Any, cast

from django.conf import settings
from django_q.brokers.orm import ORM
from django_q.tasks import async_task

from apps.core import channels
from apps.core.channels import Channel
from apps.core.postgres import Connection
from apps.core.surfaces import Database

#: Long enough for a person's next step, such as the import after its preview.
LINGER_SECONDS = 60


class ListeningBroker(ORM):
    """The queue is a table, so a task commits with the change that asked for it."""

    #: Set once the cluster has begun to stop.
    stopping: Any = Event()
    _is_drained = False

    @cached_property
    def _listener(self) -> Connection:
        return channels.listen(settings.HOME, Database.CONSOLE, [Channel.QUEUE])

    def dequeue(self) -> Any:
        """It returns every second, since only then can django-q2 stop."""
        if not channels.wait(self._listener, 1 if self._is_drained else 0) and self._is_drained:
            return None
        if self.stopping.is_set():
            return None  # The cluster would wait for this task, and take no other meanwhile.
        tasks = super().dequeue()  # type: ignore[no-untyped-call]
        self._is_drained = not tasks
        return tasks


class _StopWhenIdle(Event):
    """django-q2's sentinel waits on this between its rounds, and stops once that returns true."""

    def __init__(self) -> None:
        super().__init__()
        self.pool: list[Any] = []
        self._busy_at = time.monotonic()

    def wait(self, timeout: float | None = None) -> bool:
        is_stopped = super().wait(timeout)
        # A worker's timer is -1 while it has no task.
        if any(worker.timer.value != -1 for worker in self.pool):
            self._busy_at = time.monotonic()
        return is_stopped or time.monotonic() - self._busy_at > LINGER_SECONDS


def work_until_idle(first: list[str]) -> bool:
    """Queue the tasks in `first`, and run the cluster. False if it was told to stop."""
    from django_q.cluster import Sentinel  # Whoever queues a task loads this module too.

    for function in first:
        async_task(function)
    stop = _StopWhenIdle()
    sentinel = Sentinel(stop, Event(), uuid.uuid4(), start=False)
    cast(ListeningBroker, sentinel.broker).stopping = sentinel.event_out
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    sentinel.spawn_cluster()
    stop.pool = sentinel.pool
    sentinel.guard()
    return not stop.is_set()
