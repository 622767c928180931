"""A file's rows as blocks of well-formed CSV on disk, whatever format they came in.

COPY can take a block as it is. An empty field is NULL, and "" is empty text.
"""

import io
import os
import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import BinaryIO, NamedTuple

import polars as pl

from apps.tables.reading import limits
from apps.tables.reading.dataset import UnreadableFile, map_ahead

BLOCK_BYTES = 1024**2
LONG_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
Cells = Sequence[str | None]
Rewrite = Callable[[pl.Series], pl.Series]


@dataclass(frozen=True, slots=True)
class Block:
    offset: int
    size: int
    rows: int
    first_line: int | None  # None where lines have gaps. They are then stored after the rows.

    def runs_into(self, other: "Block", largest: int) -> bool:
        """Whether the two are adjacent, on disk and in their lines, and small enough to be one."""
        if self.first_line is None or self.size + other.size > largest:
            return False
        end = (self.offset + self.size, self.first_line + self.rows)
        return end == (other.offset, other.first_line)


class Spool:
    def __init__(self, file: BinaryIO, width: int, delimiter: str = ",") -> None:
        limits.check_width(width)
        self.file, self.width, self.delimiter = file, width, delimiter
        self.blocks: list[Block] = []
        # Each column of a block has a fixed cost, so a wide table gets larger blocks.
        self.block_bytes = BLOCK_BYTES * (1 + width // 128)

    @property
    def rows(self) -> int:
        return sum(block.rows for block in self.blocks)

    @property
    def ends(self) -> list[Block]:
        """The first and the last blocks."""
        return self.blocks[:2] + self.blocks[-2:]

    def add(self, csv: bytes, lines: Sequence[int]) -> None:
        if not lines:
            return
        first_line = lines[0] if isinstance(lines, range) else None
        block = Block(self.file.tell(), len(csv), len(lines), first_line)
        if self.blocks and self.blocks[-1].runs_into(block, self.block_bytes):
            last = self.blocks.pop()
            block = replace(last, size=last.size + block.size, rows=last.rows + block.rows)
        self.blocks.append(block)
        self.file.write(csv)
        if first_line is None:
            self.file.write(array("q", lines))
        self.file.flush()

    def add_rows(self, rows: Iterable[tuple[int, Cells]]) -> None:
        """Add rows of `width` cells, each with the line that it came from."""
        lines, texts, size = [], [], 0
        for line, cells in rows:
            lines.append(line)
            texts.append(join_cells(cells, self.delimiter))
            size += len(texts[-1])
            if size >= self.block_bytes:
                self.add("".join(texts).encode(), lines)
                lines, texts, size = [], [], 0
        self.add("".join(texts).encode(), lines)

    def drop(self, lines: Iterable[int], last_line: int | None = None) -> None:
        """Take out the rows on these lines, and those below the last."""
        doomed, blocks, self.blocks = sorted(lines), self.blocks, []
        for block in blocks:
            own = self.lines(block)
            here = doomed[bisect_left(doomed, own[0]) : bisect_right(doomed, own[-1])]
            last = last_line or own[-1]
            if not here and own[-1] <= last:
                self.blocks.append(block)
                continue
            line = pl.col("line")
            kept = self.numbered(block).filter(~line.is_in(here), line <= last)
            self.add(self.serialise(kept.drop("line")), kept["line"].to_list())

    def numbered(self, block: Block) -> pl.DataFrame:
        """The block's frame, with each row's `line` as a last column."""
        return self.frame(block).with_columns(line=pl.Series(self.lines(block), dtype=pl.Int64))

    def text(self, block: Block) -> pl.Series:
        """The block as one value, for Polars' regular expressions."""
        return pl.Series([self.csv(block)]).cast(pl.String)

    def blocks_with(self, pattern: str) -> Iterator[Block]:
        """Those whose CSV has a match."""
        found = map_ahead(lambda block: self.text(block).str.contains(pattern)[0], self.blocks)
        return compress(self.blocks, found)

    def csv(self, block: Block) -> bytes:
        return os.pread(self.file.fileno(), block.size, block.offset)

    def frame(self, block: Block) -> pl.DataFrame:
        # Without a header, Polars would take some first values for a BOM or for compressed data.
        header = self.delimiter.join(map(str, range(self.width))).encode() + b"\n"
        return pl.read_csv(header + self.csv(block), separator=self.delimiter, infer_schema=False)

    def serialise(self, frame: pl.DataFrame) -> bytes:
        buffer = io.BytesIO()
        frame.write_csv(
            buffer,
            include_header=False,
            separator=self.delimiter,
            # A line of just \. would end the COPY.
            quote_style="non_numeric" if frame.width == 1 else "necessary",
        )
        return buffer.getvalue()

    def lines(self, block: Block) -> Sequence[int]:
        if block.first_line is not None:
            return range(block.first_line, block.first_line + block.rows)
        return array("q", os.pread(self.file.fileno(), 8 * block.rows, block.offset + block.size))

    def line_of(self, row_number: int) -> int:
        """The line of the user's file on which a row starts. Both count from 1."""
        index = row_number - 1
        for block in self.blocks:
            if 0 <= index < block.rows:
                return self.lines(block)[index]
            index -= block.rows
        raise IndexError(f"The file has no row {row_number}.")


def join_cells(cells: Cells, delimiter: str) -> str:
    fields = ["" if cell is None else '"' + cell.replace('"', '""') + '"' for cell in cells]
    return delimiter.join(fields) + "\n"


@dataclass
class FormatHints:
    """What a format says about a column, beyond the text of its values."""

    decimal_point: bool = False  # Stored numbers were written out with a point.
    stored_as_text: bool = False  # The author chose text, so "12" is not a number.
    nested: bool = False  # Each value is JSON.
    empty_is_null: bool = False  # "" says no more than an empty field does.
    guarded: bool = False  # '=1+1 stands for =1+1.
    type: str | None = None  # The format states this type, and values are spelled to suit it.


class Stray(NamedTuple):
    """A line with more or fewer values than the header. It is refused unless it is explained."""

    line: int
    cells: Cells
    fault: UnreadableFile


@dataclass
class RawTable:
    """What the reader of a format hands on: headers, untyped rows, and what the format knows."""

    headers: list[str]
    spool: Spool
    hints: list[FormatHints]
    notes: list[str] = field(default_factory=list)
    #: Whether it was laid out for people to read, and so may have totals and footers.
    is_report: bool = True
    #: The lines of the empty rows below the header, in order. They are not in the spool.
    blank_lines: Sequence[int] = ()
    #: What separates the fields, where the file is delimited text.
    delimiter: str | None = None
    header_line: int = 0
    may_have_totals: bool = False
    strays: Sequence[Stray] = ()


def is_long_number(text: str) -> bool:
    """Whether a number is stored as text only because a double would round it."""
    return len(text) > 15 and bool(LONG_NUMBER.fullmatch(text))
