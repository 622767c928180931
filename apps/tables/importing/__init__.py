"""Loading a file into an app table, or its sheets into several, as one change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import BinaryIO, Literal

from psycopg import sql

from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.core.progress import Progress, silent
from apps.core.text import counted
from apps.store import lineage
from apps.tables import catalog, connections, masks, personal_data, rises, screening
from apps.tables.catalog import Label, Table
from apps.tables.importing import loading, remembered
from apps.tables.importing.loading import Load, RowCounts
from apps.tables.importing.options import (
    MAX_SHEETS,
    Destination,
    ImportMode,
    ImportOptions,
    options_for_sheets,
)
from apps.tables.reading import Dataset, ReadOptions, read_file
from apps.tables.reading.dataset import Surprise

__all__ = [
    "ImportMode",
    "ImportOptions",
    "ImportedTable",
    "import_file",
    "import_tables",
    "options_for_sheets",
]


@dataclass(frozen=True)
class ImportedColumn:
    name: str
    header: str
    type: str
    label: Label | None


@dataclass(frozen=True)
class ImportedTable:
    table: str
    #: How many rows the file has.
    rows: int
    columns: list[ImportedColumn]
    change: int
    added: int
    changed: int
    #: With a key: how many of the table's rows the file lacks, and how many of those went.
    missing: int
    deleted: int
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        absent = "deleted" if self.deleted else "not in the file"
        counts = f"{self.added:,} added, {self.changed:,} changed, {self.missing:,} {absent}"
        detail = f": {counts}" if self.added != self.rows or self.missing else ""
        return f"Imported {counted(self.rows, 'row')} into {self.table}{detail}."


def import_file(
    file: BinaryIO,
    name: str,
    options: ImportOptions,
    *,
    by: Actor,
    progress: Progress = silent,
    kind: Literal["file", "connector"] = "file",
) -> ImportedTable:
    [done] = import_tables(name, [options], file=file, by=by, progress=progress, kind=kind)
    return done


@action("import a file", role=StaffRole.MEMBER, limited=True)
def import_tables(
    name: str,
    imports: Sequence[ImportOptions],
    *,
    file: BinaryIO,
    by: Actor,
    progress: Progress = silent,
    kind: Literal["file", "connector"] = "file",
) -> list[ImportedTable]:
    """All or none. With several tables, each names its sheet, and `file` must be seekable."""
    mark = rises.latest()
    loads = Batch(file, name, imports, by, progress).run()
    for load in loads:
        _record(load, name, kind)
    return [_result(load, mark) for load in loads]


def _record(load: Load, name: str, kind: Literal["file", "connector"]) -> None:
    mode, before = load.target.mode, load.target.table
    lineage.record_table(
        load.options.table,
        source=name,
        sha256=load.dataset.sha256,
        rows=load.dataset.rows,
        by=load.by,
        kind=kind,
        table_id=load.table_id,
        change=load.change.id,
        made_table=mode.makes_table,
        replaces=mode in (ImportMode.SWAP, ImportMode.REFILL),
        replaced_id=before.id if before and mode is ImportMode.SWAP else None,
    )


def _result(load: Load, mark: int) -> ImportedTable:
    name, dataset = load.options.table, load.dataset
    screened = screening.notes_since(
        mark, name, by=load.by, wait=rises.PATIENCE if load.target.table else 0
    )
    with connections.reading() as connection:
        table = catalog.table(connection, name)
    columns = [
        ImportedColumn(read.name, read.header, read.type, table.column(read.name).label)
        for read in dataset.columns
    ]
    notes = dataset.notes + load.notes + screened
    return ImportedTable(str(name), dataset.rows, columns, load.change.id, *load.counts, notes)


@dataclass
class Batch:
    """Reads one file for one or more tables, and writes them all in one change."""

    #: With several tables, it must be seekable.
    file: BinaryIO
    name: str
    imports: Sequence[ImportOptions]
    by: Actor
    progress: Progress
    #: By their places in `imports`, those that `write` has begun.
    loads: dict[int, Load] = field(default_factory=dict)
    #: The place of the table that a refusal of `write` was about, if it was about one.
    at_fault: int | None = None

    def run(self) -> list[Load]:
        self.check()
        targets = []
        with connections.reading() as connection:
            for place, options in enumerate(self.imports):
                with self._blaming(place):
                    targets.append(options.destination(connection))
        try:
            # If that fails, a new table goes without a trace. An old one would keep dead rows.
            self._read_and_write(targets, skim=[each.table for each in targets] == [None])
        except Surprise:
            self.file.seek(0)
            self._read_and_write(targets, skim=False)
        return [self.loads[place] for place in range(len(targets))]

    def _read_and_write(self, targets: list[Destination], *, skim: bool) -> None:
        with ExitStack() as stack:
            datasets = []
            for place, target in enumerate(targets):
                with self._blaming(place):
                    datasets.append(stack.enter_context(self.read(target, skim=skim)))
            self.write(targets, datasets)

    def check(self) -> None:
        for options in self.imports:
            self.by.require_app(options.table.app)
        if not 0 < len(self.imports) <= MAX_SHEETS:
            raise Refusal(f"Choose from 1 to {MAX_SHEETS} sheets to import at once.")
        [(table, count)] = Counter(options.table for options in self.imports).most_common(1)
        if count > 1:
            raise Refusal(f"Several sheets would go into {table}. Give each a table of its own.")

    @contextmanager
    def read(self, target: Destination, *, skim: bool = False) -> Iterator[Dataset]:
        options = target.options
        step = f"Reading {options.reading.sheet}"[:100] if self.imports[1:] else "Reading"
        if self.imports[1:]:
            self.file.seek(0)
        with read_file(
            self.file,
            self.name,
            options.reading,
            existing=target.mode.types_to_fit(target.table),
            table=options.table.name,
            progress=lambda done, total: self.progress(step, done, total),
            masked=masks.sees_only_open(self.by),
            widen=options.widen,
            columns_are_optional=options.columns_are_optional,
            remembered=None if options.forget else target.remembered.reading,
            skim=skim,
        ) as dataset:
            yield dataset

    def write(self, targets: list[Destination], datasets: list[Dataset]) -> None:
        names = ", ".join(str(options.table) for options in self.imports)
        with connections.changing(self.by, f"Import {self.name} into {names}") as change:
            # In one order, so that two imports into the same tables cannot wait for each other.
            for target in sorted(targets, key=lambda each: each.options.table):
                _hold(change.connection, target)
            for place in _parents_first(targets):
                deletes_last = _is_referred_to(targets[place], self.imports)
                load = Load(change, targets[place], datasets[place], self.progress, deletes_last)
                self.loads[place] = load
                with self._blaming(place):
                    _load(load)
            for place, load in reversed(self.loads.items()):
                if load.deletes_last:
                    with self._blaming(place):
                        load.counts = load.counts._replace(deleted=loading.delete_missing(load))
            for load in self.loads.values():
                about = f"{load.options.table}: " * bool(self.imports[1:])
                change.notes.extend(about + note for note in load.dataset.notes + load.notes)

    @contextmanager
    def _blaming(self, place: int) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.at_fault = place
            if self.imports[1:]:
                refusal.args = (f"Sheet {self.imports[place].reading.sheet}: {refusal}",)
            raise


def _hold(connection: Connection, target: Destination) -> None:
    """Keep other writers out, and make sure that the file was read for the table as it is."""
    if (then := target.table) is None:
        return
    connection.execute(sql.SQL("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE").format(then.name.sql))
    now = catalog.table(connection, then.name)
    types = ImportMode.MERGE.types_to_fit
    if now.oid != then.oid or types(now) != types(then):
        raise Refusal(f"{then.name} was altered while the file was being read. Import it again.")


def _parents_first(targets: list[Destination]) -> list[int]:
    """Their places, with each table after those that its rows refer to."""
    places = {target.options.table: place for place, target in enumerate(targets)}
    sorter = TopologicalSorter[int](dict.fromkeys(places.values(), ()))
    for target in targets:
        for key in target.table.foreign_keys if target.table else ():
            if key.source != key.target and {key.source, key.target} <= places.keys():
                sorter.add(places[key.source], places[key.target])
    with suppress(CycleError):
        return list(sorter.static_order())
    return list(places.values())


def _is_referred_to(target: Destination, imports: Sequence[ImportOptions]) -> bool:
    keys = target.table.foreign_keys if target.table else ()
    sources = {key.source for key in keys if key.target == target.options.table}
    return any(options.table in sources for options in imports)


def _load(load: Load) -> None:
    connection, target = load.connection, load.target
    _require_open_headers(load)
    load.counts = _apply(load, target.table and catalog.table(connection, target.table.name))
    _carry_labels(load)
    _raise_labels(load)
    table = catalog.table(connection, load.options.table)
    load.table_id = table.id
    if load.dataset.contains(masks.PREFIX):
        masks.refuse_placeholders(connection, table, load.names)
    load.advance_sequences(table)
    key = load.key or list(target.remembered.key)
    remembered.save(connection, table, key, load.dataset, is_new=target.mode.makes_table)
    # The Console shows the planner's estimate where counting would be slow. A small sample is
    # enough for that, and autovacuum soon takes a full one.
    connection.execute("SET LOCAL default_statistics_target = 10")
    connection.execute(sql.SQL("ANALYZE {}").format(table.name.sql))


def _require_open_headers(load: Load) -> None:
    """A line above a report's table may be taken for the header, and no name is ever masked."""
    headers = (header for header, _ in load.dataset.headers)
    if masks.sees_only_open(load.by) and any(map(personal_data.find, headers)):
        raise Refusal(
            "The line that was taken for the header has personal data, which would become the "
            f"name of a column. Choose another with {hints.option('header_line')}, or ask staff to "
            "import the file.",
            field="header_line",
        )


