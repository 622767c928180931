"""Inserting, updating, upserting and deleting rows for a program. Each call is one change.

The statements run as SQL that the caller typed would, so a masked writer meets the same guards.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import psycopg
from psycopg import sql
from pydantic import Field

from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import InvalidInput, NotFound, Refusal
from apps.core.text import counted
from apps.tables import catalog, queries
from apps.tables.catalog import Table
from apps.tables.connections import ScriptResult
from apps.tables.masks import reading
from apps.tables.masks.views import PLACEHOLDER
from apps.tables.names import TableName
from apps.tables.rows import selection
from apps.tables.rows.actions import MAX_SECONDS, require_editable
from apps.tables.rows.errors import in_plain_words
from apps.tables.rows.grid import Texts
from apps.tables.rows.listing import Filters, Names
from apps.tables.rows.selection import RowFilter, RowSelection
from apps.tables.rows.values import JSON_TYPES, text_of

MAX_ROWS = 10_000
#: Screening cannot trace a longer UPDATE, and would take its values for copies of closed columns.
_CELLS_PER_STATEMENT = 8_000

Values = dict[str, Any]
Rows = Annotated[list[Values], Field(min_length=1, max_length=MAX_ROWS)]
#: Makes the statement for the rows at these places of the input.
Compose = Callable[[Sequence[int]], str]


@dataclass(frozen=True)
class WrittenRows:
    change: int
    #: Of this table's rows that were written, or deleted.
    count: int
    #: Of an insert or an upsert, in the order of the input. None if they cannot be told.
    keys: list[dict[str, Any]] | None = None
    note: str = ""


@dataclass(frozen=True)
class _Target:
    #: With its columns' own types, which a value must fit even where it is masked.
    declared: Table
    seen: Table
    by: Actor

    @property
    def name(self) -> str:
        return self.declared.name.sql.as_string()

    @property
    def returning(self) -> str:
        return f" RETURNING {', '.join(map(_own, self.declared.key))}" * bool(self.declared.key)

    def texts(self, values: Values, *, finding: Sequence[str] = ()) -> Texts:
        """The columns in `finding` pick the row, and are not stored."""
        texts: Texts = {}
        for name, value in values.items():
            column = selection.given_column(self.declared, name, name)
            is_placeholder = isinstance(value, str) and PLACEHOLDER.fullmatch(value)
            if name in finding and self.seen.column(name).is_masked:
                if not is_placeholder:
                    raise selection.needs_values(column, "Finding a row", name)
                texts[name] = value
                continue
            if is_placeholder:
                fault = f"{name} is a placeholder, which is never stored. Leave the column out."
                raise InvalidInput(fault, code="placeholder", field=name)
            if column.is_computed and name not in finding:
                raise InvalidInput(f"PostgreSQL fills {name} itself. Leave it out.", field=name)
            texts[name] = text_of(column, value)
        return texts

    def assignment(self, name: str, new: str) -> str:
        """JSON's null reads as NULL does, so writing that back must leave it alone."""
        if (kind := self.seen.column(name).base_type) in JSON_TYPES:
            old = _own(name)
            new = f"coalesce({new}, CASE WHEN {kind}_typeof({old}) = 'null' THEN {old} END)"
        return f"{_quoted(name)} = {new}"


@action("change tables", role=StaffRole.MEMBER, limited=True)
def insert_rows(name: TableName, rows: Rows, *, by: Actor) -> WrittenRows:
    """A column that a row leaves out gets its default."""
    target = _target(name, by)
    texts = _texts(target, rows)
    given = list(dict.fromkeys(column for row in texts for column in row))
    given = given or [column.name for column in target.declared.columns[:1]]

    def compose(places: Sequence[int]) -> str:
        return _insert(target, given, [texts[at] for at in places]) + target.returning

    summary = f"Add {counted(len(rows), 'row')} to {name}"
    return _write(target, summary, texts, [range(len(rows))], compose, is_new=True)


@action("change tables", role=StaffRole.MEMBER, limited=True)
def upsert_rows(name: TableName, rows: Rows, on: Names = (), *, by: Actor) -> WrittenRows:
    """Add each row, or set the given columns of the one with the same `on`: by default, the key."""
    target = _target(name, by)
    if not (on := on or target.declared.key):
        way_out = f"Name its unique columns with {hints.option('on')}."
        raise InvalidInput(f"{name} has no primary key. {way_out}", field="on")
    conflict = ", ".join(_quoted(selection.given_column(target.seen, c, "on").name) for c in on)
    for column in (each for each in on if target.declared.column(each).is_computed):
        way_out = f"Update the rows, or name other unique columns with {hints.option('on')}."
        fault = f"PostgreSQL fills {column} itself, so an upsert cannot go by it."
        raise InvalidInput(f"{fault} {way_out}", field="on")
    texts = _texts(target, rows, key=on)

    def compose(places: Sequence[int]) -> str:
        given = list(texts[places[0]])
        # With nothing to set, the row's key would not be returned.
        changed = [column for column in given if column not in on] or on[:1]
        assignments = (target.assignment(each, f"excluded.{_quoted(each)}") for each in changed)
        return (
            f"{_insert(target, given, [texts[at] for at in places])} "
            f"ON CONFLICT ({conflict}) DO UPDATE SET {', '.join(assignments)}{target.returning}"
        )

    summary = f"Add or update {counted(len(rows), 'row')} of {name}"
    try:
        return _write(target, summary, texts, _batches(texts), compose, is_new=True)
    except Refusal as refusal:
        if refusal.code != "invalid_column_reference":
            raise
        raise InvalidInput(f"{name} has no unique key of {', '.join(on)}.", field="on") from None


