"""Saving what people have typed or pasted into cells, as one change or not at all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import psycopg
from django.utils.text import Truncator
from psycopg import sql
from pydantic import BaseModel, Field

from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import InvalidInput, NotAllowed, Refusal
from apps.core.text import counted
from apps.tables import catalog, connections, queries, undo
from apps.tables.catalog import Table
from apps.tables.connections import OpenChange
from apps.tables.masks import pool
from apps.tables.names import TableName
from apps.tables.rows import places, selection, typed, values, writes
from apps.tables.rows.actions import MAX_SECONDS, as_seen, require_editable
from apps.tables.rows.errors import in_plain_words
from apps.tables.rows.grid import IN_A_PAGE, Texts
from apps.tables.rows.typed import Misfit, plain_newlines

MAX_ROWS, MAX_CELLS = 10_000, 200_000


class RowEdit(BaseModel, frozen=True, extra="forbid", defer_build=True):
    #: None for a new row, whose other columns get their defaults.
    address: str | None = None
    #: As PostgreSQL spells them, such as a link's key.
    values: Texts = {}
    #: As someone typed them, such as the name of the row to link to.
    typed: dict[str, str] = {}
    #: What those cells held when they were shown. If one differs now, nothing is saved.
    seen: Texts = {}


@dataclass(frozen=True)
class CellFault:
    #: The place of its edit. A fault of the whole row has no column.
    row: int
    column: str
    message: str
    #: Whether someone else has changed the cell, and what it holds now.
    is_outdated: bool = False
    now: str | None = None


class NotSaved(Refusal):
    code = "not_saved"

    def __init__(self, faults: list[CellFault]) -> None:
        self.faults = faults
        more = f" {counted(len(faults) - 1, 'more cell')} cannot be saved either." * bool(
            faults[1:]
        )
        cells = list(map(asdict, faults))
        super().__init__(faults[0].message + more, field=faults[0].column, cells=cells)


@dataclass(frozen=True)
class SavedRows:
    #: None if nothing differed.
    change: int | None
    summary: str
    #: Of each edit's row, afterwards.
    addresses: list[str | None]


#: Where a row lies: its table's oid, and its ctid.
_Place = tuple[int, str]


@action("change tables", role=StaffRole.MEMBER, agent=False, limited=True)
def save_rows(
    name: TableName,
    edits: Annotated[list[RowEdit], Field(min_length=1, max_length=MAX_ROWS)],
    *,
    by: Actor,
) -> SavedRows:
    if sum(len(edit.values) + len(edit.typed) for edit in edits) > MAX_CELLS:
        raise InvalidInput(
            f"At most {MAX_CELLS:,} cells are saved at once. Import a file for more."
        )
    # This screens first, since a refusal below quotes a value, which may have just been copied in.
    with pool.table(name, by=by, with_links=True) as (connection, seen):
        require_editable(seen)
        table = catalog.table(connection, name, by=by) if seen.masked else seen
    table = table.model_copy(update={"mask_view": None})
    texts = _texts(table, seen, edits, by)
    old = [at for at, edit in enumerate(edits) if edit.address and texts[at]]
    new = [at for at, edit in enumerate(edits) if not edit.address]
    addresses = [edit.address for edit in edits]
    if not (old or new):
        return SavedRows(None, "Nothing differs.", addresses)
    counts = {"edit": len(old), "add": len(new)}
    writer = _Writer(table, texts)
    with (
        writer.explaining(by, [*old, *new], is_new=not old),
        connections.changing(by, _worded(counts, name), seconds=MAX_SECONDS, reuse=True) as change,
    ):
        seen = as_seen(change, table) if seen.masked else table
        writer.places = before = _locked(change, seen, {at: edits[at] for at in old}, texts)
        after = writer.write(change, old, new)
        found = _addresses(change, seen, after)
    if old and not table.key:
        places.note_moves(table, {before[at][1]: after[at][1] for at in old})
    summary = _worded({f"{verb}ed": count for verb, count in counts.items()}, name) + "."
    return SavedRows(change.id, summary, [found.get(at, each) for at, each in enumerate(addresses)])


@action("change tables", role=StaffRole.MEMBER, agent=False, limited=True)
def undo_in_place(name: TableName, change_id: int, *, by: Actor) -> undo.Undone:
    """As any undo, but that the rows of `name` stay where they are shown, even with no key."""
    with places.kept_through_undo(queries.describe_table(name, by=by)):
        return undo.undo(change_id, by=by)


def _worded(counts: dict[str, int], name: TableName) -> str:
    done = (f"{verb} {counted(count, 'row')}" for verb, count in counts.items() if count)
    return f"{' and '.join(done).capitalize()} in {name}"


def _texts(table: Table, seen: Table, edits: list[RowEdit], by: Actor) -> list[Texts]:
    """What each edit stores, without the cells that it leaves as they were."""
    given = defaultdict[str, set[str]](set)
    for edit in edits:
        for name, text in edit.typed.items():
            given[name].add(text)
    known = {column.name for column in table.columns}
    readings = {
        name: typed.read_cells(table, name, given[name], by=by) for name in given.keys() & known
    }
    rows: list[Texts] = [{} for _ in edits]
    faults = []
    for at, edit in enumerate(edits):
        read = {name: readings.get(name, {}).get(text) for name, text in edit.typed.items()}
        for name, value in (read | edit.values).items():
            if why := _why_not(table, seen, name, value, is_new=not edit.address):
                faults.append(CellFault(at, name, why))
            elif not isinstance(value, Misfit) and not _is_unchanged(edit, name, value):
                rows[at][name] = value
    if faults:
        raise NotSaved(faults)
    return rows


def _is_unchanged(edit: RowEdit, name: str, value: str | None) -> bool:
    """An empty cell of a new row gets its default."""
    return name in edit.seen and edit.seen[name] == value if edit.address else not value


def _why_not(
    table: Table, seen: Table, name: str, value: str | Misfit | None, *, is_new: bool
) -> str:
    if not any(column.name == name for column in table.columns):
        return f"{table.name} has no column {name} any more."
    if table.column(name).is_computed:
        return f"{name} is filled in by itself."
    if seen.column(name).is_masked and not is_new:
        return f"{name} is restricted, so only an admin can change it here."
    if isinstance(value, Misfit):
        return value.why
    try:
        values.check(table.column(name), value)
    except InvalidInput as fault:
        return str(fault)
    return ""


def _locked(
    change: OpenChange, table: Table, edits: dict[int, RowEdit], texts: list[Texts]
) -> dict[int, _Place]:
    """Where the rows lie. They still hold what was seen, and stay so until the commit."""
    names = list({name for at, edit in edits.items() for name in edit.seen if name in texts[at]})
    cells = sql.SQL(", ").join(selection.as_text(selection.field(name)) for name in names)
    found: dict[int, _Place] = {}
    faults: list[CellFault] = []
    for source in selection.joined_addresses(
        table, {at: e.address or "" for at, e in edits.items()}
    ):
        query = sql.SQL("SELECT a.n, t.tableoid, t.ctid::text, ARRAY[{}]::text[] FROM {}{}").format(
            cells, source, sql.SQL("" if table.mask_view else " FOR UPDATE OF t")
        )
        for at, oid, ctid, line in change.connection.execute(query):
            found[at] = oid, ctid
            now = dict(zip(names, line, strict=True))
            faults += _conflicts(table, at, edits[at].seen, now, texts[at])
    gone = "Someone has changed or deleted this row, so nothing was saved."
    faults += [CellFault(at, "", gone) for at in edits if at not in found]
    if faults:
        raise NotSaved(sorted(faults, key=lambda fault: fault.row))
    if len(set(found.values())) < len(found):
        raise InvalidInput("One row is edited twice. Give all its cells together.")
    return found


def _conflicts(table: Table, at: int, seen: Texts, now: Texts, new: Texts) -> Iterator[CellFault]:
    for name in (name for name in seen if name in new and now[name] != new[name]):
        was, theirs = seen[name], now[name]
        is_same_start = len(was or "") == IN_A_PAGE + 1 and (theirs or "").startswith(was or "")
        if plain_newlines(was) != plain_newlines(theirs) and not is_same_start:
            shown = Truncator(table.column(name).for_people(theirs) or "").chars(200)
            what = "another row" if table.reference(name) else f"“{shown}”"
            message = (
                f"Someone has just {f'changed {name} to {what}' if theirs else f'emptied {name}'}."
            )
            yield CellFault(at, name, message, is_outdated=True, now=theirs)


class _Writer:
    """One statement for the rows that give the same columns. The values are its parameters."""

    def __init__(self, table: Table, texts: list[Texts]) -> None:
        self.table, self.texts = table, texts
        self.places: dict[int, _Place] = {}
        self._at_fault: int | None = None
        self._failed: Texts = {}

    def write(self, change: OpenChange, old: list[int], new: list[int]) -> dict[int, _Place]:
        """Returns where the rows then lie."""
        after: dict[int, _Place] = {}
        batches = defaultdict(list)
        for at in old:
            batches[frozenset(self.texts[at])].append(at)

        def run(rows: Sequence[int]) -> None:
            with change.connection.transaction():
                after.update(self._run(change, rows))

        for rows in filter(None, [*batches.values(), new]):
            try:
                run(rows)
            except psycopg.Error as error:
                self._blame(writes.culprit(error, rows, run, self.table))
                raise
        return after

    def _run(self, change: OpenChange, rows: Sequence[int]) -> dict[int, _Place]:
        if rows[0] in self.places:
            found = change.connection.execute(*self._update(rows)).fetchall()
        else:
            inserted = (change.connection.execute(*each).fetchall() for each in self._inserts(rows))
            found = [
                (at, *row) for at, row in zip(rows, (r for e in inserted for r in e), strict=False)
            ]
        if len(found) < len(rows):
            raise Refusal("Nothing was saved, because a trigger of the table prevented it.")
        return {at: (oid, ctid) for at, oid, ctid in found}

    def _update(self, rows: Sequence[int]) -> tuple[sql.Composed, list[Any]]:
        """Screening must be able to trace it, and cannot read `::oid[]`."""
        names = list(self.texts[rows[0]])
        statement = sql.SQL(
            "UPDATE {table} t SET {assignments} "
            "FROM unnest(%s::int[], %s::int8[], %s::tid[]{arrays}) v (n, part, place{names}) "
            "WHERE t.ctid = v.place AND t.tableoid = v.part::oid "
            "RETURNING v.n, t.tableoid, t.ctid::text"
        ).format(
            table=_escaped(self.table.name.sql),
            assignments=sql.SQL(", ").join(
                _escaped(sql.SQL("{} = {}").format(sql.Identifier(name), self._typed(name, at)))
                for at, name in enumerate(names)
            ),
            arrays=sql.SQL(", %s::text[]" * len(names)),
            names=sql.SQL("".join(f", c{at}" for at in range(len(names)))),
        )
        parts, ctids = zip(*map(self.places.__getitem__, rows), strict=True)
        return statement, [list(rows), list(parts), list(ctids), *self._columns(rows, names)]

    def _inserts(self, rows: Sequence[int]) -> Iterator[tuple[sql.Composed, list[Any]]]:
        """In their order. An empty cell needs a statement of its own only to get a default."""
        defaults = {c.name for c in self.table.columns if c.has_default}
        runs: list[list[int]] = []
        for at in rows:
            if not runs or (self.texts[at].keys() ^ self.texts[runs[-1][0]].keys()) & defaults:
                runs.append([])
            runs[-1].append(at)
        for run in runs:
            names = list({name: None for at in run for name in self.texts[at]})
            listed = sql.SQL("({})" if names else "").format(
                sql.SQL(", ").join(map(sql.Identifier, names))
            )
            statement = sql.SQL(
                "INSERT INTO {} {} SELECT {} FROM unnest(%s::int[]{}) v (n{}) "
                "RETURNING tableoid, ctid::text"
            ).format(
                _escaped(self.table.name.sql),
                _escaped(listed),
                _escaped(
                    sql.SQL(", ").join(self._typed(name, at) for at, name in enumerate(names))
                ),
                sql.SQL(", %s::text[]" * len(names)),
                sql.SQL("".join(f", c{at}" for at in range(len(names)))),
            )
            yield statement, [run, *self._columns(run, names)]

    def _typed(self, name: str, at: int) -> sql.SQL:
        return sql.SQL(f"v.c{at}::{self.table.column(name).base_type}")

    def _columns(self, rows: Sequence[int], names: list[str]) -> list[list[str | None]]:
        return [[self.texts[at].get(name) for at in rows] for name in names]

    def _blame(self, at: int | None) -> None:
        if at is not None:
            self._at_fault = at
            self._failed.update(self.texts[at])

    @contextmanager
    def explaining(self, by: Actor, rows: list[int], *, is_new: bool) -> Iterator[None]:
        """Make PostgreSQL's refusal that of a cell. With one row, even a deferred check's."""
        self._blame(rows[0] if len(rows) == 1 else None)
        try:
            with in_plain_words(self.table, self._failed, by=by, is_new=is_new):
                yield
        except Refusal as refusal:
            if self._at_fault is None or isinstance(refusal, NotSaved | NotAllowed):
                raise
            raise NotSaved([CellFault(self._at_fault, refusal.field, str(refusal))]) from None


def _escaped(part: sql.Composable) -> sql.SQL:
    """Beside parameters, psycopg would take a name's % for one."""
    return sql.SQL(part.as_string().replace("%", "%%"))


def _addresses(
    change: OpenChange, table: Table, places: dict[int, _Place]
) -> dict[int, str | None]:
    query = sql.SQL(
        "SELECT a.n, {} FROM unnest({}::int[], {}::oid[], {}::tid[]) a (n, part, place) "
        "JOIN {} t ON t.ctid = a.place AND t.tableoid = a.part"
    )
    columns = map(list, (places, *zip(*places.values(), strict=True)))
    found = change.connection.execute(
        query.format(selection.own_address(table), *columns, table.source)
    )
    return dict(found.fetchall())
