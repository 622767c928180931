"""The audit log's hash chain: its links, its head outside system_db, and finding damage to it."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from apps.core import postgres
from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.surfaces import Account, Database, Role
from apps.system.api.audit import AuditEvent, ChainStatus

#: What an entry's hash covers, in order. `at` is in UTC, to the microsecond.
FIELDS = (
    *("id", "at", "event", "who", "surface", "connector", "method", "path", "status"),
    *("duration_ms", "request_bytes", "reply_bytes", "detail", "call_id", "previous"),
)
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S.%fZ"
WALK = Path(__file__).with_suffix(".sql").read_text()
MAX_FAULTS = 1000
HEAD_LOST = "The chain's head was missing, so entries before this one may have been removed."
_EVENT, _DETAIL = FIELDS.index("event"), FIELDS.index("detail")


class ChainLink(NamedTuple):
    id: int
    hash: str


ORIGIN = ChainLink(0, "0" * 64)


def digest(values: Sequence[Any]) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def folder(home: Home) -> Path:
    return home.state(Account.SYSTEM) / "audit"


def read_head(home: Home) -> ChainLink | None:
    try:
        number, hash = (folder(home) / "head").read_text().split()
        return ChainLink(int(number), hash)
    except (FileNotFoundError, ValueError):
        return None


def write_head(home: Home, head: ChainLink) -> None:
    """One small write in place, with no fsync: after a power cut a head may lag, but never lead."""
    descriptor = os.open(folder(home) / "head", os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, f"{head.id:020} {head.hash}\n".encode())
    finally:
        os.close(descriptor)


class ChainWalk:
    """One pass over the log. It ends knowing the last link, and how many there are."""

    def __init__(self, head: ChainLink | None) -> None:
        self.head, self.last, self.count = head, ORIGIN, 0

    def faults(self, connection: postgres.Connection) -> Iterator[str]:
        with connection.transaction(), connection.cursor("walk") as rows:
            rows.itersize = 2000
            for *values, hash in rows.execute(WALK):
                link = ChainLink(values[0], hash)
                yield from self._place(link, previous=values[-1])
                if (found := digest(values)) != hash:
                    yield f"Entry {link.id} was edited: its content now hashes to {found[:16]}."
                if values[_EVENT] == AuditEvent.LOG and values[_DETAIL] == HEAD_LOST:
                    yield f"The chain's head was missing when entry {link.id} was written."
                self.last, self.count = link, self.count + 1
        if self.head is None and self.count:
            yield "The chain's head is missing, so the last entries may have been removed."
        elif self.head and self.head.id > self.last.id:
            yield _removed(self.last.id + 1, self.head.id)

    def _place(self, link: ChainLink, previous: str) -> Iterator[str]:
        if link.id > self.last.id + 1:
            yield _removed(self.last.id + 1, link.id - 1)
        elif previous != self.last.hash:
            yield _rewritten(self.last)
        if self.head and self.head.id == link.id and self.head != link:
            yield _rewritten(link)


def _removed(first: int, last: int) -> str:
    if first == last:
        return f"Entry {first} was removed."
    return f"Entries {first} to {last} were removed."


def _rewritten(link: ChainLink) -> str:
    return f"The log was rewritten at or before entry {link.id}, whose hash is {link.hash[:16]}."


def verify(home: Home, role: Role = Role.SYSTEM) -> ChainStatus:
    # The head is read first, because the log may grow meanwhile.
    walk, known = ChainWalk(read_head(home)), set(_accepted(home))
    faults: list[str] = []
    accepted: list[str] = []
    with postgres.connect(home, Database.SYSTEM, role) as connection:
        for fault in walk.faults(connection):
            found = accepted if fault in known else faults
            if len(found) < MAX_FAULTS:
                found.append(fault)
    return ChainStatus(
        ok=not faults, entries=walk.count, head=walk.last.hash, faults=faults, accepted=accepted
    )


def accept(home: Home, faults: list[str]) -> None:
    """Keep these faults from failing every later check, where they would hide a new one."""
    write_atomically(_accepted_file(home), "\n".join([*_accepted(home), *faults]), mode=0o600)


def _accepted(home: Home) -> list[str]:
    file = _accepted_file(home)
    return file.read_text().splitlines() if file.exists() else []


def _accepted_file(home: Home) -> Path:
    return folder(home) / "accepted"
