"""A row's history, and the way back to any version of it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Annotated

from django.conf import settings
from psycopg import sql
from pydantic import Field

from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Outdated, Refusal
from apps.core.jsonable import dumps
from apps.core.postgres import Connection
from apps.core.surfaces import Account, Role
from apps.core.text import counted
from apps.tables import connections, history, screening
from apps.tables.names import TableName
from apps.tables.row_history.lookup import Row, find
from apps.tables.row_history.records import Cells
from apps.tables.row_history.versions import NOW, Action, Step
from apps.tables.rows import actions as row_actions

DEFAULT_VERSIONS, MAX_VERSIONS = 50, 10_000
_CHANGES = """
    SELECT id, began_at, actor, summary, undo_id FROM bulkhead.change
    LEFT JOIN bulkhead.undone ON change_id = id WHERE id = ANY (%s::bigint[])
"""


@dataclass(frozen=True)
class Cell:
    column: str
    before: str | None
    after: str | None
    #: False where the column did not exist, or its old value is not recorded.
    has_before: bool = True

    def __str__(self) -> str:
        before = f"{_brief(self.before)} → " * self.has_before
        return f"{self.column}: {before}{_brief(self.after)}"


@dataclass(frozen=True)
class Version:
    """The row just after a change. Under change 0, it is the row before the oldest one kept."""

    change: int
    action: Action
    #: What the change did to the row. An inserted or deleted row has all its cells here.
    cells: list[Cell]
    #: By column, as far as that is known. None if the change deleted it.
    row: Cells | None
    can_revert: bool
    at: datetime | None = None
    by: str = ""
    summary: str = ""
    undone_by: int | None = None

    @property
    def in_words(self) -> str:
        if self.row is None:
            return "\n".join(f"{cell.column}: {_brief(cell.before)}" for cell in self.cells)
        return "\n".join(map(str, self.cells))


@dataclass(frozen=True)
class History:
    table: str
    exists: bool
    #: Newest first.
    versions: list[Version]
    truncated: bool
    masked: list[str]
    notes: list[str]


@dataclass(frozen=True)
class Reversion:
    """What going back to a version would do."""

    table: str
    version: int
    #: Whether the row is gone, and would be put in again.
    inserts: bool
    cells: list[Cell]
    #: The columns whose value in that version is not known. They stay, or get their defaults.
    unknown: list[str]
    digest: str
    #: The real values, for the statement.
    values: Cells = field(repr=False)

    @property
    def caveat(self) -> str:
        fate = "get their defaults" if self.inserts else "stay as they are"
        return f"Not known for that version, so they {fate}: {', '.join(self.unknown)}."

    def __str__(self) -> str:
        return "\n".join([*map(str, self.cells), *[self.caveat] * bool(self.unknown)])


@action("see a row's history")
def show_row_history(
    name: TableName,
    key: str | list[str],
    limit: Annotated[int, Field(ge=1, le=MAX_VERSIONS)] = DEFAULT_VERSIONS,
    *,
    by: Actor,
) -> History:
    """`key` is the row's address, or the values of the key's columns, as `by` sees them."""
    with _reading() as connection:
        row = find(connection, name, key, by=by)
        walk = row.walk()
        steps = list(islice(walk.steps(), limit + 1))
        truncated, steps = len(steps) > limit, steps[:limit]
        if not (steps or row.cells):
            raise NotFound(f"{name} has no such row, and none was deleted in the last {_days()}.")
        if steps and not truncated and (oldest := walk.oldest()):
            steps.append(oldest)
        notes = walk.notes
        if walk.keyless:
            notes.append(
                f"{name} has no key, so the row is followed by its values. Rows that were ever "
                "equal in every column cannot be told apart."
            )
        if walk.is_open_ended and not truncated:
            notes.append(f"Changes are kept for {_days()}. Nothing older is known of this row.")
        versions = _versions(connection, row, steps)
        return History(str(name), row.cells is not None, versions, truncated, row.masked, notes)


@action("change tables", role=StaffRole.MEMBER)
def preview_revert(name: TableName, key: str | list[str], version: int, *, by: Actor) -> Reversion:
    _require_shell_of_agent(by)
    with _reading() as connection:
        return _plan(find(connection, name, key, by=by), version)


@action("change tables", role=StaffRole.MEMBER)
def revert_row(
    name: TableName, key: str | list[str], version: int, digest: str, *, by: Actor
) -> row_actions.EditedRows:
    """Give the row the values of that version, if that still does what `digest` was shown for."""
    _require_shell_of_agent(by)
    screening.screen()
    summary = f"Revert a row of {name} to " + (f"change {version}" if version else "its oldest")
    with connections.changing(by, summary, seconds=row_actions.MAX_SECONDS) as change:
        row = find(change.connection, name, key, by=by, lock=True)
        planned = _plan(row, version)
        if planned.digest != digest:
            raise Outdated("The row has changed since you were shown this. Look at it again.")
        names = sql.SQL(", ").join(map(sql.Identifier, planned.values))
        values = sql.SQL(", ").join(map(sql.Literal, planned.values.values()))
        statement = sql.SQL(
            "INSERT INTO {0} ({1}) OVERRIDING SYSTEM VALUE VALUES ({2})"
            if planned.inserts
            else "UPDATE {0} t SET ({1}) = ROW({2}) WHERE {3}"
        )
        change.connection.execute(statement.format(name.sql, names, values, row.place))
        return row_actions.described(change)


def _require_shell_of_agent(by: Actor) -> None:
    if by.is_agent and not by.has_shell:
        undoing = hints.command("undo")
        raise NotAllowed(f"The agent can take back only its own changes. Use {undoing}.")


@contextmanager
def _reading() -> Iterator[Connection]:
    """Only the owner may read the records. It writes nothing but its temporary views."""
    screening.screen()
    login = Role.AGENT if settings.SURFACE is Account.AGENT else Role.STAFF
    with (
        connections.connected(login, Role.APPS, seconds=connections.READ_SECONDS) as connection,
        connection.transaction(force_rollback=True),
    ):
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ WRITE")
        yield connection


def _versions(connection: Connection, row: Row, steps: list[Step]) -> list[Version]:
    ids = [step.change for step in steps]
    facts = {id: rest for id, *rest in connection.execute(_CHANGES, [ids])}
    shown = row.shown([(side, step.change) for step in steps for side in (step.before, step.after)])
    versions = []
    for step, before, after in zip(steps, shown[::2], shown[1::2], strict=True):
        at, by, summary, undone_by = facts.get(step.change, (None, "", "", None))
        summary = history.summary_for(summary, row.mask)
        cells, can_revert = _cells(row, before, after), bool(_values(row, step))
        versions.append(
            Version(step.change, step.action, cells, after, can_revert, at, by, summary, undone_by)
        )
    return versions


def _cells(row: Row, before: Cells | None, after: Cells | None) -> list[Cell]:
    old, new = before or {}, after or {}
    return [
        Cell(name, old.get(name), new.get(name), has_before=name in old)
        for name in (column.name for column in row.table.columns)
        if (name in old and after is None)
        or (name in new and (name not in old or old[name] != new[name]))
    ]


def _known(row: Row, step: Step) -> Cells:
    unfit = step.stale | row.closed_in(step.change)
    return {name: text for name, text in (step.after or {}).items() if name not in unfit}


def _values(row: Row, step: Step) -> Cells:
    """What has to be written for the row to be as it was after that step."""
    known = _known(row, step)
    return {
        column.name: known[column.name]
        for column in row.table.columns
        if column.name in known
        if not column.is_generated
        if row.cells is None
        or (row.cells[column.name] != known[column.name] and not column.is_computed)
    }


def _plan(row: Row, version: int) -> Reversion:
    walk = row.walk()
    step = next((each for each in walk.steps() if each.change == version), None)
    step = step or (None if version else walk.oldest())
    if step is None or step.after is None:
        raise NotFound(f"Change {version} left no version of that row. Look at its history again.")
    if not (values := _values(row, step)):
        raise Refusal("The row already has all the values of that version that can be put back.")
    known = _known(row, step)
    unknown = [c.name for c in row.table.columns if c.name not in known and not c.is_generated]
    now, then = row.shown([(row.cells, NOW), (values, NOW)])
    # Of what was shown, since a hash of masked values would let its reader test guesses.
    digest = hashlib.sha256(dumps([now, then]).encode()).hexdigest()
    cells = _cells(row, now, then)
    return Reversion(str(row.table.name), version, now is None, cells, unknown, digest, values)


def _days() -> str:
    return counted(connections.undo_period().days, "day")


def _brief(text: str | None) -> str:
    return "NULL" if text is None else text[:200] + "…" * (len(text) > 200) or "''"
