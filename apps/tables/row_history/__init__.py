"""A row's history, and the way back to any version of it."""

import hashlib
from collections.abc import Iterator, Sequence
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
from apps.tables import catalog, connections, history, masks, screening
from apps.tables.catalog import Table
from apps.tables.masks import Mask
from apps.tables.masks.reading import through_masks
from apps.tables.masks.views import PLACEHOLDER
from apps.tables.names import TableName
from apps.tables.row_history.records import (
    NOW,
    Cells,
    HistoryWalk,
    RowAction,
    RowStep,
    TableRecords,
)
from apps.tables.rows import actions as row_actions
from apps.tables.rows import selection

DEFAULT_VERSIONS, MAX_VERSIONS = 50, 10_000
_CHANGES = """
    SELECT id, began_at, actor, summary, undo_id FROM bulkhead.change
    LEFT JOIN bulkhead.undone ON change_id = id WHERE id = ANY (%s::bigint[])
"""

_ROOT = """
    SELECT id, bulkhead.key_of(id) FROM bulkhead.relation
    WHERE relid = (SELECT root_relid FROM bulkhead.relation WHERE relid = %s)
"""
_LOWERED = """
    SELECT name, max(c.id) FROM bulkhead.attribute JOIN bulkhead.change c ON began_at < lowered_at
    WHERE relation_id = %s AND lowered_from > %s::bulkhead.label GROUP BY name
"""
_DELETING = """
    SELECT DISTINCT change_id FROM bulkhead.chunk WHERE (relation_id, operation) = (%s, 'DELETE')
"""


@dataclass(frozen=True)
class CellChange:
    column: str
    before: str | None
    after: str | None
    #: False where the column did not exist, or its old value is not recorded.
    has_before: bool = True

    def __str__(self) -> str:
        before = f"{_brief(self.before)} → " * self.has_before
        return f"{self.column}: {before}{_brief(self.after)}"


@dataclass(frozen=True)
class RowVersion:
    """The row just after a change. Under change 0, it is the row before the oldest one kept."""

    change: int
    action: RowAction
    #: What the change did to the row. An inserted or deleted row has all its cells here.
    cells: list[CellChange]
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
class RowHistory:
    table: str
    exists: bool
    #: Newest first.
    versions: list[RowVersion]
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
    cells: list[CellChange]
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


@dataclass(frozen=True)
class FoundRow:
    connection: Connection
    table: Table
    mask: Mask
    #: By column, the last change from before its label was lowered to what the reader may see.
    lowered: dict[str, int]
    records: TableRecords
    #: Empty if the table has none.
    key: Cells
    #: Its real values now, or None if it is not there.
    cells: Cells | None
    #: The condition on `t` that picks it.
    place: sql.Composable

    @property
    def masked(self) -> list[str]:
        return self.mask.columns.get(self.table.oid, [])

    def walk(self) -> HistoryWalk:
        key = self.key or dict(self.cells or {})
        return HistoryWalk(self.table, self.records, key, self.cells, keyless=not self.key)

    def closed_in(self, change: int) -> set[str]:
        """The columns whose label was lowered after that change. Their old values stay masked."""
        return {name for name, until in self.lowered.items() if change <= until}

    def shown(self, rows: list[tuple[Cells | None, int]]) -> list[Cells | None]:
        """Each row, as of its change, with placeholders for what the reader may not see."""
        shown = [(row and dict(row), self.closed_in(change)) for row, change in rows]
        for name in {*self.masked, *self.lowered}:
            having = [
                row
                for row, closed in shown
                if row and row.get(name) is not None and name in (*self.masked, *closed)
            ]
            texts = [row[name] or "" for row in having]
            hidden = _placeholders(self.connection, self.table.column(name), texts)
            for row, text in zip(having, hidden, strict=True):
                row[name] = text
        return [row for row, _ in shown]


@action("see a row's history", limited=True)
def show_row_history(
    name: TableName,
    key: str | list[str],
    limit: Annotated[int, Field(ge=1, le=MAX_VERSIONS)] = DEFAULT_VERSIONS,
    *,
    by: Actor,
) -> RowHistory:
    """`key` is the row's address, or the values of the key's columns, as `by` sees them."""
    with _reading() as connection:
        row = _find_row(connection, name, key, by=by)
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
        versions = _versions(connection, row, steps, by)
        return RowHistory(str(name), row.cells is not None, versions, truncated, row.masked, notes)


