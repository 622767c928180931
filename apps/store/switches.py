"""The switches that apps declare, their snapshots, and rolling back to one.

An app lists a function that yields its switches under `SWITCHES` in its `hooks.py`,
and calls `switches.snapshot(by=by)` after each change, in the same transaction if it has one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from hashlib import sha256
from itertools import zip_longest
from types import EllipsisType
from typing import Any

from pydantic import BaseModel, JsonValue

from apps.core import hints, schedules
from apps.core.actions import Confirm, action
from apps.core.actors import SCHEDULER, Actor, StaffRole
from apps.core.errors import NotFound, Outdated, Refusal
from apps.core.hooks import Hook
from apps.core.jsonable import dumps, jsonable
from apps.core.terminal import cell_text
from apps.store import installation
from apps.store.namespaces import Namespace
from apps.store.provider import StorageProvider
from apps.store.records import Record, SnapshotId

#: The note on a snapshot of changes whose author is not known.
UNRECORDED = "Found on a routine check"
CHANGED = "A switch has changed since you looked. Look at the rollback again."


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


class SwitchValue(BaseModel, frozen=True):
    title: str
    value: JsonValue

    @property
    def in_words(self) -> str:
        return _in_words(self.value)


class SwitchSnapshot(Record):
    id: SnapshotId
    by: str
    note: str = ""
    switches: dict[str, SwitchValue]

    @property
    def key(self) -> str:
        return Namespace.CONFIG + self.id


#: Each is called every time, so it can yield a switch for each page. It must yield one that is off
#: as well, or a rollback cannot turn that on again.
SWITCHES = Hook[Callable[[], Iterable[Switch]]]("SWITCHES")
_held = ContextVar("held", default=False)


def declared() -> dict[str, Switch]:
    return {switch.key: switch for source in SWITCHES for switch in source()}


def settings_now() -> dict[str, SwitchValue]:
    return {
        key: SwitchValue(title=switch.title, value=jsonable(switch.read()))
        for key, switch in sorted(declared().items())
    }


def history(store: StorageProvider) -> Iterator[SwitchSnapshot]:
    """Newest first."""
    return SwitchSnapshot.scan(store, Namespace.CONFIG)


def snapshot(*, by: Actor, note: str = "") -> SwitchSnapshot | None:
    """Record every switch, unless all are as in the last snapshot.

    In the agent's process it does nothing, since `config:` is closed to the agent. A change that
    nobody records is picked up by the Console within the hour, and before any rollback.
    """
    if installation.is_agent() or _held.get():
        return None
    store = installation.current()
    switches, last = settings_now(), next(history(store), None)
    if switches == (last.switches if last else {}):
        return None
    return SwitchSnapshot(id=SnapshotId.new(), by=by.name, note=note, switches=switches).save(store)


@contextmanager
def as_one_change() -> Iterator[None]:
    """Take no snapshot inside the block, so that its steps do not crowd out the history."""
    token = _held.set(True)
    try:
        yield
    finally:
        _held.reset(token)


@dataclass(frozen=True)
class SwitchChange:
    key: str
    title: str
    before: JsonValue
    after: JsonValue

    @property
    def in_words(self) -> tuple[str, str]:
        return _in_words(self.before), _in_words(self.after)

    def __str__(self) -> str:
        return f"{self.title}: {' → '.join(self.in_words)}"


def _in_words(value: JsonValue) -> str:
    """By the value alone, since a snapshot outlives the switches in it."""
    if isinstance(value, bool):
        return "on" if value else "off"
    text = cell_text(value)
    with suppress(Refusal):
        schedules.validate(text)
        return schedules.describe(text)
    return text or "not set"


@dataclass(frozen=True)
class RollbackPlan:
    snapshot: SwitchSnapshot
    changes: list[SwitchChange]
    #: The titles of switches that are gone, such as the schedule of a deleted page.
    gone: list[str]

    @property
    def digest(self) -> str:
        steps = [[each.key, each.before, each.after] for each in self.changes]
        return sha256(dumps(steps).encode()).hexdigest()


@action("see the switches' history", agent=False)
def list_snapshots(*, by: Actor) -> list[tuple[SwitchSnapshot, list[SwitchChange]]]:
    """Each snapshot, newest first, with how it differs from the one before it."""
    snapshots = list(history(installation.current()))
    return [
        (each, list(_differences(earlier.switches if earlier else {}, each.switches)))
        for each, earlier in zip_longest(snapshots, snapshots[1:])
    ]


def _plan_rollback(snapshot_id: SnapshotId) -> RollbackPlan:
    snapshot = SwitchSnapshot.load(installation.current(), Namespace.CONFIG + snapshot_id)
    if snapshot is None:
        raise NotFound(f"There is no snapshot {snapshot_id}. See {hints.command('switches list')}.")
    known = declared()
    initial = {
        key: SwitchValue(title=switch.title, value=switch.initial)
        for key, switch in known.items()
        if switch.initial is not ...
    }
    wanted = {key: each for key, each in (initial | snapshot.switches).items() if key in known}
    gone = [each.title for key, each in snapshot.switches.items() if key not in known]
    return RollbackPlan(snapshot, list(_differences(settings_now(), wanted)), gone)


@action("roll the switches back", role=StaffRole.ADMIN, agent=False)
def roll_back_switches(
    snapshot_id: SnapshotId, dry_run: bool = False, *, by: Actor, confirm: Confirm
) -> RollbackPlan:
    """Make all the changes, or none. A rollback can open the site, so it makes only those shown."""
    plan = _plan_rollback(snapshot_id)
    if dry_run or not plan.changes:
        return plan
    confirm("\n".join([*map(str, plan.changes), "Roll back?"]), plan.digest)
    if _plan_rollback(snapshot_id).digest != plan.digest:
        raise Outdated(CHANGED)
    snapshot(by=SCHEDULER, note=UNRECORDED)
    known = declared()
    # Switches live in several databases, so no one transaction can cover them.
    with as_one_change(), ExitStack() as undo:
        for change in plan.changes:
            known[change.key].write(change.after, by)
            undo.callback(known[change.key].write, change.before, by)
        undo.pop_all()
    snapshot(by=by, note=f"Rolled back to {plan.snapshot.at:%Y-%m-%d %H:%M} UTC")
    return plan


def _differences(
    before: Mapping[str, SwitchValue], after: Mapping[str, SwitchValue]
) -> Iterator[SwitchChange]:
    for key, setting in sorted(after.items()):
        earlier = before[key].value if key in before else None
        if earlier != setting.value:
            yield SwitchChange(key, setting.title, earlier, setting.value)
