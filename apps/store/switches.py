"""The switches that apps declare, and snapshots of them to roll back to.

An app lists a function that yields its switches under `SWITCHES` in its `hooks.py`,
and calls `switches.snapshot(by=by)` after each change, in the same transaction if it has one.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from pydantic import BaseModel, JsonValue

from apps.core.actors import Actor
from apps.core.hooks import Hook
from apps.core.jsonable import jsonable
from apps.store import installation
from apps.store.ids import SnapshotId
from apps.store.namespaces import Namespace
from apps.store.provider import StorageProvider
from apps.store.records import Record

#: The note on a snapshot of changes whose author is not known.
UNRECORDED = "Found on a routine check"


@dataclass(frozen=True)
class Switch:
    key: str
    title: str
    #: Gives the value, which is shown to staff: a string, number, boolean or None.
    read: Callable[[], Any]
    #: Called as `write(value, by)` with a value that `read` once gave. It may refuse.
    write: Callable[[Any, Actor], object]
    #: What a rollback to a snapshot from before this switch existed sets. Without it, nothing.
    initial: JsonValue | EllipsisType = ...


class Setting(BaseModel, frozen=True):
    title: str
    value: JsonValue


class Snapshot(Record):
    id: SnapshotId
    by: str
    note: str = ""
    switches: dict[str, Setting]

    @property
    def key(self) -> str:
        return Namespace.CONFIG + self.id


#: Each is called every time, so it can yield a switch for each page. It must yield one that is off
#: as well, or a rollback cannot turn that on again.
SWITCHES = Hook[Callable[[], Iterable[Switch]]]("SWITCHES")
_held = ContextVar("held", default=False)


def declared() -> dict[str, Switch]:
    return {switch.key: switch for source in SWITCHES for switch in source()}


def settings_now() -> dict[str, Setting]:
    return {
        key: Setting(title=switch.title, value=jsonable(switch.read()))
        for key, switch in sorted(declared().items())
    }


def history(store: StorageProvider) -> Iterator[Snapshot]:
    """Newest first."""
    return Snapshot.scan(store, Namespace.CONFIG)


def snapshot(*, by: Actor, note: str = "", store: StorageProvider | None = None) -> Snapshot | None:
    """Record every switch, unless all are as in the last snapshot.

    In the agent's process it does nothing, since `config:` is closed to the agent. A change that
    nobody records is picked up by the Console within the hour, and before any rollback.
    """
    if installation.is_agent() or _held.get():
        return None
    store = store or installation.current()
    switches, last = settings_now(), next(history(store), None)
    if switches == (last.switches if last else {}):
        return None
    return Snapshot(id=SnapshotId.new(), by=by.name, note=note, switches=switches).save(store)


@contextmanager
def as_one_change() -> Iterator[None]:
    """Take no snapshot inside the block, so that its steps do not crowd out the history."""
    token = _held.set(True)
    try:
        yield
    finally:
        _held.reset(token)
