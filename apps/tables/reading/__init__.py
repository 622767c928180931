"""Read a user's CSV, XLSX or JSON file into typed rows for PostgreSQL's COPY.

A file is read in two steps. Its format's reader finds the header and copies the rows, as
well-formed CSV, into a temporary spool. Then every value of every column is surveyed to settle
the types. Nothing here needs Django or a database.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from apps.tables.reading.dataset import Dataset, Progress
from apps.tables.reading.messages import masking
from apps.tables.reading.options import ReadContext, ReadOptions

__all__ = ["Dataset", "ReadOptions", "read_file", "sheet_names"]


@contextmanager
def read_file(
    file: BinaryIO,
    name: str,
    options: ReadOptions | None = None,
    *,
    progress: Progress | None = None,
    masked: bool = False,
    skim: bool = False,
    **table: Any,
) -> Iterator[Dataset]:
    """Check the whole of `file`, which may be a pipe, and yield its table or raise a Refusal.

    `table` is what `ReadContext` takes of the table that the rows will go into.
    `progress` is called with the work done and the work in all, scaled to the file's bytes.
    If `masked`, notes and refusals quote no cell.
    With `skim`, a large file may be checked only as its chunks are taken, which may raise Surprise.
    """
    # Polars is slow to load, and most processes that import this package never read a file.
    from apps.tables.reading.pipeline import read_dataset, skim_dataset

    context = ReadContext(
        **dict(options or ()), **{k: v for k, v in table.items() if v is not None}
    )
    with tempfile.TemporaryFile() as scratch, masking(masked):
        skimmed = skim and skim_dataset(file, name, context)
        yield skimmed or read_dataset(file, name, context, progress, scratch)


def sheet_names(file: BinaryIO, name: str) -> list[str]:
    """The visible sheets that have values, or the data files in a zip, as `ReadOptions.sheet`.

    Other formats have none. `file` must be seekable, and is left at its start.
    """
    from apps.tables.reading.formats import list_sheets

    try:
        return list_sheets(file, name)
    finally:
        file.seek(0)
