"""A file's table, ready for COPY."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from apps.core.errors import Refusal
from apps.tables.personal_data import DataKind
from apps.tables.reading.options import ReadOptions

if TYPE_CHECKING:
    from polars import DataFrame

    from apps.tables.reading.spool import Conversion

Progress = Callable[[int, int], None]
Item = TypeVar("Item")
Done = TypeVar("Done")
THREADS = 2


@dataclass(frozen=True)
class FileColumn:
    name: str
    header: str
    type: str
    looks_like: DataKind | None = None
    #: The type that the table's column has, where it must be widened to `type`.
    widens: str | None = None
    #: Of booleans, the first as the file writes it, such as Yes.
    word: str | None = None


class Header(NamedTuple):
    header: str
    #: What the column is called, unless it is renamed.
    name: str


class UnreadableFile(Refusal):
    """The file's columns are known, so other choices for them may make it readable.

    `field` is the option that would help, and the fact `also` names others that might.
    """

    headers: Sequence[Header] = ()


class Surprise(Exception):
    """A file that was only skimmed is not as its excerpts were. It has to be read in full."""


@dataclass(frozen=True)
class Dataset:
    columns: list[FileColumn]
    rows: int
    notes: list[str]
    sha256: str
    #: Every column of the file, the skipped ones too.
    headers: list[Header]
    #: How it was read, to be `remembered` for the table's next file.
    settings: ReadOptions
    conversion: "Conversion" = field(repr=False)

    @property
    def copy_options(self) -> str:
        """What goes between the brackets of `COPY … FROM STDIN (…)`."""
        return f"FORMAT csv, DELIMITER '{self.conversion.spool.delimiter}', ENCODING 'UTF8'"

    def without(self, names: Collection[str]) -> "Dataset":
        """The same rows, less these columns."""
        rewrites = zip(self.columns, self.conversion.rewrites.items(), strict=True)
        kept = {column: rewrite for column, rewrite in rewrites if column.name not in names}
        conversion = replace(self.conversion, rewrites=dict(kept.values()))
        return replace(self, columns=list(kept), conversion=conversion)

    def contains(self, text: str) -> bool:
        """Whether any cell has this text."""
        return any(self.conversion.spool.blocks_with(re.escape(text.replace('"', '""'))))

    def preview(self, n: int) -> list[list[str | None]]:
        """The first `n` rows, as the text that PostgreSQL will be given."""
        frames = map(self.conversion.frame, self.conversion.spool.blocks)
        return [list(row) for row in islice((r for f in frames for r in f.iter_rows()), n)]

    def frames(self) -> Iterator["DataFrame"]:
        """All the rows as that text, a block at a time."""
        return map_ahead(self.conversion.frame, self.conversion.spool.blocks)

    def chunks(self, progress: Progress | None = None) -> Iterator[bytes]:
        """The bytes to write to COPY. `progress` is called with the rows sent and all rows."""
        blocks, sent = self.conversion.spool.blocks, 0
        for block, csv in zip(blocks, map_ahead(self.conversion.csv, blocks), strict=True):
            yield csv
            sent += block.rows
            if progress:
                progress(sent, self.rows)

    def line_of(self, row_number: int) -> int:
        """The line of the user's file on which a row starts. Both count from 1."""
        return self.conversion.spool.line_of(row_number)


def map_ahead(work: Callable[[Item], Done], items: Iterable[Item]) -> Iterator[Done]:
    """Like `map`, but a few items ahead of the caller, and never more.

    Polars releases the GIL, so this uses a second core.
    """
    pending: deque[Future[Done]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
