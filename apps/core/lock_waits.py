"""Saying who held the lock that a statement waited for.

PostgreSQL's error names nobody, and by then the wait is over. So the watchdog in the maintenance
service writes down each wait while it lasts, and the client looks up its own here.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from apps.core.home import Home
from apps.core.surfaces import Account

#: How long a statement of Bulkhead's own waits for a lock.
TIMEOUT_SECONDS = 25
#: A wait that was last seen longer ago than this is not the one that has just failed.
FRESH_SECONDS = 5
#: Each has a file that only it can read. The agent's names no member of staff.
READERS = (Account.CONSOLE, Account.AGENT)
HOLDER_UNKNOWN = (
    "Another session holds a lock that this needs. Try again, or ask an admin to look under "
    "Database sessions in the Console, or the operator to run `bulkhead sessions list`."
)

_is_agent: ContextVar[Callable[[], bool]] = ContextVar("is_agent", default=bool)


class Wait(BaseModel, frozen=True):
    seen_at: float
    explanation: str

    @property
    def is_fresh(self) -> bool:
        return time.time() - self.seen_at < FRESH_SECONDS


#: By the process id of the session that waits.
WAITS = TypeAdapter(dict[int, Wait])


def file_for(home: Home, reader: Account) -> Path:
    return home.run("watchdog") / f"waits-{reader}.json"


@contextmanager
def as_agent_if(is_agent: Callable[[], bool]) -> Iterator[None]:
    """For an agent's call that the Console's process serves."""
    token = _is_agent.set(is_agent)
    try:
        yield
    finally:
        _is_agent.reset(token)


def explain(home: Home, pid: int) -> str | None:
    """Who held up the session `pid` just now, and how to end that, if anyone was seen to."""
    for reader in (Account.AGENT,) if _is_agent.get()() else READERS:
        try:
            wait = WAITS.validate_json(file_for(home, reader).read_bytes()).get(pid)
        except (FileNotFoundError, PermissionError):
            continue
        return wait.explanation if wait and wait.is_fresh else None
    return None
