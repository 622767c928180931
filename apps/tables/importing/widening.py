"""Giving a table's columns the wider types that a file needs, in the import's own change."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg
from psycopg import sql

from apps.core.errors import NotAllowed, Refusal
from apps.core.postgres import Connection
from apps.tables import objects, schema_restore
from apps.tables.catalog import Column, Table
from apps.tables.connections import OpenChange
from apps.tables.importing.remembered import Remembered
from apps.tables.masks import Mask, exposure
from apps.tables.objects import ObjectState
from apps.tables.reading import Dataset, ReadOptions
from apps.tables.reading.messages import type_name
from apps.tables.schema_restore.teardown import Restoration, RestoredTables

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
#: Of the file's different values, and of the table's.
SAMPLE = 5_000
_GROUPED = r"regexp_replace({0}::text, '(?<!\.\d*)(\d)(?=(\d{{3}})+(?!\d))', '\1,', 'g')"
_DAYS = {
    "dmy": ("DD MM YYYY", "FMDD FMMM YYYY"),
    "mdy": ("MM DD YYYY", "FMMM FMDD YYYY"),
    "ymd": (),
}
_CLEAR_DAYS = ("YYYY-MM-DD", "YYYY/MM/DD", "FMDD Mon YYYY", "DD-Mon-YYYY", "Mon FMDD, YYYY")


@dataclass(frozen=True)
class Spelling:
    #: SQL that turns `{0}` into text, and loses nothing of it.
    template: str
    example: str

    def of(self, value: sql.Composable) -> sql.Composed:
        return sql.SQL(self.template).format(value)


def widen(change: OpenChange, table: Table, dataset: Dataset, before: Remembered) -> list[str]:
    """Alter each column that the reader has widened, and say what was done."""
    notes: list[str] = []
    for read in (each for each in dataset.columns if each.widens):
        column = table.column(read.name)
        _require_alterable(change, table, column, read.type)
        spelling = None
        if read.type == "text":
            word = before.words.get(column.id or 0)
            spelling = _spelling_in_file(change.connection, table, column, dataset, word)
        respelled = (
            f" Its old values are written as in the files: {spelling.example}." if spelling else ""
        )
        old, new = type_name(column.type), type_name(read.type)
        notes.append(f"Widened {column.name} from {old} to {new}.{respelled}")
        with _refusing(change, table, column, read.type), _views_aside(change, column, notes):
            _alter(change, table, column, read.type, spelling, dataset.settings.timezone)
    return notes


def _require_alterable(change: OpenChange, table: Table, column: Column, type: str) -> None:
    cannot = f"{column.name} cannot be widened to {type_name(type)}"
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
    schema_restore.restore(change, dict.fromkeys(aside), schema_restore.SavedValues(phase=0))
    yield
    # Not with `restore`, which would insist that their columns have the types that they had.
    work = Restoration(connection, dict(aside), RestoredTables())
    connection.execute("SELECT bulkhead.await_objects(%s::bigint[])", [list(aside)])
    schema_restore.Rebuild(work, schema_restore.SavedValues(phase=0), keys={}).run()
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
            f"{column.name} cannot be widened to {type_name(type)}, because a view, check or the "
            f"like of {table.name} needs it to stay {type_name(column.type)}. Mend the file, or "
            f"have that changed first. ({why})"
        ) from None


def _spelling_in_file(
    connection: Connection, table: Table, column: Column, dataset: Dataset, word: str | None
) -> Spelling | None:
    """The one under which most old values are in the file. None if that is PostgreSQL's own.

    A Yes/No column is stored as true and false. Once it is text, its old values must read Yes and
    No again, or every row would differ from the file's.

    `word` is a value from an earlier file, for when this one has none of the old kind.
    """
    templates = ["{0}::text", *_candidates(column, dataset.settings)]
    if not templates[1:]:
        return None
    old: sql.Composable = sql.SQL("SELECT DISTINCT {} FROM {} ORDER BY 1 LIMIT {}").format(
        sql.Identifier(column.name), table.name.sql, SAMPLE
    )
    if column.category == "B":
        old = sql.SQL("VALUES (true), (false)")
    spelled = sql.SQL(", ").join(sql.SQL(each).format(sql.Identifier("v")) for each in templates)
    query = sql.SQL("SELECT {} FROM ({}) old (v) WHERE v IS NOT NULL").format(spelled, old)
    in_file, texts = _values(dataset, column.name), connection.execute(query).fetchall()
    if word and not any(in_file.intersection(row) for row in texts):
        in_file = {word}
    best = max(range(len(templates)), key=lambda at: sum(row[at] in in_file for row in texts))
    if not best:
        return None
    example = next(row for row in texts if row[best] in in_file and row[best] != row[0])
    return Spelling(templates[best], f"{example[best]} for {example[0]}")


def _candidates(column: Column, reading: ReadOptions) -> Iterator[str]:
    if column.category == "B":
        from apps.tables.reading import values  # It loads Polars.

        for pair in (*values.CERTAIN, *values.LIKELY, *values.ON_REQUEST):
            for case in (str.title, str.upper, str.lower):
                yes, no = map(case, pair)
                yield f"CASE {{0}} WHEN true THEN '{yes}' WHEN false THEN '{no}' END"
    elif column.base_type == "date":
        ordered = _DAYS[reading.date_order or "ymd"]
        patterns = [each.replace(" ", mark) for each in ordered for mark in "/.-"]
        for pattern in (*patterns, *_CLEAR_DAYS):
            # to_char() has no text for infinity, and would leave out BC.
            usual = "{0} BETWEEN '0001-01-01' AND '9999-12-31'"
            yield f"CASE WHEN {usual} THEN to_char({{0}}, '{pattern}') ELSE {{0}}::text END"
    elif column.base_type in ("smallint", "integer", "bigint", "numeric"):
        for each in ("{0}::text", _GROUPED, "trim_scale({0}::numeric * 100) || '%'"):
            yield f"translate({each}, '.,', ',.')" if reading.decimal == "," else each


def _values(dataset: Dataset, name: str) -> set[str]:
    place, found = [column.name for column in dataset.columns].index(name), set[str]()
    for frame in dataset.frames():
        found.update(frame.to_series(place).unique())
        if len(found) >= SAMPLE:
            break
    return found