def _apply(load: Load, table: Table | None) -> RowCounts:
    mode = load.target.mode
    if table is None:
        load.create()
    elif mode is ImportMode.SWAP:
        load.swap(table)
    else:
        load.fit_columns(table)
        if mode is ImportMode.MERGE:
            return loading.merge(load)
        if mode is ImportMode.REFILL:
            load.empty(table)
        load.append()
    return RowCounts(added=load.dataset.rows)


def _carry_labels(load: Load) -> None:
    """A column of the file stays as closed as it was, when it goes into another of the table."""
    if (before := load.target.table) is None:
        return
    then, now = load.target.remembered.reading or ReadOptions(), load.dataset.settings
    closed = {
        c.name: c.label for c in before.columns if c.label and c.label.is_above(Label.UNLABELLED)
    }
    table = catalog.table(load.connection, load.options.table)
    for _, default in load.dataset.headers:
        old, new = then.rename.get(default, default), now.rename.get(default, default)
        if old == new or old not in closed or default in now.skip or new not in load.names:
            continue
        if closed[old].is_above(table.column(new).label or Label.PUBLIC):
            catalog.raise_label(load.connection, table.oid, new, closed[old])
            load.notes.append(f"{new} gets what {old} had, so it is labelled {closed[old]} too.")


def _raise_labels(load: Load) -> None:
    table, matched = catalog.table(load.connection, load.options.table), _newly_matched(load)
    for read in load.dataset.columns:
        column = table.column(read.name)
        is_lower = column.label and Label.CONFIDENTIAL.is_above(column.label)
        is_judged = column.label_is_decided and read.name not in matched
        if read.looks_like and is_lower and not is_judged:
            catalog.raise_label(load.connection, table.oid, column.name, Label.CONFIDENTIAL)
            looks = read.looks_like.description
            load.notes.append(f"{column.name} looks like {looks}, so it is labelled confidential.")


def _newly_matched(load: Load) -> set[str]:
    """Whoever labelled these columns has not seen what the file now puts into them."""
    then, now = load.target.remembered.reading or ReadOptions(), load.dataset.settings
    sources = {default: now.rename.get(default, default) for _, default in load.dataset.headers}
    return {
        name
        for default, name in sources.items()
        if default not in now.skip
        and (default in then.skip or name != then.rename.get(default, default))
    }
