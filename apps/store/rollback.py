"""Setting the switches back to a snapshot."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from hashlib import sha256

from pydantic import JsonValue

from apps.core.actors import SCHEDULER, Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.jsonable import dumps
from apps.store import switches
from apps.store.ids import SnapshotId
from apps.store.namespaces import Namespace
from apps.store.provider import StorageProvider
from apps.store.switches import Setting, Snapshot


@dataclass(frozen=True)
class Change:
    key: str
    title: str
    before: JsonValue
    after: JsonValue


@dataclass(frozen=True)
class Plan:
    snapshot: Snapshot
    changes: list[Change]
    #: The titles of switches that are gone, such as the schedule of a deleted page.
    gone: list[str]

    @property
    def digest(self) -> str:
        steps = [[each.key, each.before, each.after] for each in self.changes]
        return sha256(dumps(steps).encode()).hexdigest()


def timeline(store: StorageProvider) -> Iterator[tuple[Snapshot, list[Change]]]:
    """Each snapshot, newest first, with how it differs from the one before it."""
    history = list(switches.history(store))
    for snapshot, earlier in zip(history, [*history[1:], None], strict=False):
        yield snapshot, list(_differences(earlier.switches if earlier else {}, snapshot.switches))


def plan(store: StorageProvider, snapshot_id: SnapshotId) -> Plan:
    snapshot = Snapshot.load(store, Namespace.CONFIG + snapshot_id)
    if snapshot is None:
        raise NotFound(f"There is no snapshot {snapshot_id}. `bulkhead switches list` shows them.")
    declared = switches.declared()
    initial = {
        key: Setting(title=switch.title, value=switch.initial)
        for key, switch in declared.items()
        if switch.initial is not ...
    }
    wanted = {key: each for key, each in (initial | snapshot.switches).items() if key in declared}
    gone = [each.title for key, each in snapshot.switches.items() if key not in declared]
    return Plan(snapshot, list(_differences(switches.settings_now(), wanted)), gone)


def roll_back(store: StorageProvider, snapshot_id: SnapshotId, *, digest: str, by: Actor) -> Plan:
    """Make the changes that were shown under `digest`: all of them, or none.

    A rollback can open the site, so it does nothing that its plan did not show.
    """
    by.require(StaffRole.ADMIN, "roll the switches back")
    agreed = plan(store, snapshot_id)
    if agreed.digest != digest:
        raise Refusal("A switch has changed since you looked. Look at the rollback again.")
    switches.snapshot(by=SCHEDULER, note=switches.UNRECORDED, store=store)
    declared = switches.declared()
    # Switches live in several databases, so no one transaction can cover them.
    with switches.as_one_change(), ExitStack() as undo:
        for change in agreed.changes:
            declared[change.key].write(change.after, by)
            undo.callback(declared[change.key].write, change.before, by)
        undo.pop_all()
    note = f"Rolled back to {agreed.snapshot.at:%Y-%m-%d %H:%M} UTC"
    switches.snapshot(by=by, note=note, store=store)
    return agreed


def _differences(before: Mapping[str, Setting], after: Mapping[str, Setting]) -> Iterator[Change]:
    for key, setting in sorted(after.items()):
        earlier = before[key].value if key in before else None
        if earlier != setting.value:
            yield Change(key, setting.title, earlier, setting.value)
