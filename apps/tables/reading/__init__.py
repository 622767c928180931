"""Read a user's CSV, XLSX or JSON file into typed rows for PostgreSQL's COPY.

A file is read in two steps. Its format's reader finds the header and copies the rows, as
well-formed CSV, into a temporary spool. Then every value of every column is surveyed to settle
the types. Nothing here needs Django or a database.
"""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO

from apps.tables.reading.dataset import (
    Dataset,
    FileColumn,
    Header,
    Progress,
    Surprise,
    UnreadableFile,
)
from apps.tables.reading.messages import masking
from apps.tables.reading.options import ReadContext, ReadOptions

__all__ = [
    "Dataset",
    "FileColumn",
    "Header",
    "ReadOptions",
    "Surprise",
    "UnreadableFile",
    "read_file",
    "sheet_names",
]

NO_OPTIONS = ReadOptions()


@contextmanager
def read_file(
    file: BinaryIO,
    name: str,
    options: ReadOptions = NO_OPTIONS,
    *,
    existing: Mapping[str, str] | None = None,
    remembered: ReadOptions | None = None,
    widen: bool = False,
    columns_are_optional: bool = False,
    table: str = "",
    progress: Progress | None = None,
    masked: bool = False,
    skim: bool = False,
) -> Iterator[Dataset]:
    """Check the whole of `file`, which may be a pipe, and yield its table or raise a Refusal.

    `existing` maps the columns of the table that will take the rows to their PostgreSQL types.
    `remembered` is the `settings` of its last file. With `widen`, its columns may become wider.
    If `columns_are_optional`, the options may name a column that the file lacks.
    `table` is its name, which helps to tell people's names and addresses from those of things.
    `progress` is called with the work done and the work in all, scaled to the file's bytes.
    If `masked`, notes and refusals quote no cell.
    With `skim`, a large file may be checked only as its chunks are taken, which may raise Surprise.
    """
    # Polars is slow to load, and most processes that import this package never read a file.
    from apps.tables.reading.pipeline import read_dataset, skim_dataset

    context = ReadContext(
        **dict(options),
        existing=dict(existing or {}),
        remembered=remembered or NO_OPTIONS,
        widen=widen,
        columns_are_optional=columns_are_optional,
    )
    with tempfile.TemporaryFile() as scratch, masking(masked):
        skimmed = skim and skim_dataset(file, name, context, table)
        yield skimmed or read_dataset(file, name, context, table, progress, scratch)


def sheet_names(file: BinaryIO, name: str) -> list[str]:
    """The visible sheets that have values, or the data files in a zip, as `ReadOptions.sheet`.

    Other formats have none. `file` must be seekable, and is left at its start.
    """
    from apps.tables.reading.formats import list_sheets

    try:
        return list_sheets(file, name)
    finally:
        file.seek(0)
