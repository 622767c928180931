"""What an import would make of a file, without loading it."""

from typing import BinaryIO

from pydantic import BaseModel

from apps.core.progress import Progress
from apps.tables import catalog, sessions
from apps.tables.importing.order import Order
from apps.tables.reading import Column, read_file

ROWS_SHOWN = 10
CHARACTERS_SHOWN = 200


class Preview(BaseModel, frozen=True, defer_build=True):
    columns: list[Column]
    rows: int
    first_rows: list[list[str | None]]
    notes: list[str]
    sheets: list[str]


def preview(file: BinaryIO, name: str, order: Order, progress: Progress) -> Preview:
    with sessions.reading() as connection:
        table = catalog.find(connection, order.table)
        existing = order.mode_for(connection, table).types_to_fit(table)
    with read_file(
        file,
        name,
        order.reading,
        existing=existing,
        table=order.table.name,
        progress=lambda done, total: progress("Reading", done, total),
    ) as dataset:
        first = dataset.preview(ROWS_SHOWN)
        return Preview(
            columns=dataset.columns,
            rows=dataset.rows,
            first_rows=[[text and text[:CHARACTERS_SHOWN] for text in row] for row in first],
            notes=dataset.notes,
            sheets=dataset.sheets,
        )
