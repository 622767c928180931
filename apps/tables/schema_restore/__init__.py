"""Bringing objects of a schema back to the states that the guard recorded.

What is in the way is dropped, with all that depends on it. All that is then missing is made again,
each after what it needs. Last, the result is held against the states that were asked for.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from psycopg import DataError, IntegrityError, ProgrammingError, errors

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.core.text import counted
from apps.tables import objects
from apps.tables.connections import OpenChange
from apps.tables.objects import ObjectState
from apps.tables.schema_restore import ddl, values
from apps.tables.schema_restore.teardown import Restoration, RestoredTables, Teardown, is_retyped

#: PostgreSQL may spell these another way when it reads them back.
_WORDED = {"bound", "default", "definition", "generated", "partition_key"}
#: An equal one of these serves as well as the one that was there.
_INTERCHANGEABLE = {"constraint", "index"}

#: Where what they need does not decide. Rows go in before anything that checks or reacts to them.
_ORDER = (
    *("schema", "type", "domain constraint", "function", "sequence", "table", "column"),
    *("not null", "identity", "default", "constraint", "index", "foreign key", "view"),
    *("materialized view", "trigger", "rule", "statistics", "other"),
)
_MOVED = """
    SELECT t.id FROM bulkhead.object JOIN bulkhead.trash t ON t.relation_id = known_id
    WHERE object.id = %s
"""
# After an undo and its redo, a later copy holds the same rows as the phase's own.
_DROPPED = """
    SELECT t.id, coalesce((known -> 'filled')::boolean, true) FROM bulkhead.object
    LEFT JOIN bulkhead.trash t ON original_id = known_id AND NOT is_copy AND phase >= %(phase)s
    WHERE object.id = %(id)s ORDER BY phase = %(phase)s DESC, t.id DESC LIMIT 1
"""
_COPIED = """
    SELECT t.id FROM bulkhead.object JOIN bulkhead.trash t ON original_id = known_id
    JOIN bulkhead.step s ON (s.phase, s.relation_id, action) = (t.phase, t.relation_id, 'copied')
    WHERE object.id = %s AND t.phase = %s
"""
_COPY_IS_GONE = """
    SELECT FROM bulkhead.step s WHERE (phase, action) = (%s, 'copied')
    AND NOT EXISTS (SELECT FROM bulkhead.trash WHERE relation_id = s.relation_id)
"""
_KEY = """
    SELECT part.id FROM bulkhead.object t JOIN bulkhead.object part ON part.parent_id = t.id
    WHERE t.id = %s AND part.kind = 'column' AND part.known_id = ANY (bulkhead.key_of(t.known_id))
"""
_NAMES_IN_COPY = """
    SELECT o.id, copy.name FROM bulkhead.object o JOIN bulkhead.attribute own ON own.id = o.known_id
    JOIN bulkhead.attribute copy ON copy.origin = coalesce(own.origin, own.id)
    JOIN bulkhead.trash t ON t.relation_id = copy.relation_id
    WHERE o.parent_id = %s AND o.kind = 'column' AND t.id = %s
"""
_IS_BEHIND = """
    SELECT (last_value - {0}::numeric) * seqincrement < 0 OR (last_value = {0} AND is_called < {1})
    FROM {2}, pg_sequence WHERE seqrelid = (SELECT objid FROM bulkhead.object WHERE id = {3})
"""


@dataclass(frozen=True)
class SavedValues:
    """Where in the trash the objects' old values are."""

    #: The phase that lost them, at whose start the copies were taken.
    phase: int
    #: The columns whose values were computed anew.
    rewritten: Collection[int] = ()
    #: By column, the name that it has in the copy.
    names: Mapping[int, str] = field(default_factory=dict)


def pin_settings(connection: Connection) -> None:
    """Use the settings under which values and definitions were recorded."""
    connection.execute(
        "SET LOCAL timezone = 'UTC'; SET LOCAL lc_monetary = 'C'; "
        "SET LOCAL check_function_bodies = off; SET LOCAL client_min_messages = warning"
    )


def restore(
    change: OpenChange, targets: Mapping[int, ObjectState | None], saved: SavedValues
) -> RestoredTables:
    """Make each object what `targets` says, or gone for None. Refuse unless all of it is done."""
    connection, outcome = change.connection, RestoredTables()
    work = Restoration(connection, dict(targets), outcome)
    Teardown(work, saved.rewritten).rename()
    (start,) = next(connection.execute("SELECT bulkhead.end_phase()"))
    _tear_down_and_rebuild(work, saved)
    # One statement may reach further than it was meant to, as from a table to its partitions.
    if others := _side_effects(change, start, work):
        _tear_down_and_rebuild(
            Restoration(connection, dict(others), outcome), SavedValues(saved.phase)
        )
    _verify(connection, work.targets | others)
    connection.execute("SELECT bulkhead.await_objects('{}'), bulkhead.end_phase()")
    return outcome


