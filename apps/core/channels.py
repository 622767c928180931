"""Waking background work with PostgreSQL's NOTIFY.

A notification only says "look now". Any role can send one, the agent's too, so no payload is ever
read, and a listener finds its work in tables. One can also be lost, so every listener is called
now and then without one.
"""

import logging
import math
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NoReturn

from apps.core import postgres
from apps.core.home import Home
from apps.core.hooks import Hook
from apps.core.surfaces import Database, Role

logger = logging.getLogger(__name__)

RECONNECT_SECONDS = 2


class Channel(StrEnum):
    AGENT_JOBS = "agent_jobs"
    CHANGES = "changes"
    CONNECTOR_USES = "connector_uses"
    DELIVERIES = "deliveries"
    LABELS = "labels"
    NOTICES = "notices"
    OUTBOX = "outbox"
    QUEUE = "queue"
    REQUESTS = "requests"
    RISES = "rises"
    RUNS = "runs"
    SIGNALS = "signals"


#: An INSERT into one of these tables notifies, whichever client makes it.
TRIGGERS = {
    Database.CONSOLE: {
        "bulkhead.change": Channel.CHANGES,
        "bulkhead.evidence": Channel.CHANGES,
        "bulkhead.rise": Channel.RISES,
        "bulkhead.schema_change": Channel.LABELS,
        "public.approvals_check": Channel.REQUESTS,
        "public.approvals_request": Channel.REQUESTS,
        "public.django_q_ormq": Channel.QUEUE,
        "public.publishing_delivery": Channel.OUTBOX,
    },
    Database.BRIDGE: {"public.bridge_signal": Channel.SIGNALS},
}
#: Seconds to gather notifications for, where they come in bursts or the writer usually does the
#: work itself. The other channels wait for the next whole second.
DELAYS = {Channel.CHANGES: 3, Channel.LABELS: 5, Channel.OUTBOX: 2, Channel.SIGNALS: 8}

_FUNCTION = """
    CREATE OR REPLACE FUNCTION public.notify_channel() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN PERFORM pg_catalog.pg_notify(TG_ARGV[0], ''); RETURN NULL; END $$
"""
# ALWAYS, because the guard writes with session_replication_role = replica.
_TRIGGER = """
    CREATE OR REPLACE TRIGGER notify AFTER INSERT ON {table}
    EXECUTE FUNCTION public.notify_channel('{channel}');
    ALTER TABLE {table} ENABLE ALWAYS TRIGGER notify
"""


@dataclass(frozen=True)
class Listener:
    function: Callable[[], None]
    channels: frozenset[Channel]
    sweep_minutes: int

    def __call__(self) -> None:
        self.function()


LISTENERS = Hook[Listener]("LISTENERS")


def on(*channels: Channel, sweep_minutes: int = 1) -> Callable[[Callable[[], None]], Listener]:
    """Declare a listener in an app's `tasks.py`, to be listed under LISTENERS in its `hooks.py`.

    It keeps no history, and two workers may call it at the same time.
    """
    return lambda function: Listener(function, frozenset(channels), sweep_minutes)


def notify(channel: Channel) -> None:
    """It is sent when the caller's transaction in console_db commits."""
    from django.db import connections  # An idle qcluster listens without loading Django.

    with connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(f"NOTIFY {channel}")


def install_triggers(using: str, **kwargs: Any) -> None:
    """Receives `post_migrate`. A partial migration may have left a table out."""
    from django.db import connections, transaction

    for database, tables in TRIGGERS.items():
        if database.alias == using:
            with transaction.atomic(using=using), connections[using].cursor() as cursor:
                # Or the guard would record each of these as a change to an app.
                cursor.execute("SET LOCAL session_replication_role = replica")
                cursor.execute(_FUNCTION)
                for table, channel in tables.items():
                    cursor.execute("SELECT to_regclass(%s)", [table])
                    if cursor.fetchone()[0]:
                        cursor.execute(_TRIGGER.format(table=table, channel=channel))


def listen(home: Home, database: Database, channels: Collection[Channel]) -> postgres.Connection:
    connection = postgres.connect(home, database, Role.CONSOLE)
    connection.execute("; ".join(f"LISTEN {channel}" for channel in channels))
    return connection


def wait(connection: postgres.Connection, seconds: float | None) -> set[Channel]:
    """The channels that have been notified, as soon as there is one or the time is up."""
    return {Channel(each.channel) for each in connection.notifies(timeout=seconds, stop_after=1)}


def relay(
    home: Home,
    database: Database,
    channels: Collection[Channel],
    wake: Callable[[list[Channel]], object],
) -> NoReturn:
    """Pass notifications on, at most once a second however many there are."""
    while True:
        try:
            with listen(home, database, channels) as connection:
                # Any of them may have been notified while nobody listened.
                _relay(connection, dict.fromkeys(channels, 0), wake)
        except Exception as error:
            logger.warning("Listening in %s failed: %s", database, error)
            time.sleep(RECONNECT_SECONDS)


def _relay(
    connection: postgres.Connection,
    due_at: dict[Channel, int],
    wake: Callable[[list[Channel]], object],
) -> NoReturn:
    while True:
        now = time.monotonic()
        if due := [channel for channel, at in due_at.items() if at <= now]:
            wake(due)
        due_at = {channel: at for channel, at in due_at.items() if at > now}
        for channel in wait(connection, min(due_at.values()) - now if due_at else None):
            due_at.setdefault(channel, math.ceil(time.monotonic()) + DELAYS.get(channel, 0))
