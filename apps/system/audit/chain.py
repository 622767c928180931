"""How entries are linked, and the head that is kept outside system_db."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from apps.core.home import Home
from apps.core.surfaces import Account

#: What an entry's hash covers, in order. `at` is in UTC, to the microsecond.
FIELDS = (
    *("id", "at", "event", "who", "surface", "connector", "method", "path", "status"),
    *("duration_ms", "request_bytes", "reply_bytes", "detail", "call_id", "previous"),
)
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S.%fZ"


class Link(NamedTuple):
    id: int
    hash: str


ORIGIN = Link(0, "0" * 64)


def digest(values: Sequence[Any]) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def folder(home: Home) -> Path:
    return home.state(Account.SYSTEM) / "audit"


def read_head(home: Home) -> Link | None:
    try:
        number, hash = (folder(home) / "head").read_text().split()
        return Link(int(number), hash)
    except (FileNotFoundError, ValueError):
        return None


def write_head(home: Home, head: Link) -> None:
    """One small write in place, with no fsync: after a power cut a head may lag, but never lead."""
    descriptor = os.open(folder(home) / "head", os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, f"{head.id:020} {head.hash}\n".encode())
    finally:
        os.close(descriptor)
