"""Signals wait in the worker's memory and go to the bridge in batches, so no visitor waits."""

import logging
import threading
import uuid
from collections import deque
from datetime import datetime
from typing import NamedTuple

from django.db import Error, connections, transaction
from django.utils import timezone

from apps.bridge import visitors
from apps.bridge.models import Kind
from apps.core.surfaces import Database

INTERVAL_SECONDS = 1
BATCH_SIZE = 2000
#: How many signals a worker holds for a bridge that is down. Later ones are dropped.
MAX_WAITING = 100_000

#: Writers take turns, so that ids become visible in order.
_TAKE_TURN = "SELECT pg_advisory_xact_lock('bridge_signal'::regclass::oid::bigint)"
_INSERT = """
    INSERT INTO bridge_signal (key, occurred_at, kind, slug, visitor, referrer)
    SELECT * FROM unnest(
        %s::uuid[], %s::timestamptz[], %s::text[], %s::text[], %s::bigint[], %s::text[]
    )
    ON CONFLICT DO NOTHING
"""

logger = logging.getLogger(__name__)


class Row(NamedTuple):
    key: uuid.UUID
    occurred_at: datetime
    kind: str
    slug: str
    visitor: int
    referrer: str


_waiting: deque[Row] = deque()


def record(kind: Kind, slug: str, visitor: int, referrer: str = "") -> None:
    # A verdict's key repeats, so a visitor's first one on a page is the one that counts that day.
    key = uuid.uuid4() if kind is Kind.VIEW else uuid.uuid5(uuid.NAMESPACE_URL, f"{visitor}/{slug}")
    if len(_waiting) < MAX_WAITING:
        _waiting.append(Row(key, timezone.now(), kind.value, slug, visitor, referrer))


def flush() -> None:
    """Write all that waits. A batch that fails waits on."""
    while batch := [_waiting.popleft() for _ in range(min(len(_waiting), BATCH_SIZE))]:
        try:
            write(batch)
        except Error:
            _waiting.extendleft(reversed(batch))
            raise


def write(batch: list[Row]) -> None:
    alias = Database.BRIDGE.alias
    with transaction.atomic(using=alias), connections[alias].cursor() as cursor:
        cursor.execute(_TAKE_TURN)
        cursor.execute(_INSERT, [list(column) for column in zip(*batch, strict=True)])


def start() -> None:
    threading.Thread(target=_keep_flushing, name="signals").start()


def _keep_flushing() -> None:
    """Ends with the main thread, after one more flush, so that a restart loses nothing."""
    main, running, failing = threading.main_thread(), True, False
    while running:
        main.join(INTERVAL_SECONDS)
        running = main.is_alive()
        try:
            visitors.discard_old_salts()
            flush()
            failing = False
        except (Error, OSError) as error:
            connections[Database.BRIDGE.alias].close()
            if not failing:
                logger.warning("Signals wait in memory until they can be written: %s", error)
            failing = True
