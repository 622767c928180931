"""The qcluster service: a small listener while there is no work, and django-q2 while there is.

Each of the two replaces this process with the other, so the supervisor sees one service.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from typing import NoReturn

import psycopg

from apps.core import channels, readiness
from apps.core.channels import Channel
from apps.core.home import Home
from apps.core.surfaces import Database

OVERDUE_CHECK_SECONDS = 300

_HAS_TASKS = "SELECT FROM public.django_q_ormq WHERE lock <= now() LIMIT 1"
# Only a sign that some job is overdue. Finding out takes Django, and every app's jobs.
_IS_STALLED = """
    SELECT FROM public.console_run WHERE slot IS NOT NULL
    HAVING max(created_at) < now() - interval '1 hour'
        OR min(slot) FILTER (WHERE finished_at IS NULL AND NOT is_delegated)
           < now() - interval '1 hour'
"""


def wait_for_work(home: Home) -> list[str]:
    """Return once the cluster is needed, with the tasks that it is to add to the queue.

    Overdue jobs are looked for from here, so that admins hear of them while Celery is down.
    """
    check_at = time.monotonic() + OVERDUE_CHECK_SECONDS
    while True:
        with (
            suppress(psycopg.OperationalError),
            channels.listen(home, Database.CONSOLE, [Channel.QUEUE]) as connection,
        ):
            # A cluster that was killed may have left runs to recover.
            connection.execute(f"NOTIFY {Channel.RUNS}")
            while not connection.execute(_HAS_TASKS).rowcount:
                if time.monotonic() >= check_at:
                    if connection.execute(_IS_STALLED).rowcount:
                        return ["apps.console.jobs.report_overdue"]
                    check_at += OVERDUE_CHECK_SECONDS
                channels.wait(connection, max(0, check_at - time.monotonic()))
            return []
        time.sleep(channels.RECONNECT_SECONDS)


def _become(*arguments: str) -> NoReturn:
    os.execv(sys.executable, [sys.executable, "-m", "apps.console.qcluster", *arguments])


def main(arguments: list[str]) -> None:
    if not arguments:
        home = Home.current()
        readiness.announce(readiness.note(home, "qcluster"))
        _become("work", *wait_for_work(home))

    import django

    django.setup()
    from apps.console import broker

    if broker.work_until_idle(first=arguments[1:]):
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        _become()


if __name__ == "__main__":
    main(sys.argv[1:])
