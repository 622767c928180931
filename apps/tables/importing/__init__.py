"""Loading a file into an app table, or its sheets into several, as one change."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import BinaryIO, Literal

from apps.core.actors import Actor
from apps.core.progress import Progress, silent
from apps.core.text import counted
from apps.store import lineage
from apps.tables import catalog, connections, rises, screening
from apps.tables.catalog import Label
from apps.tables.importing.batch import Batch
from apps.tables.importing.loading import Load
from apps.tables.importing.order import Mode, Order
from apps.tables.importing.sheets import orders_for_sheets

__all__ = ["Imported", "Mode", "Order", "import_file", "import_sheets", "orders_for_sheets"]


@dataclass(frozen=True)
class ImportedColumn:
    name: str
    header: str
    type: str
    label: Label | None


@dataclass(frozen=True)
class Imported:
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
    order: Order,
    *,
    by: Actor,
    progress: Progress = silent,
    kind: Literal["file", "connector"] = "file",
) -> Imported:
    [done] = import_sheets(file, name, [order], by=by, progress=progress, kind=kind)
    return done


def import_sheets(
    file: BinaryIO,
    name: str,
    orders: Sequence[Order],
    *,
    by: Actor,
    progress: Progress = silent,
    kind: Literal["file", "connector"] = "file",
) -> list[Imported]:
    """All or none. With several orders, each names its sheet, and `file` must be seekable."""
    mark = rises.latest()
    loads = Batch(file, name, orders, by, progress).run()
    for load in loads:
        _record(load, name, kind)
    return [_result(load, mark) for load in loads]


def _record(load: Load, name: str, kind: Literal["file", "connector"]) -> None:
    mode, before = load.target.mode, load.target.table
    lineage.record_table(
        load.order.table,
        source=name,
        sha256=load.dataset.sha256,
        rows=load.dataset.rows,
        by=load.by,
        kind=kind,
        table_id=load.table_id,
        change=load.change.id,
        made_table=mode.makes_table,
        replaces=mode in (Mode.SWAP, Mode.REFILL),
        replaced_id=before.id if before and mode is Mode.SWAP else None,
    )


def _result(load: Load, mark: int) -> Imported:
    name, dataset = load.order.table, load.dataset
    screened = screening.notes_since(mark, name, wait=rises.PATIENCE if load.target.table else 0)
    with connections.reading() as connection:
        table = catalog.table(connection, name)
    columns = [
        ImportedColumn(read.name, read.header, read.type, table.column(read.name).label)
        for read in dataset.columns
    ]
    notes = dataset.notes + load.notes + screened
    return Imported(str(name), dataset.rows, columns, load.change.id, *load.counts, notes)
