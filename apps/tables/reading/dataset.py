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

    from apps.tables.reading.spool import Block, Rewrite, Spool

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
    notes: list[str]
    sha256: str
    #: Every column of the file, the skipped ones too.
    headers: list[Header]
    #: How it was read, to be `remembered` for the table's next file.
    settings: ReadOptions
    spool: "Spool" = field(repr=False)
    #: By its position in the spool, what turns each of `columns` into what PostgreSQL is given.
    rewrites: dict[int, "Rewrite | None"] = field(repr=False)
    #: A pattern for further blocks that would be rewritten in the same way, if one is known.
    familiar: str | None = field(repr=False)

    @property
    def rows(self) -> int:
        return self.spool.rows

    @property
    def copy_options(self) -> str:
        """What goes between the brackets of `COPY … FROM STDIN (…)`."""
        return f"FORMAT csv, DELIMITER '{self.spool.delimiter}', ENCODING 'UTF8'"

    def without(self, names: Collection[str]) -> "Dataset":
        """The same rows, less these columns."""
        rewrites = zip(self.columns, self.rewrites.items(), strict=True)
        kept = {column: rewrite for column, rewrite in rewrites if column.name not in names}
        return replace(self, columns=list(kept), rewrites=dict(kept.values()))

    def contains(self, text: str) -> bool:
        """Whether any cell has this text."""
        return any(self.spool.blocks_with(re.escape(text.replace('"', '""'))))

    def preview(self, n: int) -> list[list[str | None]]:
        """The first `n` rows, as the text that PostgreSQL will be given."""
        frames = map(self._frame, self.spool.blocks)
        return [list(row) for row in islice((r for f in frames for r in f.iter_rows()), n)]

    def frames(self) -> Iterator["DataFrame"]:
        """All the rows as that text, a block at a time."""
        return map_ahead(self._frame, self.spool.blocks)

    def chunks(self, progress: Progress | None = None) -> Iterator[bytes]:
        """The bytes to write to COPY. `progress` is called with the rows sent and all rows."""
        blocks, sent, rows = self.spool.blocks, 0, self.rows
        for block, csv in zip(blocks, map_ahead(self._csv, blocks), strict=True):
            yield csv
            sent += block.rows
            if progress:
                progress(sent, rows)

    def _frame(self, block: "Block") -> "DataFrame":
        frame = self.spool.frame(block)
        return frame.select(
            (rewrite(frame.to_series(at)) if rewrite else frame.to_series(at)).alias(str(at))
            for at, rewrite in self.rewrites.items()
        )

    def _csv(self, block: "Block") -> bytes:
        if len(self.rewrites) == self.spool.width and not any(self.rewrites.values()):
            return self.spool.csv(block)
        return self.spool.serialise(self._frame(block))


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
