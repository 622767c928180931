"""Bringing objects of a schema back to the states that the guard recorded.

What is in the way is dropped, with all that depends on it. All that is then missing is made again,
each after what it needs. Last, the result is held against the states that were asked for.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import objects
from apps.tables.connections import OpenChange
from apps.tables.objects import ObjectState
from apps.tables.schema_restore.build import Build
from apps.tables.schema_restore.teardown import Teardown
from apps.tables.schema_restore.work import Outcome, Work

__all__ = ["Outcome", "Sources", "pin_settings", "restore"]

#: PostgreSQL may spell these another way when it reads them back.
_WORDED = {"bound", "default", "definition", "generated", "partition_key"}
#: An equal one of these serves as well as the one that was there.
_INTERCHANGEABLE = {"constraint", "index"}


@dataclass(frozen=True)
class Sources:
    """Where the values are that the objects had."""

    #: The phase that lost them, at whose start the copies were taken.
    phase: int
    #: The columns whose values were computed anew.
    rewritten: Collection[int] = ()
    #: By column, the name that it has in the copy.
    names: Mapping[int, str] = field(default_factory=dict)


def pin_settings(connection: Connection) -> None:
    """As they were when the values and definitions were recorded."""
    connection.execute(
        "SET LOCAL timezone = 'UTC'; SET LOCAL lc_monetary = 'C'; "
        "SET LOCAL check_function_bodies = off; SET LOCAL client_min_messages = warning"
    )


def restore(
    change: OpenChange, targets: Mapping[int, ObjectState | None], sources: Sources
) -> Outcome:
    """Make each object what `targets` says, or gone for None. Refuse unless all of it is done."""
    connection, outcome = change.connection, Outcome()
    work = Work(connection, dict(targets), outcome)
    Teardown(work, sources.rewritten).rename()
    (start,) = next(connection.execute("SELECT bulkhead.end_phase()"))
    _carry_out(work, sources)
    # One statement may reach further than it was meant to, as from a table to its partitions.
    if others := _side_effects(change, start, work):
        _carry_out(Work(connection, dict(others), outcome), Sources(sources.phase))
    _verify(connection, work.targets | others)
    connection.execute("SELECT bulkhead.await_objects('{}'), bulkhead.end_phase()")
    return outcome


def _carry_out(work: Work, sources: Sources) -> None:
    keys = Build.keys_of(work)
    Teardown(work, sources.rewritten).run()
    Build(work, sources.phase, sources.rewritten, sources.names, keys).run()


def _side_effects(change: OpenChange, start: int, work: Work) -> dict[int, ObjectState | None]:
    first: dict[int, ObjectState | None] = {}
    for each in objects.alterations_after(change.connection, change.id, start):
        if each.object_id not in work.targets:
            first.setdefault(each.object_id, each.before)
    now = objects.states(change.connection, first)
    return {
        id: before
        for id, before in first.items()
        if before and (id not in now or before.differences(now[id]) - {"position", "needs"})
    }


def _verify(connection: Connection, targets: Mapping[int, ObjectState | None]) -> None:
    now = objects.states(connection, targets)
    used = objects.states(
        connection, {id for each in targets.values() if each for id in each.needs}
    )
    for id, wanted in targets.items():
        if wanted is None:
            if id in now:
                raise Refusal(f"The {now[id]} could not be removed.")
            continue
        if id not in now:
            raise Refusal(f"The {wanted} could not be made again.")
        differing = wanted.differences(now[id]) - {"needs", "position"}
        differing -= {key for key in _WORDED if getattr(wanted, key) and getattr(now[id], key)}
        if wanted.is_valid != now[id].is_valid:
            differing.add("validity")
        if differing:
            what = min(differing).replace("_", " ")
            raise Refusal(f"The {what} of the {wanted} could not be put back.")
        for other in wanted.needs - now[id].needs:
            if other not in used or used[other].kind not in _INTERCHANGEABLE:
                raise Refusal(f"The {wanted} would use another object than it did, of that name.")