@action("change tables", role=StaffRole.MEMBER, limited=True)
def preview_revert(name: TableName, key: str | list[str], version: int, *, by: Actor) -> Reversion:
    _require_shell_of_agent(by)
    with _reading() as connection:
        return _plan(_find_row(connection, name, key, by=by), version)


@action("change tables", role=StaffRole.MEMBER, limited=True)
def revert_row(
    name: TableName, key: str | list[str], version: int, digest: str, *, by: Actor
) -> row_actions.EditedRows:
    """Give the row the values of that version, if that still does what `digest` was shown for."""
    _require_shell_of_agent(by)
    screening.screen()
    summary = f"Revert a row of {name} to " + (f"change {version}" if version else "its oldest")
    with connections.changing(by, summary, seconds=row_actions.MAX_SECONDS) as change:
        row = _find_row(change.connection, name, key, by=by, lock=True)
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


def _versions(
    connection: Connection, row: FoundRow, steps: list[RowStep], reader: Actor
) -> list[RowVersion]:
    ids = [step.change for step in steps]
    facts = {id: rest for id, *rest in connection.execute(_CHANGES, [ids])}
    shown = row.shown([(side, step.change) for step in steps for side in (step.before, step.after)])
    versions, own = [], history.within(connection, ids, by=reader)
    for step, before, after in zip(steps, shown[::2], shown[1::2], strict=True):
        at, by, summary, undone_by = facts.get(step.change, (None, "", "", None))
        summary = history.summary_for(summary, row.mask) if step.change in own else ""
        cells, can_revert = _cells(row, before, after), bool(_values(row, step))
        versions.append(
            RowVersion(
                step.change, step.action, cells, after, can_revert, at, by, summary, undone_by
            )
        )
    return versions


def _cells(row: FoundRow, before: Cells | None, after: Cells | None) -> list[CellChange]:
    old, new = before or {}, after or {}
    return [
        CellChange(name, old.get(name), new.get(name), has_before=name in old)
        for name in (column.name for column in row.table.columns)
        if (name in old and after is None)
        or (name in new and (name not in old or old[name] != new[name]))
    ]


def _known(row: FoundRow, step: RowStep) -> Cells:
    unfit = step.stale | row.closed_in(step.change)
    return {name: text for name, text in (step.after or {}).items() if name not in unfit}


def _values(row: FoundRow, step: RowStep) -> Cells:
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


def _plan(row: FoundRow, version: int) -> Reversion:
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


def _find_row(
    connection: Connection,
    name: TableName,
    key: str | Sequence[str],
    *,
    by: Actor,
    lock: bool = False,
) -> FoundRow:
    """The row with this key, live or deleted. It leaves the transaction in UTC, as records are."""
    table, mask = catalog.table(connection, name, by=by), Mask.load(connection, by)
    if table.kind != "table":
        raise Refusal(f"{name} is a {table.kind}. Only the rows of a table have a history.")
    lowered = dict(connection.execute(_LOWERED, [table.id, masks.clearance(by).value]).fetchall())
    root_id, key_ids = next(connection.execute(_ROOT, [table.oid]))
    names = table.key or [
        table_column.name for table_column in _columns_with_ids(table, key_ids or ())
    ]
    stored = [c for c in table.columns if not c.is_generated or c.name in names]
    records = TableRecords(connection, root_id, {c.id: c for c in stored if c.id})
    given = (
        selection.parse_address(table, key) if isinstance(key, str) else _by_name(table, names, key)
    )
    seen = through_masks(connection, table, by=by) if table.oid in mask.columns else table
    found = _place(connection, table, seen, given, lock)
    gone = None if found or set(given) != set(names) else _deleted_key(records, seen, given)
    connection.execute("SET LOCAL timezone = 'UTC'; SET LOCAL lc_monetary = 'C'")
    if found is None:
        if gone is None:
            raise NotFound(f"{name} has no such row, and no record of one.")
        gone = {column: _as_recorded(connection, table, column, gone[column]) for column in gone}
        return FoundRow(connection, table, mask, lowered, records, gone, None, sql.SQL("false"))
    texts = sql.SQL(", ").join(selection.as_text(selection.field(c.name)) for c in stored)
    query = sql.SQL("SELECT ARRAY[{}]::text[] FROM {} t WHERE {}").format(texts, name.sql, found)
    cells = dict(zip((c.name for c in stored), next(connection.execute(query))[0], strict=True))
    own_key = {name: cells[name] for name in names}
    return FoundRow(connection, table, mask, lowered, records, own_key, cells, found)


