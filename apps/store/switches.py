"""The switches that apps declare, and snapshots of them to roll back to.

An app declares its switches in its own `switches.py`, which only the Console imports:

    @switches.source
    def mode() -> Iterator[Switch]:
        yield Switch("site.mode", "The site's mode", read=get_mode, write=set_mode)

and calls `switches.snapshot(by=by)` after each change, in the same transaction if it has one.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from django.utils.module_loading import autodiscover_modules
from pydantic import BaseModel, JsonValue

from apps.core.actors import Actor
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


Source = Callable[[], Iterable[Switch]]
_sources: list[Source] = []
_held = ContextVar("held", default=False)


def source(function: Source) -> Source:
    """Declare switches. `function` is called each time, so it can yield one for each page.

    Yield a switch that is off as well, or a rollback cannot turn it on again.
    """
    _sources.append(function)
    return function


def declared() -> dict[str, Switch]:
    autodiscover_modules("switches")
    return {switch.key: switch for function in _sources for switch in function()}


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