@action("change tables", role=StaffRole.MEMBER, limited=True)
def update_rows(name: TableName, rows: Rows, *, by: Actor) -> WrittenRows:
    """Each has the primary key of a row that must exist, and the columns to set."""
    target = _target(name, by)
    selection.require_key(target.declared)
    key = target.declared.key
    texts = _texts(target, rows, key=key, is_finding=True)

    def typed(column: str, text: str | None) -> str:
        """The first row's types are the other rows' too. A placeholder gets its own."""
        if column in key and target.seen.column(column).is_masked:
            return _literal(text)
        return f"{_literal(text)}::{target.declared.column(column).base_type}"

    def compose(places: Sequence[int]) -> str:
        first, *others = (texts[at] for at in places)
        new = {column: f"c{at}" for at, column in enumerate(first)}
        lines = [[typed(column, first[column]) for column in new]]
        lines += [[_literal(row[column]) for column in new] for row in others]
        assignments = (target.assignment(c, f"v.{new[c]}") for c in new if c not in key)
        return (
            f"UPDATE {target.name} t SET {', '.join(assignments)} "
            f"FROM ({_values(lines)}) v ({', '.join(new.values())}) "
            f"WHERE {' AND '.join(f'{_own(column)} = v.{new[column]}' for column in key)}"
        )

    summary = f"Update {counted(len(rows), 'row')} of {name}"
    return _write(target, summary, texts, _batches(texts), compose, must_match=True)


@action("change tables", role=StaffRole.MEMBER, limited=True)
def update_matching(
    name: TableName,
    values: Annotated[Values, Field(min_length=1)],
    filters: Filters = (),
    key: str | None = None,
    everything: bool = False,
    *,
    by: Actor,
) -> WrittenRows:
    """Set these columns in the row with the key, or in those that the filters match."""
    target = _target(name, by)
    where = _where(target, filters, key, everything)
    if key is not None:
        # A row that was read can be sent back whole, its key included.
        same = {each.column: each.value for each in selection.key_filters(target.seen, key)}
        values = {c: new for c, new in values.items() if same.get(c) != str(new)} or values
    texts = target.texts(values)
    assignments = (
        f"{_quoted(column)} = {_literal(text)}"
        if key is None or text is not None
        else target.assignment(column, "NULL")
        for column, text in texts.items()
    )
    statement = f"UPDATE {target.name} t SET {', '.join(assignments)} WHERE {where}"
    return _write_one(target, f"Update rows of {name}", texts, statement, key is not None)


@action("change tables", role=StaffRole.MEMBER, limited=True)
def delete_matching(
    name: TableName,
    filters: Filters = (),
    key: str | None = None,
    everything: bool = False,
    *,
    by: Actor,
) -> WrittenRows:
    target = _target(name, by)
    statement = f"DELETE FROM {target.name} t WHERE {_where(target, filters, key, everything)}"
    return _write_one(target, f"Delete rows of {name}", {}, statement, key is not None)


def _target(name: TableName, by: Actor) -> _Target:
    with reading.table(name, by=by) as (connection, seen):
        require_editable(seen)
        return _Target(catalog.table(connection, name) if seen.mask_view else seen, seen, by)


def _where(target: _Target, filters: Sequence[RowFilter], key: str | None, everything: bool) -> str:
    if key is not None:
        filters = [*filters, *selection.key_filters(target.seen, key)]
    if bool(filters) == everything:
        option = hints.option("everything", True)
        message = f"Say which rows you mean: either with filters, or all of them with {option}."
        raise InvalidInput(message, code="which_rows", field="everything")
    for each in filters:
        each.require_meaningful(target.seen)
    return RowSelection(filters=tuple(filters)).where(target.seen).as_string()


def _texts(
    target: _Target, rows: list[Values], *, key: Sequence[str] = (), is_finding: bool = False
) -> list[Texts]:
    found: list[Texts] = []
    places: dict[tuple[str | None, ...], int] = {}
    for at, row in enumerate(rows):
        with _naming_row([at]):
            found.append(texts := target.texts(row, finding=key if is_finding else ()))
            for column in (column for column in key if texts.get(column) is None):
                raise InvalidInput(f"{column} is needed, to find the row.", field=column)
            if is_finding and len(texts) == len(key):
                raise InvalidInput("It has only its key, and no column to set.")
            if key and (first := places.setdefault(tuple(map(texts.get, key)), at)) != at:
                raise InvalidInput(f"It has the same key as rows[{first}].", field=key[0])
    return found


