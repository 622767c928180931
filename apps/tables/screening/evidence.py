"""The queue of evidence, and the tables that it is about."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from django.conf import settings
from psycopg.rows import class_row
from pydantic import BaseModel, Json, TypeAdapter

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.core.surfaces import Account, Role
from apps.tables import connections
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName

_EVIDENCE = Path(__file__).with_suffix(".sql").read_text()
_TABLES = Path(__file__).with_name("tables.sql").read_text()

#: Of rows: insert and update. Of columns: found (new, or not seen before), rename, add (with a
#: default) and rewrite. Of tables: create, query (as in CREATE TABLE AS), refresh and copy.
Operation = Literal[
    "insert", "update", "found", "rename", "add", "rewrite", "create", "query", "refresh", "copy"
]


class LockedColumn(NamedTuple):
    id: int
    name: str
    label: Label
    decided: bool


class LockedRelation(BaseModel, frozen=True, defer_build=True):
    """A table or view that the transaction had locked, as it was then."""

    oid: int
    app: str
    name: str
    kind: str
    is_temporary: bool
    locks: frozenset[str]
    #: The id of the top of its partition tree. None for a view or a temporary table.
    root: int | None
    definition: str | None
    #: Of the app's own. Rules count too.
    has_triggers: bool
    columns: tuple[LockedColumn, ...]

    @property
    def was_read(self) -> bool:
        """By a query. A foreign key's check takes another lock, and so does a write."""
        return "AccessShareLock" in self.locks

    @property
    def was_written(self) -> bool:
        return "RowExclusiveLock" in self.locks

    @property
    def was_altered(self) -> bool:
        return bool(self.locks & {"ShareRowExclusiveLock", "AccessExclusiveLock"})

    def name_of(self, column: LockedColumn) -> str:
        return str(ColumnName(TableName(self.app, self.name), column.name))


@dataclass(frozen=True)
class Evidence:
    id: int
    change: int | None
    #: The top of the table's partition tree: now, and then.
    table_id: int
    relation_id: int
    operation: Operation
    attributes: list[int] | None
    caller: Literal["client", "function", "trigger"]
    clearance: str
    schema_mark: int
    sent_at: datetime
    relations: str
    #: Only the comparison of its values is left to do.
    is_judged: bool
    short_statement: str | None
    actor: str
    #: Whatever the clearance, since even a masked agent's import runs as the owner.
    is_by_agent: bool
    #: That agent sees every confidential column.
    may_quote: bool
    is_opened: bool
    is_undo: bool
    #: When the change that it undoes began.
    undone_from: datetime | None

    @property
    def writes_rows(self) -> bool:
        return self.operation in ("insert", "update")

    @cached_property
    def locked(self) -> tuple[LockedRelation, ...]:
        return _relations(self.relations)

    @property
    def targets(self) -> list[LockedRelation]:
        """The table that was written, and those of its partitions that were locked."""
        return [each for each in self.locked if each.root == self.relation_id]


class ScreenedColumn(BaseModel, defer_build=True):
    id: int
    name: str
    type: str
    category: str
    label: Label
    decided: bool = False
    names: list[str] = []
    #: The attributes that it has been taken for a copy of.
    sources: set[int] = set()
    lowered_from: Label | None = None
    lowered_at: datetime | None = None
    #: An admin has shown it to the agent, in some conversation.
    is_revealed: bool = False
    #: The attributes that its foreign keys lead to.
    refers_to: list[int] = []


class ScreenedTable(BaseModel, defer_build=True):
    id: int
    name: str
    filled: bool
    is_trashed: bool
    is_populated: bool
    #: Its own, and those of its partitions.
    oids: list[int]
    part_names: list[str]
    columns: list[Json[ScreenedColumn]]

    @property
    def is_readable(self) -> bool:
        return self.is_populated and not self.is_trashed

    @cached_property
    def table_name(self) -> TableName:
        return TableName.parse(self.name)

    def is_among(self, names: Collection[str]) -> bool:
        parts = () if self.is_trashed else map(TableName.parse, self.part_names)
        return any(part.name in names or str(part) in names for part in parts)


@dataclass(frozen=True)
class UnscreenedTable:
    """A table whose evidence could not be judged now."""

    table: ScreenedTable
    why: str

    def refusal(self) -> Refusal:
        return Refusal(
            f"What was last written to {self.table.name} could not be screened for personal "
            f"data, so it cannot be read yet. {self.why}"
        )


@dataclass
class ScreeningResult:
    held: list[UnscreenedTable] = field(default_factory=list)
    #: How many rises of labels there have ever been.
    rises: int = 0


def is_agent() -> bool:
    return settings.SURFACE is Account.AGENT


@contextmanager
def connected() -> Iterator[Connection]:
    """As the surface's own role, which runs no app's SQL, and apart from Django's transaction."""
    role = Role.AGENT if is_agent() else Role.CONSOLE
    with connections.connected(role, role, seconds=None) as connection:
        connection.read_only = False
        yield connection


def waiting(connection: Connection, *, catch_up: bool) -> list[int]:
    passed = [] if is_agent() else ["agent", "console"] if catch_up else ["agent"]
    query = "SELECT id FROM bulkhead.evidence WHERE passed_by IS NULL OR passed_by = ANY (%s)"
    return sorted(id for (id,) in connection.execute(query, [passed]))


def load(connection: Connection, ids: list[int]) -> list[Evidence]:
    return connection.cursor(row_factory=class_row(Evidence)).execute(_EVIDENCE, [ids]).fetchall()


def tables(connection: Connection, ids: Collection[int]) -> dict[int, ScreenedTable]:
    """These tables, and all that have a confidential, restricted or revealed column."""
    cursor = connection.cursor(row_factory=class_row(ScreenedTable))
    return {table.id: table for table in cursor.execute(_TABLES, {"ids": list(ids)})}


@lru_cache(maxsize=256)
def _relations(text: str) -> tuple[LockedRelation, ...]:
    return _adapter().validate_json(text)


@lru_cache
def _adapter() -> TypeAdapter[tuple[LockedRelation, ...]]:
    return TypeAdapter(tuple[LockedRelation, ...])
