"""The objects of app schemas as the guard registers them, and what changes have done to them."""

from collections.abc import Collection, Iterable
from typing import Any, Literal

from psycopg.rows import class_row
from pydantic import BaseModel, Json

from apps.core.postgres import Connection

ObjectKind = Literal[
    "schema",
    "type",
    "sequence",
    "function",
    "table",
    "column",
    "default",
    "constraint",
    "index",
    "view",
    "materialized view",
    "trigger",
    "rule",
    "statistics",
    "other",
]

#: These follow from the rest, or from other objects.
_DERIVED = {"app", "is_inherited", "number", "spelled", "uses", "usual_storage"}
_STATES = "SELECT id, state::text FROM bulkhead.object WHERE state IS NOT NULL AND "
_DEPENDANTS = _STATES + "needs && %s::bigint[]"
_ALTERATIONS = """
    SELECT change_id AS change, phase, object_id, relation_id, before::text, after::text,
           is_rewritten
    FROM bulkhead.alteration WHERE {} ORDER BY phase, object_id
"""


class ObjectState(BaseModel, frozen=True, defer_build=True):
    """One object at one time. sql/2_definitions.sql reads it from the catalog.

    Other objects are given by their ids. Text that is SQL was spelled by PostgreSQL itself.
    """

    kind: ObjectKind
    name: str
    #: The schema, table, column or domain that it belongs to. A schema has 0.
    parent: int
    #: The schema that it lies in.
    app: int
    #: Its full name, as a statement takes it.
    spelled: str
    needs: frozenset[int]
    comment: str | None = None
    #: A statement that makes an index, trigger, rule, function or statistics. Of the rest, what
    #: follows the name in such a statement.
    definition: str | None = None
    #: The tables and views that the definition names, each as it is named there.
    uses: dict[int, str] = {}
    #: PostgreSQL's `contype` or `typtype`. Of any other kind, the word for it.
    variety: str = ""
    #: A partition has it from its table.
    is_inherited: bool = False
    #: Settings of what is no object itself, such as a key's index: statements, and their endings.
    extras: dict[str, str] = {}
    options: tuple[str, ...] = ()
    statistics: int | None = None

    # Of a table or a view.
    partition_key: str | None = None
    partition_of: int | None = None
    bound: str | None = None
    of_type: str | None = None
    replica_identity: str | None = None
    clustered_on: str | None = None
    #: A materialized view that has not been filled.
    is_empty: bool = False

    # Of a column.
    number: int = 0
    type: str = ""
    collation: str | None = None
    not_null: bool = False
    generated: str | None = None
    storage: str | None = None
    usual_storage: str | None = None
    compression: str | None = None

    # Of a sequence.
    parameters: str = ""
    is_unlogged: bool = False
    owned_by: int | None = None
    identity: str | None = None
    #: Its last value and whether that was given out, if a command dropped or restarted it.
    position: tuple[int, bool] | None = None

    #: An enum's values.
    labels: tuple[str, ...] | None = None
    #: A domain's.
    default: str | None = None
    #: When a trigger or a rule fires: PostgreSQL's `tgenabled`.
    firing: str = "O"

    @property
    def noun(self) -> str:
        return self.variety if self.kind == "other" else self.kind

    @property
    def is_valid(self) -> bool:
        """Of a constraint: whether it binds the rows that were there before it."""
        return not (self.kind == "constraint" and (self.definition or "").endswith(" NOT VALID"))

    def differences(self, other: "ObjectState") -> set[str]:
        return {key for key, value in self if value != getattr(other, key)} - _DERIVED

    def __str__(self) -> str:
        return f"{self.noun} {self.spelled}"


class Alteration(BaseModel, frozen=True, defer_build=True):
    """What one phase of a change did to one object."""

    change: int
    phase: int
    object_id: int
    #: `Table.id` of the table that it is, or is part of.
    relation_id: int | None
    before: Json[ObjectState] | None
    after: Json[ObjectState] | None
    #: A column's values were computed anew, and the old ones are in a copy in the trash. From
    #: `in_all`, it is also true of an enum whose values were renamed.
    is_rewritten: bool

    @property
    def latest(self) -> ObjectState:
        state = self.after or self.before
        assert state is not None
        return state

    @property
    def is_relabelling(self) -> bool:
        """An enum's value was renamed, so the same text may now stand for another value."""
        old, new = (each and each.labels for each in (self.before, self.after))
        return bool(old and new and old != new and len(old) == len(new))

    @property
    def changed(self) -> set[str]:
        """The keys that differ, of an object that was there both before and after."""
        rewritten = {"type"} if self.is_rewritten else set()
        if not (self.before and self.after):
            return set()
        return self.before.differences(self.after) | rewritten


def states(connection: Connection, ids: Collection[int]) -> dict[int, ObjectState]:
    """Of those that exist now, outside the trash."""
    return _load(connection, _STATES + "id = ANY (%s::bigint[])", ids)


def dependants(connection: Connection, ids: Collection[int]) -> dict[int, ObjectState]:
    """The objects that belong to any of these, or use one directly."""
    return _load(connection, _DEPENDANTS, ids)


def alterations_in(connection: Connection, change_ids: Collection[int]) -> list[Alteration]:
    """Oldest first."""
    return _alterations(connection, "change_id = ANY (%s::bigint[])", [*change_ids])


def alterations_of_phase(connection: Connection, phase: int) -> list[Alteration]:
    return _alterations(connection, "phase = %s", phase)


def alterations_after(connection: Connection, change_id: int, phase: int) -> list[Alteration]:
    return _alterations(connection, "change_id = %s AND phase > %s", change_id, phase)


def alterations_of(
    connection: Connection, ids: Collection[int], change_ids: Collection[int]
) -> list[Alteration]:
    condition = "object_id = ANY (%s::bigint[]) AND change_id = ANY (%s::bigint[])"
    return _alterations(connection, condition, [*ids], [*change_ids])


def in_all(found: Iterable[Alteration]) -> list[Alteration]:
    """One for each object, in the name of its last change. What has cancelled out is left out."""
    net: dict[int, Alteration] = {}
    for each in found:
        first = net.get(each.object_id, each)
        is_rewritten = first.is_rewritten or each.is_rewritten or each.is_relabelling
        net[each.object_id] = each.model_copy(
            update={"before": first.before, "is_rewritten": is_rewritten}
        )
    return [e for e in net.values() if e.changed - {"position"} or bool(e.before) != bool(e.after)]


def _alterations(connection: Connection, condition: str, *values: Any) -> list[Alteration]:
    cursor = connection.cursor(row_factory=class_row(Alteration))
    return cursor.execute(_ALTERATIONS.format(condition), values).fetchall()


def _load(connection: Connection, query: str, ids: Collection[int]) -> dict[int, ObjectState]:
    rows = connection.execute(query, [list(ids)]) if ids else ()
    return {id: ObjectState.model_validate_json(text) for id, text in rows}
