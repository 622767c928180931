"""Giving a table's columns the wider types that a file needs, in the import's own change."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import sql

from apps.core.errors import NotAllowed, Refusal
from apps.tables import objects, schema_restore
from apps.tables.catalog import Column, Table
from apps.tables.connections import OpenChange
from apps.tables.importing import spellings
from apps.tables.importing.remembered import Remembered
from apps.tables.importing.spellings import Spelling
from apps.tables.masks import Mask, exposure
from apps.tables.objects import ObjectState
from apps.tables.reading import Dataset
from apps.tables.schema_restore.build import Build
from apps.tables.schema_restore.work import Outcome, Work

_MISFITS = (
    psycopg.DataError,
    psycopg.IntegrityError,
    psycopg.NotSupportedError,
    psycopg.ProgrammingError,
    psycopg.errors.DependentObjectsStillExist,
)
_OBJECT = "SELECT id FROM bulkhead.object WHERE (kind, known_id) = ('column', %s)"
_DEFAULT = """
    SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
    JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) WHERE (adrelid, attname) = (%s, %s)
"""


def widen(change: OpenChange, table: Table, dataset: Dataset, before: Remembered) -> list[str]:
    """Alter each column that the reader has widened, and say what was done."""
    notes: list[str] = []
    for read in (each for each in dataset.columns if each.widens):
        column = table.column(read.name)
        _require_alterable(change, table, column, read.type)
        spelling = None
        if read.type == "text":
            word = before.words.get(column.id or 0)
            spelling = spellings.of_file(change.connection, table, column, dataset, word)
        respelled = (
            f" Its old values are written as in the files: {spelling.example}." if spelling else ""
        )
        notes.append(f"Widened {column.name} from {column.type} to {read.type}.{respelled}")
        with _refusing(change, table, column, read.type), _views_aside(change, column, notes):
            _alter(change, table, column, read.type, spelling, dataset.settings.timezone)
    return notes


def _require_alterable(change: OpenChange, table: Table, column: Column, type: str) -> None:
    cannot = f"{column.name} cannot be widened to {type}"
    if Mask.load(change.connection, change.by).hides(table, [column.name]):
        raise NotAllowed(f"{cannot} by you, since it is masked for you. Ask an admin to import it.")
    if column.type != column.stored_type:
        raise Refusal(f"{cannot}, since it would lose the rules of {column.type}. Mend the file.")
    for key in table.foreign_keys if type == "text" and column.category != "S" else ():
        ends = [(key.source, key.columns, key.target), (key.target, key.target_columns, key.source)]
        for end, names, other in ends:
            if end == table.name and column.name in names:
                raise Refusal(f"{cannot}, since it links these rows to {other}. Mend the file.")


def _alter(
    change: OpenChange,
    table: Table,
    column: Column,
    type: str,
    spelling: Spelling | None,
    zone: str | None,
) -> None:
    connection, name = change.connection, sql.Identifier(column.name)
    alter = sql.SQL("ALTER TABLE {} ALTER {} ").format(table.name.sql, name)
    # With USING, the guard copies the table first. So it is used only where a cast will not do.
    retype = alter + sql.SQL(f"TYPE {type}")
    if type == "timestamptz" and zone and column.base_type != "timestamp with time zone":
        connection.execute(
            retype + sql.SQL(" USING timezone({}, {}::timestamp)").format(zone, name)
        )
    elif spelling:
        default = connection.execute(_DEFAULT, [table.oid, column.name]).fetchone()
        connection.execute(retype + sql.SQL(" USING ") + spelling.of(name))
        if default in (("true",), ("false",)):
            (text,) = next(
                connection.execute(sql.SQL("SELECT ") + spelling.of(sql.SQL(default[0])))
            )
            connection.execute(alter + sql.SQL("SET DEFAULT {}").format(text))
    else:
        connection.execute(retype)


@contextmanager
def _views_aside(change: OpenChange, column: Column, notes: list[str]) -> Iterator[None]:
    """PostgreSQL will not retype a column that a view reads. They come back as undo brings them."""
    connection = change.connection
    found = objects.dependants(connection, next(connection.execute(_OBJECT, [column.id])))
    views = {id: each for id, each in found.items() if each.kind.endswith("view")}
    if not views:
        yield
        return
    aside: dict[int, ObjectState] = dict(views)
    while (more := objects.dependants(connection, aside)).keys() - aside.keys():
        aside |= more
    if any(each.kind == "table" for each in objects.states(connection, _parents(aside)).values()):
        raise Refusal("Another table is built on one of its views.")
    schema_restore.restore(change, dict.fromkeys(aside), schema_restore.Sources(phase=0))
    yield
    # Not with `restore`, which would insist that their columns have the types that they had.
    work = Work(connection, dict(aside), Outcome())
    connection.execute("SELECT bulkhead.await_objects(%s::bigint[])", [list(aside)])
    Build(work, phase=0, rewritten=(), names={}, keys={}).run()
    connection.execute("SELECT bulkhead.await_objects('{}'), bulkhead.end_phase()")
    if work.outcome.notes:
        raise Refusal(work.outcome.notes[0])
    names = sorted(each.spelled for each in aside.values() if each.kind.endswith("view"))
    notes.append(f"Views that read it now get the new type: {', '.join(names)}.")


def _parents(states: dict[int, ObjectState]) -> set[int]:
    return {each.parent for each in states.values()}


@contextmanager
def _refusing(change: OpenChange, table: Table, column: Column, type: str) -> Iterator[None]:
    try:
        with change.connection.transaction():
            yield
    except (Refusal, *_MISFITS) as error:
        why = str(error)
        if isinstance(error, psycopg.Error):
            why = exposure.explain(change.connection, error, by=change.by)
        raise Refusal(
            f"{column.name} cannot be widened to {type}, because a view, check or the like of "
            f"{table.name} needs it to stay {column.type}. Mend the file, or have that changed "
            f"first. ({why})"
        ) from None
