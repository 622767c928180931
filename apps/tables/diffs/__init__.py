"""What a change did, or is about to do: its rows before and after, and its schema's difference.

`show_diff` is for a change that has committed. `pending` and `digest` are for one that is open,
and are called under `connections.inspecting`. `dry_run` and `expecting` do that for any action.
"""

import hmac
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any

from psycopg import IsolationLevel
from pydantic import Field

from apps.core.actions import action
from apps.core.actors import Actor
from apps.core.errors import Outdated
from apps.core.postgres import Connection
from apps.core.surfaces import Role
from apps.tables import connections, history, masks, screening
from apps.tables.catalog import Label, highest
from apps.tables.connections import OpenChange
from apps.tables.diffs import rows, schema, tables
from apps.tables.diffs.results import ColumnSummary, RowDiff, TableDiff
from apps.tables.masks import Mask

__all__ = ["ColumnSummary", "Diff", "DryRun", "RowDiff", "TableDiff"]

#: Of each table.
DEFAULT_ROWS = 1_000
MAX_SECONDS = 600

#: Two runs must give the rows in one order, and temporary views have no statistics to plan by.
PLANNER_SETTINGS = """
    SET LOCAL synchronize_seqscans = off; SET LOCAL max_parallel_workers_per_gather = 0;
    SET LOCAL enable_mergejoin = off; SET LOCAL enable_nestloop = off; SET LOCAL jit = off
"""
_SETTINGS = f"""
    RESET ALL; RESET ROLE; SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL timezone = 'UTC';
    SET LOCAL lc_monetary = 'C'; {PLANNER_SETTINGS}
"""


@dataclass(frozen=True)
class Diff:
    tables: list[TableDiff]
    #: A line for each object that was made (+), dropped (-) or altered (~).
    schema: list[str]

    def __bool__(self) -> bool:
        return bool(self.tables or self.schema)

    @property
    def label(self) -> Label:
        """The highest among the columns that it shows as they are, for a conversation's taint."""
        return highest(Label.PUBLIC, *(table.label for table in self.tables))

    def document(self) -> dict[str, Any]:
        return {"tables": [table.document() for table in self.tables], "schema": self.schema}


@dataclass(frozen=True)
class DryRun:
    diff: Diff
    #: For `expecting`, if it was asked for.
    digest: str = ""
    #: `OpenChange.reports`, such as an undo's `Undone`.
    reports: list[Any] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@action("see a change", limited=True)
def show_diff(
    change_id: int,
    limit: Annotated[int, Field(ge=0)] = DEFAULT_ROWS,
    offset: Annotated[int, Field(ge=0, lt=2**62)] = 0,
    table_id: int | None = None,
    *,
    by: Actor,
) -> Diff:
    """`offset` passes over the first rows of each table. `table_id` leaves the other tables out."""
    with connections.connected(Role.READER, Role.READER, seconds=MAX_SECONDS) as connection:
        past = history.change(connection, change_id, by=by)
        if not masks.sees_everything(by):
            screening.screen([effect.table for effect in past.effects])
        connection.isolation_level = IsolationLevel.REPEATABLE_READ
        connection.read_only = False  # For temporary views. The role can write to no table.
        with _inspection(connection):
            found = tables.touched(connection, change_id, by)
            found = [each for each in found if table_id in (None, each.id)]
            return _diff(
                connection, change_id, found, rows.DiffMask(by), range(offset, offset + limit)
            )


def pending(change: OpenChange, *, by: Actor, limit: int = DEFAULT_ROWS) -> Diff:
    """What `show_diff` will give `by`, less what screening has yet to judge. It changes nothing."""
    with _inspection(change.connection) as connection:
        found = tables.touched(connection, change.id, by)
        rules = rows.DiffMask.before_commit(change, found, by)
        return _diff(connection, change.id, found, rules, range(limit))


def digest(change: OpenChange, salt: str = "") -> str:
    """Equal for two runs that do the same, in masked columns too. It is keyed.

    The time of the run, and an id that a new row draws from its default, count as the same.
    Comparing two digests compares values, so one that a masked writer is to see takes
    that writer's SQL as `salt`.
    """
    with _inspection(change.connection) as connection:
        (key,) = next(connection.execute("SELECT * FROM bulkhead.digest_key(%s)", [f"diff {salt}"]))
        parts = schema.lines(connection, change.id, Mask())
        for table in tables.touched(connection, change.id, change.by):
            parts += tables.fingerprints(connection, change.id, table, key)
    return hmac.new(key, repr(sorted(parts)).encode(), "sha256").hexdigest()


def dry_run(
    write: Callable[[], object],
    *,
    by: Actor,
    limit: int = DEFAULT_ROWS,
    with_digest: bool = False,
    salt: str = "",
) -> DryRun:
    """Run a write action up to its commit, and roll it back. `by` is who will read the diff."""

    def look(change: OpenChange) -> DryRun:
        diff = pending(change, by=by, limit=limit)
        digested = digest(change, salt) if with_digest else ""
        return DryRun(diff, digested, change.reports, change.notes)

    if not masks.sees_everything(by):
        screening.screen()
    return connections.rolled_back(write, look) or DryRun(Diff([], []))


@contextmanager
def expecting(shown: str, salt: str = "") -> Iterator[None]:
    """Refuse a change made in the block, unless it does what the dry run with this digest did."""

    def compare(change: OpenChange) -> None:
        if not hmac.compare_digest(digest(change, salt).encode(), shown.encode(errors="replace")):
            raise Outdated(
                "Nothing was changed, because the data has moved since the preview, and this "
                "would now do something else. Look at it again."
            )

    with connections.inspecting(compare):
        yield


def _diff(
    connection: Connection,
    change_id: int,
    found: list[tables.TouchedTable],
    rules: rows.DiffMask,
    page: range,
) -> Diff:
    told = (table for table in found if table.id not in rules.withheld)
    described = (rows.describe(connection, change_id, table, rules, page) for table in told)
    listed = [*rules.withheld.values(), *filter(None, described)]
    return Diff(listed, schema.lines(connection, change_id, Mask.load(connection, rules.by)))


@contextmanager
def _inspection(connection: Connection) -> Iterator[Connection]:
    """A savepoint with fixed settings, whatever a script has set. Its views end with it."""
    with connection.transaction(force_rollback=True):
        connection.execute(_SETTINGS)
        yield connection
