"""A shortcut for a large CSV file that PostgreSQL can take as it is, such as a database's dump.

Excerpts settle the types. Each block is then checked on its way to COPY, on the core that would
otherwise wait, and nothing is spooled. A block that could change the result raises Surprise.
"""

import hashlib
import io
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import BinaryIO

import polars as pl

from apps.core.errors import Refusal
from apps.tables.reading import limits, spool
from apps.tables.reading.ahead import map_ahead
from apps.tables.reading.dataset import Dataset, Surprise
from apps.tables.reading.formats.dialect import Dialect
from apps.tables.reading.inference.survey import HAS_SUSPECT
from apps.tables.reading.inference.totals import ANY_WORD
from apps.tables.reading.options import ReadContext
from apps.tables.reading.pipeline import read_dataset
from apps.tables.reading.spool import Block, Spool

MIN_BLOCKS, EXCERPTS = 16, 4


def skim_dataset(file: BinaryIO, name: str, context: ReadContext, table: str) -> Dataset | None:
    is_text = PurePath(name).suffix.lower() in (".csv", ".tsv")
    if not is_text or context.last_line or context.encoding or not file.seekable() or file.tell():
        return None
    size = file.seek(0, io.SEEK_END)
    try:
        if not MIN_BLOCKS * spool.BLOCK_BYTES <= size <= limits.FILE_BYTES:
            return None
        header, excerpt = _excerpt(file, size)
        with tempfile.TemporaryFile() as scratch:
            draft = read_dataset(io.BytesIO(header + excerpt), name, context, table, None, scratch)
            rows = _FileRows(file, draft, excerpt.replace(b"\r\n", b"\n"))
        sha256 = rows.find_blocks(header)
    except (Refusal, Surprise):
        return None
    finally:
        file.seek(0)
    conversion = replace(draft.conversion, spool=rows)
    return replace(draft, rows=rows.rows, sha256=sha256, conversion=conversion)


def _excerpt(file: BinaryIO, size: int) -> tuple[bytes, bytes]:
    """The first line, and lines from the start, the middle and the end."""
    file.seek(0)
    header, length, pieces = file.readline(spool.BLOCK_BYTES), spool.BLOCK_BYTES // 4, []
    for n in range(EXCERPTS):
        file.seek((size - length) * n // (EXCERPTS - 1))
        file.readline(spool.BLOCK_BYTES)
        pieces.append(_read_lines(file, length))
    return header, b"".join(pieces).removesuffix(b"\n") + b"\n"


def _read_lines(file: BinaryIO, length: int) -> bytes:
    lines = file.read(length) + file.readline(length)
    if not lines.endswith(b"\n") and file.read(1):
        raise Surprise
    return lines


class _FileRows(Spool):
    """The rows where they are, in the user's file."""

    def __init__(self, file: BinaryIO, draft: Dataset, excerpt: bytes) -> None:
        own = draft.conversion.spool
        super().__init__(file, own.width, own.delimiter)
        is_verbatim = b"".join(draft.chunks()) == excerpt
        if draft.notes or not is_verbatim or not draft.conversion.familiar:
            raise Surprise
        dialect = Dialect(own.delimiter)
        tidy = rf"\A(?:{dialect.tidy_row(own.width, one_line=True)})*\z"
        self.required = [draft.conversion.familiar, tidy]
        header = max((each.header for each in draft.headers), key=len).replace('"', '""')
        repeated = rf'(?m:^|{dialect.mark})"?{pl.escape_regex(header)}"?(?:{dialect.mark}|\n)'
        self.forbidden = [
            HAS_SUSPECT,
            rf"\A{dialect.blank_row}",
            rf"\n{dialect.blank_row}",
            repeated,
        ]
        self.lock, self.checked = threading.Lock(), set[Block]()
        self._check(excerpt, is_at_end=False)

    def find_blocks(self, header: bytes) -> str:
        """Return the file's hash."""
        digest, offset, line = hashlib.sha256(header), self.file.seek(len(header)), 2

        def read() -> Iterator[bytes]:
            while lines := _read_lines(self.file, self.block_bytes):
                digest.update(lines)
                yield lines

        for size, rows in map_ahead(
            lambda lines: (len(lines), lines.count(b"\n", 0, -1) + 1), read()
        ):
            self.blocks.append(Block(offset, size, rows, line))
            offset, line = offset + size, line + rows
        return digest.hexdigest()

    def csv(self, block: Block) -> bytes:
        with self.lock:
            self.file.seek(block.offset)
            csv = self.file.read(block.size)
        if len(csv) < block.size:
            raise Surprise
        csv = (csv if csv.endswith(b"\n") else csv + b"\n").replace(b"\r\n", b"\n")
        if block not in self.checked:
            self._check(csv, is_at_end=block in self.blocks[:2] + self.blocks[-2:])
            self.checked.add(block)
        return csv

    def _check(self, csv: bytes, *, is_at_end: bool) -> None:
        try:
            text = pl.Series([csv]).cast(pl.String).str
        except pl.exceptions.ComputeError:  # It is not UTF-8.
            raise Surprise from None
        forbidden = [*self.forbidden, ANY_WORD] if is_at_end else self.forbidden
        is_plain = all(text.contains(pattern)[0] for pattern in self.required)
        if not is_plain or any(text.contains(pattern)[0] for pattern in forbidden):
            raise Surprise
