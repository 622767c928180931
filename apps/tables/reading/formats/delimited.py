"""Read CSV, TSV and their kin."""

import sys
from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import polars as pl

from apps.core.errors import Refusal
from apps.core.text import counted
from apps.tables.reading import limits
from apps.tables.reading.ahead import map_ahead
from apps.tables.reading.formats.delimiters import CANDIDATES, guess_delimiter
from apps.tables.reading.formats.dialect import NO_DELIMITER, Dialect, unclosed_quote
from apps.tables.reading.formats.encodings import choose_encoding, decode
from apps.tables.reading.grid import Grid, Hints, Stray
from apps.tables.reading.inference.header import SAMPLE_ROWS, Row, find_header
from apps.tables.reading.options import ReadContext
from apps.tables.reading.source import Source
from apps.tables.reading.spool import Spool, join_cells
from apps.tables.reading.wording import is_masked, quoted_cell


def read_delimited(source: Source, context: ReadContext, scratch: BinaryIO) -> Grid:
    notes: list[str] = []
    texts = _whole_lines(decode(source, choose_encoding(source, context, notes)))
    head = next(texts, "") + next(texts, "")
    delimiter = context.delimiter or ("\t" if context.format == "tsv" else None)
    dialect = Dialect(delimiter or guess_delimiter(head, context))
    last_line = context.last_line or sys.maxsize
    most = (context.header_line or 0) + SAMPLE_ROWS
    # For a masked reader, the table below must show that the lines above are its title.
    sample = list(dialect.rows(head, most if is_masked.get() else min(most, last_line)))
    if not sample and head:
        raise unclosed_quote(1)
    header = find_header(sample, context, notes)
    width = _usual_width(header, sample)
    copier = _Copier(dialect, header, width, last_line, scratch)
    top, _, below = dialect.records(head, sum(row.line <= header.line for row in sample))
    copier.copy(chain(["".join(top), below], texts))
    headers = [header.filled.get(n, "") for n in range(copier.spool.width)]
    # A program that quotes even plain names quotes everything, missing values too.
    quotes_all = any(f'"{name}"' in copier.header_text for name in headers if _is_plain(name))
    hints = [Hints(empty_is_null=quotes_all, guarded=True) for _ in headers]
    return Grid(
        headers,
        copier.spool,
        hints,
        notes,
        blank_lines=copier.blank_lines,
        delimiter=dialect.delimiter,
        header_line=header.line,
        strays=copier.strays,
    )


def _is_plain(name: str) -> bool:
    return bool(name) and not any(mark in name for mark in CANDIDATES + "\r\n")


def _whole_lines(texts: Iterator[str]) -> Iterator[str]:
    rest = ""
    for text in texts:
        text = rest + text
        end = text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1
        rest = text[end:]
        if len(rest) > limits.ROW_BYTES:
            raise Refusal(f"A line is longer than {limits.ROW_BYTES >> 20} MB, which is the limit.")
        if end:
            yield text[:end]
    if rest := rest.rstrip("\x1a"):  # DOS programs end a file with Ctrl-Z.
        yield rest + "\n"


def _usual_width(header: Row, sample: list[Row]) -> int:
    """The header's width, unless only it, or only the rows, end with a spare delimiter."""
    rows = [row for row in sample if row.line > header.line and row.filled]
    widths = Counter(len(row.cells) for row in rows)
    named = max(header.filled, default=len(header.cells) - 1) + 1
    usual = max(widths, key=widths.__getitem__, default=0)
    is_spare = all(max(row.filled) < len(header.cells) for row in rows if len(row.cells) == usual)
    if usual > len(header.cells) and is_spare and widths[usual] > 2 * widths[len(header.cells)]:
        return usual
    return named if widths[named] > widths[len(header.cells)] else max(named, len(header.cells))


class _Copier:
    """Copies the rows below the header into a spool, and mends those that COPY would misread."""

    def __init__(
        self, dialect: Dialect, header: Row, width: int, last_line: int, scratch: BinaryIO
    ) -> None:
        self.dialect, self.header, self.last_line = dialect, header, last_line
        self.as_is = dialect.delimiter in CANDIDATES + NO_DELIMITER
        self.spool = Spool(scratch, width, dialect.delimiter if self.as_is else ",")
        self.named = max(header.filled, default=width - 1) + 1
        self.line, self.blank_lines, self.header_text = 1, array("q"), ""
        self.strays: list[Stray] = []

    def copy(self, texts: Iterator[str]) -> None:
        rest = ""
        for text, csv, rows in map_ahead(self._check_tidy, texts):
            if rows and not rest and self.line > self.header.line:
                self.spool.add(csv, range(self.line, self.line + rows))
                self.line += rows
            else:
                rest = self._copy_by_row(rest + text)
            if self.line > self.last_line:
                return
            if len(rest) > limits.ROW_BYTES:
                break
        if rest:
            raise unclosed_quote(self.line)

    def _check_tidy(self, text: str) -> tuple[str, bytes, int]:
        """Add the CSV and its number of rows, if each line is a row that needs no mending."""
        row, blank = self.dialect.tidy_row(self.spool.width, one_line=True), self.dialect.blank_row
        csv = text.encode()
        whole = pl.Series([b"\n" + csv]).cast(pl.String).str
        tidy = self.as_is and whole.contains(rf"\A\n(?:{row})*\z")[0]
        if not tidy or whole.contains(rf"\n{blank}")[0]:
            return text, b"", 0
        return text, csv.replace(b"\r", b""), csv.count(b"\n")

    def _copy_by_row(self, text: str) -> str:
        texts, starts, rest = self.dialect.records(text)
        rows = pl.DataFrame(
            [texts, starts[:-1]], {"text": pl.String, "line": pl.Int64}, orient="col"
        )
        rows = rows.with_columns(pl.col("line") + self.line)
        self.line += starts[-1]
        self.header_text += "".join(rows.filter(line=self.header.line)["text"])
        rows = rows.filter(pl.col("line").is_between(self.header.line + 1, self.last_line))
        records, lines = rows["text"], rows["line"]
        tidy = self.dialect.tidy_row(self.spool.width, one_line=False)
        good = records.str.contains(rf"\A{tidy}\z") & self.as_is
        odd = (~good | records.str.contains(rf"\A{self.dialect.blank_row}\z")).arg_true()
        mended = list(map(self._mend, records.gather(odd), lines.gather(odd)))
        records = records.str.replace(r"\r\n\z", "\n").scatter(
            odd, pl.Series(mended, dtype=pl.String)
        )
        self.spool.add(
            records.str.join()[0].encode(), lines.filter(records.is_not_null()).to_list()
        )
        return rest

    def _mend(self, record: str, line: int) -> str | None:
        cells, width = self.dialect.split(record, line), self.spool.width
        if not any(cells):
            self.blank_lines.append(line)
            return None
        if not self.named <= len(cells) <= width:
            fault = (
                f"Line {line:,} has {counted(len(cells), 'value')}, but the header has "
                f"{self.named}: {quoted_cell(record.rstrip())}. Correct the line, and put quotes "
                "around a value that contains the delimiter. If the table was misjudged, pass "
                "--delimiter, --header-line or --last-line."
            )
            self.strays.append(Stray(line, cells, fault))
            if len(self.strays) > limits.SKIPPED_LINES:
                raise Refusal(self.strays[0].fault)
            return None
        return join_cells(cells + [None] * (width - len(cells)), self.spool.delimiter)