def _tear_down_and_rebuild(work: Restoration, saved: SavedValues) -> None:
    keys = Rebuild.keys_of(work)
    Teardown(work, saved.rewritten).run()
    Rebuild(work, saved, keys).run()


def _side_effects(
    change: OpenChange, start: int, work: Restoration
) -> dict[int, ObjectState | None]:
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


@dataclass
class Rebuild:
    """Make the objects that are missing, with their values, and adjust all the rest."""

    work: Restoration
    saved: SavedValues
    #: By table, the columns of the key that it had before anything was torn down.
    keys: Mapping[int, set[int]]
    wanted: dict[int, ObjectState] = field(init=False)
    missing: set[int] = field(init=False)
    visited: set[int] = field(default_factory=set)
    made: list[int] = field(default_factory=list)
    depths: dict[int | None, int] = field(default_factory=dict)

    @staticmethod
    def keys_of(work: Restoration) -> dict[int, set[int]]:
        tables = {each.parent for each in work.wanted().values() if each.kind == "column"}
        return {id: {key for (key,) in work.connection.execute(_KEY, [id])} for id in tables}

    def run(self) -> None:
        self._reload()
        for id in self._in_order(self.missing):
            if self.wanted[id].kind == "schema":
                self._visit(id)
        self._bring_back_moved()
        for id in self._in_order(self.wanted):
            self._visit(id)
        self._attach()
        self._adjust()
        for id in self.made:
            if self.wanted[id].kind == "materialized view" and not self.wanted[id].is_empty:
                self._refresh(id, self.work.needed(id, self.wanted[id]))

    def _refresh(self, id: int, view: ObjectState) -> None:
        try:
            with self.work.connection.transaction():
                self.work.run(f"REFRESH MATERIALIZED VIEW {view.spelled}")
        except (DataError, IntegrityError, ProgrammingError):  # Its message could quote a value.
            self.work.targets[id] = view
            self.work.outcome.notes.append(f"The {view} is empty, since its query fails now.")

    def _reload(self) -> None:
        self.wanted = self.work.wanted()
        self.missing = self.wanted.keys() - objects.states(self.work.connection, self.wanted).keys()

    def _in_order(self, ids: Collection[int]) -> list[int]:
        """Sort for creation. A partition's indexes come first, and its table's adopt them."""

        def place(id: int) -> tuple[int, int, int, int]:
            state = self.wanted[id]
            return _ORDER.index(self._stage(state)), -self._depth(state.parent), state.number, id

        return sorted(ids, key=place)

    def _stage(self, state: ObjectState) -> str:
        if state.kind == "constraint":
            parent = self.wanted.get(state.parent)
            if parent and parent.kind == "type":
                return "domain constraint"
            return {"n": "not null", "f": "foreign key"}.get(state.variety, "constraint")
        return "identity" if state.identity else state.kind

    def _depth(self, table_id: int | None) -> int:
        """How many tables it is a partition of."""
        if table_id not in self.depths:
            table = self.wanted.get(table_id or 0) or self.work.now(table_id)
            above = table.partition_of if table else None
            self.depths[table_id] = self._depth(above) + 1 if above else 0
        return self.depths[table_id]

    def _bring_back_moved(self) -> None:
        work, was_missing = self.work, set(self.missing)
        for id in (id for id in was_missing if self.wanted[id].kind == "table"):
            for (entry,) in work.connection.execute(_MOVED, [id]).fetchall():
                table = self.wanted[id]
                arguments = [entry, work.needed(table.parent, table).name, table.name]
                work.connection.execute("SELECT bulkhead.restore_table(%s, %s, %s)", arguments)
                work.outcome.tables[table.spelled] = work.count(work.needed(id, table))
        # An index or a sequence has been given another name if it has a namesake by now.
        for id, now in objects.states(work.connection, was_missing).items():
            work.targets[id] = self.wanted[id].model_copy(update={"name": now.name})
        self._reload()

    def _visit(self, id: int) -> None:
        if id in self.visited:
            return
        self.visited.add(id)
        state = self.wanted.get(id)
        if state and state.kind == "column" and state.parent not in self.visited:
            self._visit(state.parent)
        elif state is None or state.kind == "table":
            self._build_table(id)
        elif id in self.missing and state.kind != "column":
            # A sequence is given its column last, since that column's default may need it.
            self._visit_all(state.needs - {None if state.identity else state.owned_by})
            self._create(id, state)

    def _visit_all(self, ids: Collection[int | None]) -> None:
        for id in self._in_order([id for id in ids if id in self.wanted]):
            self._visit(id)

    def _create(self, id: int, state: ObjectState) -> None:
        work = self.work
        if work.now(id):
            return
        if state.kind == "other":
            raise Refusal(f"Bulkhead cannot make the {state} again.")
        parent = work.needed(state.parent, state) if state.parent else None
        if parent and (state.variety, parent.kind) == ("n", "table"):
            # Its column may have been renamed since.
            column = work.needed(max(state.needs - {state.parent}), state)
            definition = f"NOT NULL {ddl.name_of(column.name)}{' NOT VALID' * (not state.is_valid)}"
            state = state.model_copy(update={"definition": definition})
        names = {state.uses[key]: now.spelled for key in state.uses if (now := work.now(key))}
        state = state.model_copy(
            update={"definition": ddl.with_new_names(state.definition or "", names)}
        )
        if parent and state.identity:
            work.run(ddl.add_identity(state, parent, work.needed(state.owned_by, state)))
        elif not (parent and self._is_inherited(state, parent)):
            self._add(id, state, parent)
        self.made.append(id)

    def _add(self, id: int, state: ObjectState, parent: ObjectState | None) -> None:
        """Create it. A CHECK that depends on the time is made NOT VALID if old rows fail it now."""
        work = self.work
        if state.variety == "c" and state.kind == "constraint" and state.parent in self.missing:
            with suppress(errors.CheckViolation), work.connection.transaction():
                return work.run(ddl.create(state, parent))
            state = state.model_copy(update={"definition": f"{state.definition} NOT VALID"})
            work.targets[id] = self.wanted[id] = state
            work.outcome.notes.append(
                f"The {state} binds only new rows, since old ones fail it now."
            )
        return work.run(ddl.create(state, parent))

    def _is_inherited(self, state: ObjectState, table: ObjectState) -> bool:
        """Whether a partition gets it from its table. A detached one needs its own checks."""
        if not state.is_inherited or state.kind == "index" or state.variety in ("p", "u", "x"):
            return False
        return state.variety not in ("c", "n") or bool(table.partition_of)

    def _columns_of(self, table_id: int) -> dict[int, ObjectState]:
        found = (id for id, each in self.wanted.items() if each.parent == table_id)
        columns = [id for id in found if self.wanted[id].kind == "column"]
        return {
            id: self.wanted[id] for id in sorted(columns, key=lambda id: self.wanted[id].number)
        }

    def _build_table(self, id: int) -> None:
        columns, wanted = self._columns_of(id), self.wanted.get(id)
        self._visit_all({other for column in columns.values() for other in column.needs})
        if wanted is None or id not in self.missing:
            table = self.work.now(id)
            if table and table.kind == "table" and not table.partition_of:
                self._reshape(id, table, columns)
        elif wanted.partition_of in self.missing:
            self._visit(wanted.partition_of)
        else:
            self._create_table(id, wanted, columns)

    def _create_table(self, id: int, table: ObjectState, columns: dict[int, ObjectState]) -> None:
        work = self.work
        entry, was_filled = next(
            work.connection.execute(_DROPPED, {"id": id, "phase": self.saved.phase})
        )
        if entry is None and was_filled:
            raise Refusal(f"The rows of {table.spelled} are no longer in the trash.")
        self._declare(id, f"({', '.join(self._definitions(table, columns))})")
        if entry is not None:
            made = work.needed(id, table)
            rows = values.fill_table(work.connection, made, [*columns.values()], entry)
            work.outcome.tables[made.spelled] = rows

    def _definitions(self, table: ObjectState, columns: dict[int, ObjectState]) -> list[str]:
        if table.partition_key:  # Its partitions would get the rules too.
            return [ddl.column_definition(each) for each in columns.values()]
        parts = defaultdict(list)
        for each in self.wanted.values():
            if each.kind == "default" and (each.needs - {each.parent}) & self.missing <= {
                *self.made
            }:
                parts[each.parent].append(each)
            elif each.variety == "n":
                parts[max(each.needs - {each.parent}, default=0)].append(each)
        return [ddl.with_rules(column, parts[key]) for key, column in columns.items()]

    def _declare(self, id: int, body: str) -> None:
        table = self.wanted[id]
        self._visit_all([table.parent])
        name = ddl.full_name(table, self.work.needed(table.parent, table))
        key = f" PARTITION BY {table.partition_key}" if table.partition_key else ""
        self.work.run(f"CREATE TABLE {name} {body}{key}")
        for part in self._in_order(self.missing) if key else ():
            if self.wanted[part].partition_of == id:
                self._declare(part, f"PARTITION OF {name} {self.wanted[part].bound}")

    def _reshape(self, id: int, table: ObjectState, columns: dict[int, ObjectState]) -> None:
        work = self.work
        live = objects.states(work.connection, columns)
        stored = {key: each for key, each in columns.items() if not each.generated}
        lost = [key for key in stored if key not in live or key in self.saved.rewritten]
        entry = (
            work.connection.execute(_COPIED, [id, self.saved.phase]).fetchone() if lost else None
        )
        # A table that had never held a row was not copied, and has lost nothing.
        if (
            lost
            and not entry
            and work.connection.execute(_COPY_IS_GONE, [self.saved.phase]).rowcount
        ):
            raise Refusal(f"The old values of {table.spelled} are no longer in the trash.")
        lost = lost if entry else []

        for key in (key for key in stored if key not in live):
            as_text = f"{ddl.name_of(stored[key].name)} text"
            self._add_column(table, as_text if entry else ddl.column_definition(stored[key]))
        for key in (key for key in lost if key in live):
            if live[key].not_null and not stored[key].not_null:
                name = ddl.name_of(live[key].name)
                work.run(f"ALTER TABLE {table.spelled} ALTER COLUMN {name} DROP NOT NULL")
        kept = [key for key in stored if key in live and key not in lost]
        retyped = [(live[key], stored[key]) for key in kept if is_retyped(live[key], stored[key])]
        values.convert(work.connection, table, [p for p in retyped if not p[0].generated])
        if entry:
            self._refill(id, table, lost, live, entry[0])
        for key in (key for key in columns if key not in stored and key not in live):
            self._add_column(table, ddl.column_definition(columns[key]))

    def _add_column(self, table: ObjectState, definition: str) -> None:
        self.work.run(f"ALTER TABLE {table.spelled} ADD COLUMN {definition}")

    def _refill(
        self, id: int, table: ObjectState, lost: list[int], live: dict[int, ObjectState], entry: int
    ) -> None:
        work = self.work
        in_copy = dict(work.connection.execute(_NAMES_IN_COPY, [id, entry]).fetchall())
        now = objects.states(work.connection, [*in_copy, *lost])
        others = {
            key for key in in_copy if key in now and key not in lost and not now[key].generated
        }
        identifying = self.keys[id] if self.keys.get(id) and self.keys[id] <= others else others
        columns = [
            values.Refill(
                now[key],
                self.wanted[key],
                self.saved.names.get(key, self.wanted[key].name),
                None if key in live else self._default_of(key),
            )
            for key in lost
        ]
        by = {now[key].name: in_copy[key] for key in sorted(identifying)}
        found, gone = values.refill(work.connection, table, columns, by, entry)
        work.outcome.tables[table.spelled] = found
        if gone:
            work.outcome.notes.append(
                f"{counted(gone, 'row')} of {table.spelled} had gone since. What those held is "
                "in the table's copy in the trash."
            )

    def _default_of(self, column_id: int) -> str:
        """The SQL of the column's default, or NULL if that needs a missing object."""
        for each in self.wanted.values():
            is_own = (each.kind, each.parent) == ("default", column_id)
            if is_own and (each.needs - {column_id}).isdisjoint(self.missing):
                return each.definition or "NULL"
        return "NULL"

    def _attach(self) -> None:
        for id, wanted in self.wanted.items():
            if wanted.partition_of and not (now := self.work.needed(id, wanted)).partition_of:
                table = self.work.needed(wanted.partition_of, wanted).spelled
                # PostgreSQL attaches only what has its table's NOT NULLs already.
                for column in (each for each in self._columns_of(id).values() if each.not_null):
                    name = ddl.name_of(column.name)
                    self.work.run(f"ALTER TABLE {now.spelled} ALTER COLUMN {name} SET NOT NULL")
                self.work.run(f"ALTER TABLE {table} ATTACH PARTITION {now.spelled} {wanted.bound}")

    def _adjust(self) -> None:
        """Alter what exists but differs: columns first, and a table's before its partitions'."""
        work, live = self.work, objects.states(self.work.connection, self.wanted)
        differing = [id for id in live if live[id].differences(self.wanted[id])]
        differing.sort(key=lambda id: (live[id].kind != "column", live[id].is_inherited))
        for id in differing:
            wanted = self.wanted[id]
            now = work.needed(id, wanted)
            parent, owner = work.now(now.parent), work.now(wanted.owned_by)
            for statement in ddl.adjust(now, wanted, parent, owner):
                work.run(statement)
            if wanted.position:
                self._advance(id, now, *wanted.position)

    def _advance(self, id: int, sequence: ObjectState, value: int, is_called: bool) -> None:
        """Move a sequence on, never back. Without RESTART, setval() would outlast a rollback."""
        query = _IS_BEHIND.format(value, is_called, sequence.spelled, id)
        if id in self.made or next(self.work.connection.execute(query))[0]:
            self.work.run(f"ALTER SEQUENCE {sequence.spelled} RESTART WITH {value}")
            setting = "SELECT setval(%s::regclass, %s, %s)"
            self.work.connection.execute(setting, [sequence.spelled, value, is_called])
