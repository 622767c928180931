"""The Console's preview: the import itself, rolled back, and a guard that it then does the same."""

import hmac
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import BinaryIO

from pydantic import BaseModel

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.progress import Progress
from apps.tables import catalog, connections, diffs, masks, rises, screening
from apps.tables.catalog import Label
from apps.tables.importing import preview_rows
from apps.tables.importing.batch import Batch
from apps.tables.importing.loading import Counts
from apps.tables.importing.order import Mode, Order, Target
from apps.tables.importing.preview_rows import Section
from apps.tables.importing.remembered import Remembered, recall
from apps.tables.importing.sheets import table_names
from apps.tables.masks.reading import mask_of
from apps.tables.reading import Column, Dataset, Unreadable, sheet_names

#: For each column, so many different values are shown, from so many rows.
EXAMPLES, EXAMPLE_ROWS, EXAMPLE_CHARACTERS = 3, 50, 40

_OTHER_CHANGES = """
    SELECT concat_ws(' ', count(*), max(id), extract(epoch FROM max(began_at)))
    FROM bulkhead.change WHERE id <> %s
"""


@dataclass
class TablePreview:
    """Of one order, as far as it got."""

    #: As it was run.
    order: Order
    mode: Mode
    remembered: Remembered
    #: The types of the columns that the file has to fit. None if the table is made anew.
    existing: dict[str, str] | None
    problem: str = ""
    #: Each column of the file: its header, and its default name.
    headers: list[tuple[str, str]] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    examples: dict[str, list[str]] = field(default_factory=dict)
    rows: int | None = None
    counts: Counts = field(default_factory=Counts)
    notes: list[str] = field(default_factory=list)

    @property
    def unchanged(self) -> int:
        return (self.rows or 0) - self.counts.added - self.counts.changed


class Preview(BaseModel, defer_build=True):
    #: The reader's, and `rises.latest()`, as the rows were masked.
    clearance: Label
    labels_at: int
    sheets: list[str] = []
    tables: list[TablePreview] = []
    #: A refusal that is about no single table.
    problem: str = ""
    sections: list[Section] = []
    #: `diffs.digest`, unless it was refused. It is never shown.
    digest: str = ""
    #: Equal for as long as no change is made to any table.
    last_change: str = ""

    @property
    def orders(self) -> list[Order]:
        return [table.order for table in self.tables]

    def is_current_for(self, by: Actor) -> bool:
        """Whether it is still masked as `by` requires."""
        is_unraised = rises.latest() == self.labels_at or not mask_of(by)
        return is_unraised and masks.clearance(by) is self.clearance


def preview(
    file: BinaryIO,
    name: str,
    orders: Sequence[Order],
    *,
    by: Actor,
    progress: Progress,
    offsets: Mapping[str, int],
) -> Preview:
    """By `Section.id`, `offsets` says how many rows to pass over. A refusal is in the result."""
    screening.screen()
    seen = Preview(clearance=masks.clearance(by), labels_at=rises.latest())
    batch = Batch(file, name, orders, by, progress)
    with connections.reading() as connection:
        (before,) = next(connection.execute(_OTHER_CHANGES, [0]))

    def look(change: connections.OpenChange) -> None:
        progress("Comparing", 0, 0)
        loads = [batch.loads[place] for place in sorted(batch.loads)]
        for table, load in zip(seen.tables, loads, strict=True):
            table.counts, table.notes = load.counts, table.notes + load.notes
        seen.sections = preview_rows.sections(change, loads, offsets)
        seen.digest, seen.last_change = diffs.digest(change), before

    try:
        seen.sheets = sheet_names(file, name)
        with ExitStack() as stack:
            read = [_read(batch, order, seen, stack) for order in orders]
            batch.check()
            if not any(table.problem for table in seen.tables):
                targets, datasets = zip(*filter(None, read), strict=True)
                connections.rolled_back(partial(batch.write, [*targets], [*datasets]), look)
    except Refusal as refusal:
        at_fault = seen if batch.at_fault is None else seen.tables[batch.at_fault]
        at_fault.problem = str(refusal)
    return seen


@contextmanager
def expecting(shown: Preview) -> Iterator[None]:
    """Refuse an import in the block that does something other than what was shown.

    Where nothing has changed since, it is the same import, even if a default is random.
    """

    def compare(change: connections.OpenChange) -> None:
        (now,) = next(change.connection.execute(_OTHER_CHANGES, [change.id]))
        if now != shown.last_change and not hmac.compare_digest(diffs.digest(change), shown.digest):
            raise diffs.Moved(
                "Nothing was loaded, because the table has changed since the preview, and the "
                "import would now do something else."
            )

    with connections.inspecting(compare):
        yield


def _read(
    batch: Batch, order: Order, seen: Preview, stack: ExitStack
) -> tuple[Target, Dataset] | None:
    target, problem = _target(order)
    target = _with_sheet(target, seen.sheets)
    existing = target.mode.types_to_fit(target.table)
    table = TablePreview(target.order, target.mode, target.remembered, existing, problem)
    seen.tables.append(table)
    try:
        dataset = stack.enter_context(batch.read(target))
    except Refusal as refusal:
        table.problem = problem or str(refusal)
        table.headers = _pairs(refusal) if isinstance(refusal, Unreadable) else []
        return None
    table.headers, table.columns, table.rows = _pairs(dataset), dataset.columns, dataset.rows
    table.notes = dataset.notes
    hidden = mask_of(batch.by).columns.get(target.table.oid, []) if target.table else []
    table.examples = _examples(dataset, hidden)
    return target, dataset


def _target(order: Order) -> tuple[Target, str]:
    """An order that is refused has its file read all the same, so that a key can be chosen."""
    with connections.reading() as connection:
        try:
            return order.target(connection), ""
        except Refusal as refusal:
            table = catalog.find(connection, order.table)
            return Target(order, table, Mode.MERGE, recall(connection, table)), str(refusal)


def _with_sheet(target: Target, sheets: list[str]) -> Target:
    """The page shows which sheet goes into the table, so one is chosen outright."""
    order, before = target.order, target.remembered.reading
    if order.reading.sheet or not sheets[1:]:
        return target
    namesakes = [sheet for sheet, name in table_names(sheets).items() if name == order.table.name]
    sheet = next(each for each in [before and before.sheet, *namesakes, *sheets] if each in sheets)
    reading = order.reading.model_copy(update={"sheet": sheet})
    return replace(target, order=order.model_copy(update={"reading": reading}))


def _pairs(read: Dataset | Unreadable) -> list[tuple[str, str]]:
    return [(each.header, each.name) for each in read.headers]


def _examples(dataset: Dataset, hidden: list[str]) -> dict[str, list[str]]:
    first = dataset.preview(EXAMPLE_ROWS)
    rows = [[text and text[:EXAMPLE_CHARACTERS] for text in row] for row in first]
    return {
        column.name: [*dict.fromkeys(filter(None, values))][:EXAMPLES]
        for column, *values in zip(dataset.columns, *rows, strict=True)
        if column.name not in hidden
    }