def _columns_with_ids(table: Table, ids: Sequence[int]) -> list[catalog.Column]:
    return [column for id in ids for column in table.columns if column.id == id]


def _by_name(table: Table, names: list[str], texts: Sequence[str]) -> dict[str, str]:
    if not names:
        raise Refusal(f"{table.name} has no key to name a row by. Open the row in the Console.")
    if len(texts) != len(names):
        raise Refusal(f"Name the row by its key: one value for {' and one for '.join(names)}.")
    return dict(zip(names, texts, strict=True))


def _place(
    connection: Connection, table: Table, seen: Table, given: dict[str, str], lock: bool
) -> sql.Composable | None:
    """A masked column is compared as placeholders, so a guess at its value finds nothing."""
    if lock and seen.mask_view:
        connection.execute(sql.SQL("LOCK {} IN SHARE ROW EXCLUSIVE MODE").format(table.name.sql))
    query = sql.SQL("SELECT t.tableoid, t.ctid::text FROM {} t WHERE {}").format(
        seen.source, selection.matching(seen, given)
    )
    for oid, ctid in connection.execute(query + sql.SQL(" FOR UPDATE" * (lock and seen is table))):
        return sql.SQL("(t.tableoid, t.ctid) = ({}::oid, {}::tid)").format(oid, ctid)
    return None


def _deleted_key(records: TableRecords, seen: Table, given: dict[str, str]) -> Cells | None:
    connection = records.connection
    hidden = [name for name in given if seen.column(name).is_masked]
    key: Cells = {n: _as_recorded(connection, seen, n, given[n]) for n in given if n not in hidden}
    for name in hidden:
        if not PLACEHOLDER.fullmatch(given[name]):
            return None
        key[name] = _deleted_value(records, name, given[name])
        if key[name] is None:
            return None
    return key


def _deleted_value(records: TableRecords, name: str, placeholder: str) -> str | None:
    connection = records.connection
    [column] = [each for each in records.columns.values() if each.name == name]
    changes = [id for (id,) in connection.execute(_DELETING, [records.relation_id])]
    call = "SELECT bulkhead.events_query(%s::bigint[], %s, %s::bigint[], 0, %s)"
    (events,) = next(connection.execute(call, [changes, records.relation_id, [column.id], 2**62]))
    if events is None:
        return None
    with connection.cursor("deleted") as cursor:
        cursor.execute(f"SELECT before[1] FROM ({events}) e WHERE after IS NULL")
        while texts := [text for (text,) in cursor.fetchmany(20_000)]:
            hidden = _placeholders(connection, column, texts)
            if placeholder in hidden:
                return str(texts[hidden.index(placeholder)])
    return None


def _placeholders(connection: Connection, column: catalog.Column, texts: list[str]) -> list[str]:
    """A timestamp's placeholder depends on the time zone, so use that of the reader's queries."""
    with connection.transaction(force_rollback=True):
        connection.execute("SELECT set_config('timezone', %s, true)", [settings.TIME_ZONE])
        return masks.placeholders(connection, texts, column.type)


def _as_recorded(connection: Connection, table: Table, name: str, text: str | None) -> str | None:
    """The text as an undo record would have it, so that 007 finds 7 and 1.5 finds 1.50."""
    query = sql.SQL("SELECT concat({}::{})")
    column = table.column(name)
    cast = sql.SQL(column.stored_type if column.category == "N" else column.base_type)
    return str(next(connection.execute(query.format(text, cast)))[0])
