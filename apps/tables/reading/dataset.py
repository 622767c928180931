"""A file that has been checked from end to end, and is ready for COPY."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from apps.tables.reading.conversion import Conversion

Progress = Callable[[int, int], None]
Sensitive = Literal["email", "phone", "credential"]


@dataclass(frozen=True)
class Column:
    name: str
    header: str
    type: str
    looks_like: Sensitive | None = None


@dataclass(frozen=True)
class Dataset:
    columns: list[Column]
    rows: int
    notes: list[str]
    sha256: str
    sheets: list[str]
    _conversion: "Conversion" = field(repr=False)

    @property
    def copy_options(self) -> str:
        """What goes between the brackets of `COPY … FROM STDIN (…)`."""
        return f"FORMAT csv, DELIMITER '{self._conversion.spool.delimiter}', ENCODING 'UTF8'"

    def preview(self, n: int) -> list[list[str | None]]:
        """The first `n` rows, as the text that PostgreSQL will be given."""
        frames = map(self._conversion.frame, self._conversion.spool.blocks)
        return [list(row) for row in islice((r for f in frames for r in f.iter_rows()), n)]

    def chunks(self, progress: Progress | None = None) -> Iterator[bytes]:
        """The bytes to write to COPY. `progress` is called with the rows sent and all rows."""
        blocks, sent = self._conversion.spool.blocks, 0
        # The next chunk is made while the caller waits for the server to take this one.
        with ThreadPoolExecutor(max_workers=1) as worker:
            ahead = [worker.submit(self._conversion.csv, block) for block in blocks[:1]]
            for following, block in enumerate(blocks, start=1):
                if following < len(blocks):
                    ahead.append(worker.submit(self._conversion.csv, blocks[following]))
                yield ahead.pop(0).result()
                sent += block.rows
                if progress:
                    progress(sent, self.rows)

    def line_of(self, row_number: int) -> int:
        """The line of the user's file on which a row starts. Both count from 1."""
        return self._conversion.spool.line_of(row_number)
