"""Celery beat, which ticks as each minute begins. The worker decides what is due.

It loads neither Django nor the configuration, so its arguments are the broker's URL and the file
in which it announces itself.
"""

import sys
from pathlib import Path

from celery import Celery
from celery.schedules import crontab

from apps.core import readiness

TICK = "bulkhead.tick"
#: A message that has waited this long is worthless, since the next tick does the same.
EXPIRES_SECONDS = 60


def main(broker_url: str, note: str) -> None:
    app = Celery("bulkhead", broker=broker_url, fixups=[])
    app.conf.broker_connection_max_retries = None
    app.conf.beat_scheduler = "celery.beat:Scheduler"
    app.add_periodic_task(crontab(), app.signature(TICK), expires=EXPIRES_SECONDS)
    app.send_task(TICK, expires=EXPIRES_SECONDS)
    readiness.announce(Path(note))
    app.Beat(loglevel="WARNING", quiet=True).run()


if __name__ == "__main__":
    main(*sys.argv[1:])
