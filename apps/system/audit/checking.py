"""Walking the chain, to find what was edited or removed."""

from collections.abc import Iterator
from pathlib import Path

from apps.core import postgres
from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.surfaces import Database, Role
from apps.system.api.audit import Event, Verdict
from apps.system.audit import chain
from apps.system.audit.chain import Link
from apps.system.audit.writer import HEAD_LOST

WALK = Path(__file__).with_name("walk.sql").read_text()
MAX_FAULTS = 1000
_EVENT, _DETAIL = chain.FIELDS.index("event"), chain.FIELDS.index("detail")


class Walk:
    """One pass over the log. It ends knowing the last link, and how many there are."""

    def __init__(self, head: Link | None) -> None:
        self.head, self.last, self.count = head, chain.ORIGIN, 0

    def faults(self, connection: postgres.Connection) -> Iterator[str]:
        with connection.transaction(), connection.cursor("walk") as rows:
            rows.itersize = 2000
            for *values, hash in rows.execute(WALK):
                link = Link(values[0], hash)
                yield from self._place(link, previous=values[-1])
                if (found := chain.digest(values)) != hash:
                    yield f"Entry {link.id} was edited: its content now hashes to {found[:16]}."
                if values[_EVENT] == Event.LOG and values[_DETAIL] == HEAD_LOST:
                    yield f"The chain's head was missing when entry {link.id} was written."
                self.last, self.count = link, self.count + 1
        if self.head is None and self.count:
            yield "The chain's head is missing, so the last entries may have been removed."
        elif self.head and self.head.id > self.last.id:
            yield _removed(self.last.id + 1, self.head.id)

    def _place(self, link: Link, previous: str) -> Iterator[str]:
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


def _rewritten(link: Link) -> str:
    return f"The log was rewritten at or before entry {link.id}, whose hash is {link.hash[:16]}."


def verify(home: Home, role: Role = Role.SYSTEM) -> Verdict:
    # The head is read first, because the log may grow meanwhile.
    walk, known = Walk(chain.read_head(home)), set(_accepted(home))
    faults: list[str] = []
    accepted: list[str] = []
    with postgres.connect(home, Database.SYSTEM, role) as connection:
        for fault in walk.faults(connection):
            found = accepted if fault in known else faults
            if len(found) < MAX_FAULTS:
                found.append(fault)
    return Verdict(
        ok=not faults, entries=walk.count, head=walk.last.hash, faults=faults, accepted=accepted
    )


def accept(home: Home, faults: list[str]) -> None:
    """Keep these faults from failing every later check, where they would hide a new one."""
    write_atomically(_accepted_file(home), "\n".join([*_accepted(home), *faults]), mode=0o600)


def _accepted(home: Home) -> list[str]:
    file = _accepted_file(home)
    return file.read_text().splitlines() if file.exists() else []


def _accepted_file(home: Home) -> Path:
    return chain.folder(home) / "accepted"