def _batches(texts: list[Texts]) -> list[Sequence[int]]:
    """The places of the rows that give the same columns."""
    groups = defaultdict(list)
    for at, row in enumerate(texts):
        groups[frozenset(row)].append(at)
    return [
        places[start : start + size]
        for columns, places in groups.items()
        for size in [_CELLS_PER_STATEMENT // len(columns)]
        for start in range(0, len(places), size)
    ]


def _write(
    target: _Target,
    summary: str,
    texts: list[Texts],
    batches: list[Sequence[int]],
    compose: Compose,
    *,
    is_new: bool = False,
    must_match: bool = False,
) -> WrittenRows:
    table, at_fault = target.declared, list[int]()
    failed: Texts = dict.fromkeys(column for row in texts for column in row)
    keys: dict[int, dict[str, Any]] = {}
    count, note = 0, ""

    def run(places: Sequence[int]) -> ScriptResult:
        with runner.connection.transaction():
            result = runner.run(compose(places))
            if must_match and _count(result) < len(places):
                raise _no_row(table)
            return result

    with (
        _naming_row(at_fault),
        in_plain_words(table, failed, by=target.by, is_new=is_new),
        queries.scripting(target.by, summary, seconds=MAX_SECONDS) as runner,
    ):
        for places in batches:
            try:
                result = run(places)
            except (psycopg.Error, NotFound) as error:
                if (at := culprit(error, places, run, table)) is not None:
                    at_fault.append(at)
                    failed |= {c: v for c, v in texts[at].items() if not PLACEHOLDER.match(v or "")}
                raise
            count, note = count + _count(result), note or result.note
            returned = [dict(zip(table.key, row, strict=True)) for row in result.rows]
            keys |= zip(places, returned, strict=False)
        # A trigger can keep a row out, and then nothing tells which key is whose.
        in_order = [keys[at] for at in range(len(texts))] if len(keys) == len(texts) else None
        return WrittenRows(runner.change.id, count, in_order, note)


def culprit(
    error: Exception, places: Sequence[int], run: Callable[[Sequence[int]], object], table: Table
) -> int | None:
    """The first row that fails as all of them did. PostgreSQL does not say, so halves are tried."""

    def kind(error: Exception) -> object:
        return type(error), isinstance(error, psycopg.Error) and error.diag.constraint_name

    if isinstance(error, psycopg.OperationalError | psycopg.errors.InvalidColumnReference):
        return None
    is_tree = any(key.source == key.target for key in table.foreign_keys)
    if isinstance(error, psycopg.errors.ForeignKeyViolation) and is_tree and places[1:]:
        return None  # A half may lack the rows that it refers to.
    has_failed = True
    while places[1:] or not has_failed:
        half = places[: len(places) // 2] or places
        try:
            run(half)
            places, has_failed = places[len(half) :], False
        except (psycopg.Error, NotFound) as again:
            if kind(again) != kind(error):
                return None
            places, has_failed = half, True
        if not places:
            return None
    return places[0]


def _write_one(
    target: _Target, summary: str, texts: Texts, statement: str, must_match: bool
) -> WrittenRows:
    with (
        in_plain_words(target.declared, texts, by=target.by),
        queries.scripting(target.by, summary, seconds=MAX_SECONDS) as runner,
    ):
        if not (count := _count(runner.run(statement))) and must_match:
            raise _no_row(target.declared)
        return WrittenRows(runner.change.id, count)


@contextmanager
def _naming_row(places: list[int]) -> Iterator[None]:
    """Add to a refusal the row that is in the list by then."""
    try:
        yield
    except Refusal as refusal:
        if places:
            refusal.args = (f"rows[{places[0]}]: {refusal}",)
            refusal.facts["row"] = places[0]
        raise


def _no_row(table: Table) -> NotFound:
    message = f"No row of {table.name} has that key, or a trigger prevented the change."
    return NotFound(message, code="no_row")


def _count(result: ScriptResult) -> int:
    return int(result.statuses[-1].rpartition(" ")[2])


def _insert(target: _Target, names: list[str], rows: list[Texts]) -> str:
    lines = [[_literal(row[name]) if name in row else "DEFAULT" for name in names] for row in rows]
    return f"INSERT INTO {target.name} AS t ({', '.join(map(_quoted, names))}) {_values(lines)}"


def _values(lines: list[list[str]]) -> str:
    return "VALUES " + ",\n".join(f"({', '.join(line)})" for line in lines)


def _literal(text: str | None) -> str:
    return sql.quote(text)


def _quoted(name: str) -> str:
    return sql.Identifier(name).as_string()


def _own(name: str) -> str:
    return f"t.{_quoted(name)}"
