"""The first half of a restoration: old names, and dropping what is to go or to be made again."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

import psycopg

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import objects
from apps.tables.objects import ObjectState
from apps.tables.schema_restore import ddl

#: The order of dropping. Columns that hold a type that goes become text before it does.
_BEFORE_TYPES = (
    *("other", "statistics", "rule", "trigger", "view", "materialized view", "default"),
    *("index", "identity", "constraint", "table", "column", "function"),
)
_FROM_TYPES = ("type", "sequence", "schema")
_MOVE_TO_TRASH = """
    SELECT bulkhead.trash_table(objid) FROM bulkhead.object
    WHERE id = %s AND bulkhead.can_be_moved(objid)
      AND NOT EXISTS (SELECT FROM bulkhead.dependants_of(objid))
"""


@dataclass
class RestoredTables:
    #: By table, how many rows came back, went to the trash or got old values again.
    tables: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class Restoration:
    connection: Connection
    #: By object, what it is to be. What has to make way meanwhile is added, as it is now.
    targets: dict[int, ObjectState | None]
    outcome: RestoredTables

    def now(self, id: int | None) -> ObjectState | None:
        return objects.states(self.connection, [id]).get(id) if id else None

    def needed(self, id: int | None, by: ObjectState) -> ObjectState:
        if state := self.now(id):
            return state
        raise Refusal(f"What the {by} belongs to is no longer there.")

    def wanted(self) -> dict[int, ObjectState]:
        return {id: state for id, state in self.targets.items() if state}

    def run(self, statement: str) -> None:
        """Run a statement whose names and definitions were written out by PostgreSQL itself."""
        self.connection.execute(statement, prepare=False)

    def count(self, table: ObjectState) -> int:
        return int(next(self.connection.execute(f"SELECT count(*) FROM {table.spelled}"))[0])


class Teardown:
    def __init__(self, work: Restoration, rewritten: Collection[int]) -> None:
        self.work, self.rewritten = work, rewritten
        self.live = objects.states(work.connection, work.targets)
        #: To be dropped, for good or to be made again.
        self.to_drop: dict[int, ObjectState] = {}
        self.to_text: list[int] = []

    def rename(self) -> None:
        """Restore old names, tables first, since sequences and partitions follow them."""
        work, wanted = self.work, self.work.wanted()
        alive = [id for id in wanted if id in self.live]
        for id in sorted(
            alive, key=lambda id: (wanted[id].kind != "table", wanted[id].is_inherited)
        ):
            if not self.live[id].differences(wanted[id]) & {"name", "parent", "labels"}:
                continue
            now, target = work.needed(id, wanted[id]), wanted[id]
            if now.name != target.name:
                work.run(ddl.rename(now, target, work.now(now.parent)))
            elif now.parent != target.parent:
                work.run(ddl.move(now, work.needed(target.parent, target)))
            elif now.labels and len(now.labels) == len(target.labels or ()):
                for statement in ddl.rename_labels(now, target):
                    work.run(statement)
            # The new name stands in its definition too.
            renamed = work.needed(id, target)
            if renamed.labels == target.labels:
                work.targets[id] = renamed

    def run(self) -> None:
        self._detach()
        self._find_what_to_drop()
        self.work.connection.execute(
            "SELECT bulkhead.await_objects(%s::bigint[])", [list(self.work.wanted())]
        )
        for kind in _BEFORE_TYPES:
            self._drop(kind)
        for id in self.to_text:
            if (column := self.work.now(id)) and not column.is_inherited:
                table, name = self.work.needed(column.parent, column), ddl.name_of(column.name)
                self.work.run(f"ALTER TABLE {table.spelled} ALTER COLUMN {name} TYPE text")
        for kind in _FROM_TYPES:
            self._drop(kind)

    def _detach(self) -> None:
        """Detach the partitions and sequences that are to outlive their table or column."""
        for id, wanted in self.work.wanted().items():
            if (now := self.live.get(id)) is None:
                continue
            if now.partition_of and now.differences(wanted) & {"partition_of", "bound"}:
                table = self.work.needed(now.partition_of, now)
                self.work.run(f"ALTER TABLE {table.spelled} DETACH PARTITION {now.spelled}")
            if now.owned_by not in (None, wanted.owned_by) and not now.identity:
                self.work.run(f"ALTER SEQUENCE {now.spelled} OWNED BY NONE")
        self.live = objects.states(self.work.connection, self.work.targets)

    def _find_what_to_drop(self) -> None:
        targets, retyped = self.work.targets, set()
        for id, now in self.live.items():
            wanted = targets[id]
            if wanted is None or self._must_be_remade(now, wanted):
                self.to_drop[id] = now
            elif id in self.rewritten or is_retyped(now, wanted):
                retyped.add(id)
        reached = retyped | {id for id, each in self.to_drop.items() if each.kind != "schema"}
        frontier = set(reached)
        while frontier:
            found = objects.dependants(self.work.connection, frontier)
            frontier = {id for id in found if id not in reached and self._makes_way(id, found[id])}
            reached |= frontier
        self._require_unneeded()

    def _must_be_remade(self, now: ObjectState, wanted: ObjectState) -> bool:
        if now.kind in ("schema", "table", "sequence"):
            return False
        if now.kind == "column":
            is_other = now.differences(wanted) & {"generated", "type", "collation"}
            return bool(wanted.generated and is_other)
        if not now.differences(wanted) & {"definition", "labels", "needs", "variety"}:
            return False
        if now.kind == "type":
            return bool(now.differences(wanted) - {"default", "needs", "not_null", "comment"})
        return not (now.kind == "function" and self._replace(wanted))

    def _replace(self, function: ObjectState) -> bool:
        """Try CREATE OR REPLACE, which spares the indexes, triggers and views that use it."""
        if all(self.work.targets.get(id, function) for id in function.needs):
            with suppress(psycopg.ProgrammingError), self.work.connection.transaction():
                self.work.run(function.definition or "")
                if not function.needs & self.work.targets.keys():
                    return True
                raise psycopg.Rollback
        return False

    def _makes_way(self, id: int, state: ObjectState) -> bool:
        """Note how a dependant of a dropped or retyped object must make way, if at all."""
        targets, parent = self.work.targets, self.work.now(state.parent)
        is_gone = not state.needs.isdisjoint(self.to_drop)
        if (state.kind == "sequence" or state.variety == "n") and not is_gone:
            return False  # A column can change its type under these.
        # What was added to a table later goes to the trash with it.
        owner = state.owned_by or state.parent
        goes_along = self._is_removed(owner) and self._is_of_removed_table(owner)
        targets.setdefault(id, None if goes_along else state)
        is_stored = state.kind == "column" and not state.generated
        if is_stored and targets[id] and parent and parent.kind == "table":
            self.to_text.append(id)
        else:
            self.to_drop[id] = state
        return True

    def _is_removed(self, id: int) -> bool:
        return id in self.to_drop and self.work.targets[id] is None

    def _is_of_removed_table(self, id: int) -> bool:
        state = self.to_drop[id]
        if state.kind == "column":
            return self._is_removed(state.parent) and self._is_of_removed_table(state.parent)
        return state.kind == "table"

    def _require_unneeded(self) -> None:
        for state in self.work.wanted().values():
            for id in filter(self._is_removed, state.needs):
                if self.to_drop[id].kind not in ("schema", "constraint", "index"):
                    raise Refusal(f"The {state} came later, and needs the {self.to_drop[id]}.")
        for id, state in self.to_drop.items():
            if state.kind in ("table", "other") and self.work.targets[id]:
                raise Refusal(f"The {state} is in the way, and could not be made again.")
        # A column whose type is about to go may be due for another in any case.
        self.to_text += [
            id
            for id, state in self.live.items()
            if state.kind == "column" and id not in self.to_drop and id not in self.to_text
            if not state.needs.isdisjoint(self.to_drop)
        ]

    def _drop(self, kind: str) -> None:
        # A key before the NOT NULL that it rests on, and a table's index before its partitions'.
        found = [(id, state) for id, state in self.to_drop.items() if _stage(state) == kind]
        found.sort(key=lambda pair: (pair[1].is_inherited, pair[1].variety == "n", -pair[0]))
        for id, state in found:
            if self._goes_with_another(state) or (now := self.work.now(id)) is None:
                continue
            if kind == "table":
                self._move_to_trash(id, now)
            elif kind == "schema" and objects.dependants(self.work.connection, [id]):
                self.work.targets[id] = now
                self.work.outcome.notes.append(f"The {now} stays, since it holds later work.")
            elif not now.is_inherited:
                parent, owner = self.work.now(now.parent), self.work.now(now.owned_by)
                self.work.run(ddl.drop(now, parent, owner))

    def _goes_with_another(self, state: ObjectState) -> bool:
        if state.variety == "n" and not state.needs.isdisjoint(self.to_drop):
            return True
        owner = self.to_drop.get(state.owned_by or state.partition_of or state.parent)
        return owner is not None and owner.kind != "schema"

    def _move_to_trash(self, id: int, table: ObjectState) -> None:
        work = self.work
        work.outcome.tables[table.spelled] = work.count(table)
        work.outcome.notes.append(f"{table.spelled}, as it was until now, is in the trash.")
        if table.partition_of or not work.connection.execute(_MOVE_TO_TRASH, [id]).rowcount:
            work.run(f"DROP TABLE {table.spelled} CASCADE")


def _stage(state: ObjectState) -> str:
    return "identity" if state.identity else state.kind


def is_retyped(now: ObjectState, wanted: ObjectState) -> bool:
    return now.kind == "column" and bool(now.differences(wanted) & {"type", "collation", "needs"})
