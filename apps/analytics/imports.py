"""Loading a file into an event table, whole or not at all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, BinaryIO

from psycopg import sql

from apps.analytics import engines, followers, labels
from apps.analytics.clickhouse import tables
from apps.analytics.clickhouse.tables import StoredColumn, TableLayout
from apps.analytics.engines import ClickHouse
from apps.analytics.events import ColumnKind, EventColumn, EventTable
from apps.core import hints
from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotAllowed, Refusal
from apps.core.progress import Progress, silent
from apps.store import lineage
from apps.tables import connections, importing, masks
from apps.tables.catalog import Label
from apps.tables.importing import ImportedColumn, ImportOptions
from apps.tables.reading import Dataset, read_file

if TYPE_CHECKING:
    from polars import DataFrame


@dataclass(frozen=True)
class ImportedEvents:
    table: str
    rows: int
    columns: list[ImportedColumn]
    #: An id for `undo`. ClickHouse has none.
    change: int | None
    notes: list[str]


@action("import a file", role=StaffRole.MEMBER)
def import_events(
    name: str,
    options: ImportOptions,
    *,
    file: BinaryIO,
    by: Actor,
    confirm: Confirm,
    progress: Progress = silent,
) -> ImportedEvents:
    """`name` is the file's."""
    table = options.table.name
    followers.require_own(table)
    if by.is_agent:
        if isinstance(engines.current(), ClickHouse):
            raise NotAllowed(
                "ClickHouse has no undo, so the agent only reads it. Load the file with "
                f"{hints.command('table import')}, and have that table followed with "
                f"{hints.command('analytics sync')}."
            )
        return _into_postgres(file, name, options, by, progress)
    with (
        followers.locked_for_loss(table, confirm) if options.replace else engines.lock_table(table)
    ):
        engine = engines.current()
        if isinstance(engine, ClickHouse):
            return _into_clickhouse(engine, file, name, options, by, progress)
        return _into_postgres(file, name, options, by, progress)


def _into_postgres(
    file: BinaryIO, name: str, options: ImportOptions, by: Actor, progress: Progress
) -> ImportedEvents:
    if (
        not (options.append or options.replace)
        and options.table.name in engines.Postgres().tables()
    ):
        raise _exists(options)
    done = importing.import_file(file, name, options, by=by, progress=progress)
    return ImportedEvents(options.table.name, done.rows, done.columns, done.change, done.notes)


def _into_clickhouse(
    engine: ClickHouse,
    file: BinaryIO,
    name: str,
    options: ImportOptions,
    by: Actor,
    progress: Progress,
) -> ImportedEvents:
    from apps.analytics.clickhouse import loading  # It loads Polars.

    with engine.connect() as client:
        old = tables.layouts(client).get(options.table.name)
    if old and not (options.append or options.replace):
        raise _exists(options)
    existing = (
        {each.name: each.type for each in old.table.columns} if old and options.append else {}
    )
    with (
        read_file(
            file,
            name,
            options.reading,
            existing=existing,
            widen=options.widen,
            table=options.table.name,
            progress=lambda done, total: progress("Reading", done, total),
            masked=masks.sees_only_open(by),
        ) as dataset,
        engine.connect() as client,
    ):
        notes = list(dataset.notes)
        layout = _layout(options, dataset, old, notes)
        frames = _frames(dataset, layout, progress)
        notes += loading.load(client, layout, frames, append=options.append).notes
        notes += labels.judge(client, layout.name)
        layout = tables.layouts(client)[layout.name]
    lineage.record_table(
        options.table,
        source=name,
        sha256=dataset.sha256,
        rows=dataset.rows,
        by=by,
        in_clickhouse=True,
        replaces=not (old and options.append),
    )
    columns = [
        ImportedColumn(read.name, read.header, read.type, layout.table.column(read.name).label)
        for read in dataset.columns
    ]
    return ImportedEvents(layout.name, dataset.rows, columns, None, notes)


def _layout(
    options: ImportOptions, dataset: Dataset, old: TableLayout | None, notes: list[str]
) -> TableLayout:
    """A column keeps at least the label that it had, in a table that is replaced too."""
    columns = {each.column.name: each for each in old.columns} if old and options.append else {}
    names = [read.name for read in dataset.columns]
    if columns and (new := [n for n in names if n not in columns]) and not options.add_columns:
        raise Refusal(
            f"{options.table.name} has no column {', '.join(new)}. Mend the file's header, or pass "
            f"{hints.option('add_columns')}.",
            field="add_columns",
        )
    if narrow := [read.name for read in dataset.columns if read.widens]:
        raise Refusal(
            f"ClickHouse has no undo, so {', '.join(narrow)} is not widened in place. Mend the "
            f"file, or load all the events again with {hints.option('replace')}."
        )
    if absent := [name for name in columns if name not in names]:
        notes.append(f"The file has no values for {', '.join(absent)}.")
    renamed = dataset.settings.rename.values()
    for read in dataset.columns:
        stored = columns.get(read.name) or StoredColumn.narrowest(EventColumn(read.name, read.type))
        column, before = stored.column, old.find(read.name) if old else None
        if before and read.name not in columns:
            column = replace(column, label=before.column.label)
            if before.column.judged_by == "person":
                column = replace(column, judged_by="person")
        is_open = Label.CONFIDENTIAL.is_above(column.label)
        # Whoever labelled the column did not know what a rename would put into it.
        is_judged = column.judged_by == "person" and read.name not in renamed
        if read.looks_like and is_open and not is_judged:
            column = replace(column, label=Label.CONFIDENTIAL, judged_by="detector")
            looks = read.looks_like.description
            notes.append(f"{read.name} looks like {looks}, so it is labelled confidential.")
        columns[read.name] = replace(stored, column=column)
    return TableLayout(options.table.name, tuple(columns.values()))


def _frames(dataset: Dataset, layout: TableLayout, progress: Progress) -> Iterator["DataFrame"]:
    import polars as pl

    names, sent = [read.name for read in dataset.columns], 0
    in_order = [
        (pl.nth(names.index(name)) if name in names else pl.lit(None, pl.String)).alias(name)
        for name in layout.table.names
    ]
    for frame in dataset.frames():
        arranged = frame.select(in_order)
        _require_valid(layout.table, arranged)
        yield arranged
        sent += frame.height
        progress("Loading", sent, dataset.rows)


def _require_valid(table: EventTable, frame: "DataFrame") -> None:
    """Only PostgreSQL can judge a type that ClickHouse lacks, and the rows may move back there."""
    for column in table.columns:
        if column.type == "real" or (column.kind is ColumnKind.TEXT and column.type != "text"):
            texts = frame[column.name].unique().to_list()
            cast = sql.SQL("SELECT count(v::{}) FROM unnest({}::text[]) AS v")
            try:
                with connections.reading() as connection:
                    connection.execute(cast.format(sql.SQL(column.type), texts))
            except connections.QueryFailed as failure:
                raise Refusal(f"In {column.name}: {failure} Nothing was loaded.") from failure


def _exists(options: ImportOptions) -> Refusal:
    return Refusal(
        f"{options.table.name} exists already. Add the rows with {hints.option('append')}, or "
        f"start afresh with {hints.option('replace')}."
    )
