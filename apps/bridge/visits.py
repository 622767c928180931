"""Counting visits without keeping anything that says who visited.

Signals wait in the worker's memory and go to the bridge in batches, so no visitor waits. A salt
tells visitors apart for a day. It lies beside the site's socket: every worker finds it there, only
the site's user can read it, and nothing in that folder is backed up.
"""

import hashlib
import logging
import os
import re
import secrets
import tempfile
import threading
import uuid
from collections import deque
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from django.conf import settings
from django.db import Error, connections, transaction
from django.utils import timezone

from apps.bridge.models import HOST_LENGTH, SignalKind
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
#: Ends in a word, so that an IP address is never taken for a name.
_HOST_NAME = re.compile(r"(?:[a-z0-9_-]+\.)*[a-z][a-z0-9-]*")

logger = logging.getLogger(__name__)


class PendingSignal(NamedTuple):
    key: uuid.UUID
    occurred_at: datetime
    kind: str
    slug: str
    visitor: int
    referrer: str


_waiting: deque[PendingSignal] = deque()


def record(kind: SignalKind, slug: str, visitor: int, referrer: str = "") -> None:
    # A verdict's key repeats, so a visitor's first one on a page is the one that counts that day.
    key = (
        uuid.uuid4()
        if kind is SignalKind.VIEW
        else uuid.uuid5(uuid.NAMESPACE_URL, f"{visitor}/{slug}")
    )
    if len(_waiting) < MAX_WAITING:
        _waiting.append(PendingSignal(key, timezone.now(), kind.value, slug, visitor, referrer))


def flush() -> None:
    """Write all that waits. A batch that fails waits on."""
    while batch := [_waiting.popleft() for _ in range(min(len(_waiting), BATCH_SIZE))]:
        try:
            write(batch)
        except Error:
            _waiting.extendleft(reversed(batch))
            raise


def write(batch: list[PendingSignal]) -> None:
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
            discard_old_salts()
            flush()
            failing = False
        except (Error, OSError) as error:
            connections[Database.BRIDGE.alias].close()
            if not failing:
                logger.warning("Signals wait in memory until they can be written: %s", error)
            failing = True


def identify(address: str, browser: str, *sent: str) -> int:
    """A hash for today of a visitor, and perhaps of what they sent."""
    salt, text = _salt(timezone.localdate()), "\0".join([f"{address} {browser}", *sent])
    digest = hashlib.blake2b(text.encode(), key=salt, digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def discard_old_salts() -> None:
    today = _salt_file(timezone.localdate())
    # Not `!=`: at midnight another worker may be a moment ahead.
    for file in (file for file in today.parent.glob("salt-*") if file < today):
        file.unlink(missing_ok=True)
    _salt.cache_clear()


def referring_host(url: str) -> str:
    """Only the host, since the rest of an address can name a person. Empty for the site itself."""
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return ""
    if len(host) > HOST_LENGTH or not _HOST_NAME.fullmatch(host) or host in settings.ALLOWED_HOSTS:
        return ""
    return host.removeprefix("www.")


@lru_cache(1)
def _salt(day: date) -> bytes:
    file = _salt_file(day)
    if not file.exists():
        # A link appears whole or not at all, and the first worker's stays.
        with tempfile.NamedTemporaryFile(dir=file.parent, buffering=0) as draft:
            draft.write(secrets.token_bytes(32))
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                file.hardlink_to(draft.name)
    return file.read_bytes()


def _salt_file(day: date) -> Path:
    folder: Path = settings.HOME.run("site")
    return folder / f"salt-{day}"
