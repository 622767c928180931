"""Read CSV, TSV and their kin: find the delimiter, split the rows, and spool them."""

import csv
import io
import re
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import BinaryIO

import polars as pl

from apps.core import hints
from apps.core.errors import Refusal
from apps.core.text import counted
from apps.tables.reading import limits
from apps.tables.reading.dataset import UnreadableFile, map_ahead
from apps.tables.reading.header import SAMPLE_ROWS, TextRow, find_header
from apps.tables.reading.messages import is_masked, quoted_cell
from apps.tables.reading.options import ReadContext
from apps.tables.reading.source import SourceFile, choose_encoding, decode
from apps.tables.reading.spool import FormatHints, RawTable, Spool, Stray, join_cells

PADDING = " \t\xa0"
NO_DELIMITER = "\x1f"  # For a file of one column, whose commas are part of its values.
CANDIDATES = "\t;,|"
EXCEL_HINT = re.compile(r'"?sep=([\t;,|])"?[\r\n]')
#: What the wrong mark leaves in a value: the right one, or half a pair of quotes.
LEFTOVER = re.compile(r'[\t;|]|,(?!\s)|\A[^"]*"[^"]*\Z')
#: What a row with leftovers counts for, and a table with no header above it.
UNTIDY, HEADLESS = 0.3, 0.2
NEAR = 0.75

csv.field_size_limit(2 * limits.ROW_BYTES)


class Dialect:
    """Where the rows of delimited text end, and where its fields do.

    The csv module finds the rows. Its fields would not do: it cannot say which had quotes, and
    that tells "" from NULL and a space in a value from padding.
    """

    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter
        self.mark = f"\\x{ord(delimiter):02x}"
        self.is_padded = delimiter != " "

    def records(self, text: str, limit: int | None = None) -> tuple[list[str], list[int], str]:
        """Split whole lines into rows.

        With them come the number of lines before each and after the last, and what is left: past
        the limit, or where a quote is still open.
        """
        lines = io.StringIO(text, newline="").readlines()
        # A row that is still open runs on into the extra line.
        reader = csv.reader(
            [*lines, "\n"], delimiter=self.delimiter, skipinitialspace=self.is_padded
        )
        ends = (reader.line_num for _ in islice(reader, limit))
        starts = [0, *(end for end in ends if end <= len(lines))]
        records = ["".join(lines[start:end]) for start, end in pairwise(starts)]
        return records, starts, "".join(lines[starts[-1] :])

    def tidy_row(self, width: int, *, one_line: bool) -> str:
        """A pattern for a row that COPY would read just as `split` does."""
        inside = r'[^"\r\n\x00]' if one_line else r'[^"\x00]'
        middle = rf'[^"{self.mark}\r\n\x00]'
        edge = rf'[^"{self.mark}\r\n\x00 \t\xa0\\]'
        field = rf'(?:"(?:{inside}|"")*"|{edge}(?:{middle}*{edge})?|)'
        return rf"{field}(?:{self.mark}{field}){{{width - 1}}}\r?\n"

    @property
    def blank_row(self) -> str:
        return rf'["{self.mark}]*\r?\n'

    def split(self, record: str, line: int) -> list[str | None]:
        """Split a row. Spaces count only within quotes, and an empty field is None."""
        if "\0" in record:
            raise Refusal(
                f"Line {line:,} has a NUL character, which PostgreSQL cannot store. "
                f"Remove it or, if the file is not UTF-8, use {hints.option('encoding')}.",
                field="encoding",
            )
        record = record.rstrip("\r\n")
        if '"' not in record:
            return [field.strip(PADDING) or None for field in record.split(self.delimiter)]
        fields = self._fields.findall(record + self.delimiter)
        return [
            self._unquote(quoted, after, line) if quoted else after.strip(PADDING) or None
            for quoted, after in fields
        ]

    def rows(self, text: str, limit: int) -> Iterator[TextRow]:
        records, starts, _ = self.records(text, limit)
        for record, start in zip(records, starts, strict=False):
            yield TextRow(start + 1, self.split(record, start + 1))

    @cached_property
    def _fields(self) -> re.Pattern[str]:
        indent = " *+" if self.is_padded else ""
        return re.compile(rf'(?:{indent}("(?:[^"]++|"")*+"))?([^{self.mark}]*){self.mark}')

    def _unquote(self, quoted: str, after: str, line: int) -> str:
        if not after.strip(PADDING):
            return quoted[1:-1].replace('""', '"')
        if any(mark in quoted for mark in (self.delimiter, "\n", "\r")):
            raise unclosed_quote(line)
        return quoted + after.rstrip(PADDING)  # Such as: "Weird Al" Yankovic


def unclosed_quote(line: int) -> Refusal:
    return Refusal(
        f'Line {line:,} opens a quote (") that is not closed at the end of its value. '
        'Close it, and write a quote inside a quoted value twice ("").'
    )


def guess_delimiter(text: str, context: ReadContext) -> str:
    if hint := EXCEL_HINT.match(text):
        return hint[1]
    if not text.strip(CANDIDATES + "\r\n"):
        return ";" if ";" in text else ","  # What a spreadsheet saves of an empty sheet.
    usual = context.remembered.delimiter or ""
    marks = [mark for mark in dict.fromkeys(usual + CANDIDATES) if mark in text]
    scores = {mark: _score(text, mark, context.header_line) for mark in marks}
    best = max(scores.values(), default=0)
    near = [mark for mark in marks if scores[mark] > best * NEAR]
    if len(near) > 1 and usual not in near:
        names = ["tab" if mark == "\t" else f'"{mark}"' for mark in near]
        raise Refusal(
            f"The fields could be separated by {' or by '.join(names)}. "
            f"Say which with {hints.option('delimiter')}.",
            field="delimiter",
        )
    return near[0] if near else NO_DELIMITER


def _score(text: str, mark: str, header_line: int | None) -> float:
    """The lines of the best table, which is a header and the rows of its width."""
    rows = _sample(text, mark, header_line or 0)
    split = [row for row in rows if len(row.cells) > 1]
    if not split:
        return 0
    if split[0] is not rows[0] and (header_line or _is_one_column(text, mark, rows, split)):
        return 0
    by_width = defaultdict(list)
    for row in split:
        by_width[len(row.cells)].append(row)
    return max(_score_table(table, text) for table in by_width.values())


def _score_table(table: list[TextRow], text: str) -> float:
    score = 0.0
    for row in table:
        # The wrong mark makes several rows of one that has line breaks in a value.
        lines = 1 + sum(cell.count("\n") for cell in row.filled.values())
        score += lines * (1 if _is_tidy(row, text) else UNTIDY)
    has_header = any(row.could_be_header and _is_tidy(row, text) for row in table[:2])
    return score if has_header else score * HEADLESS


def _is_tidy(row: TextRow, text: str) -> bool:
    suspects = (c for n, c in row.filled.items() if n not in row.data and LEFTOVER.search(c))
    return all('"' + cell.replace('"', '""') + '"' in text for cell in suspects)


def _is_one_column(text: str, mark: str, rows: list[TextRow], split: list[TextRow]) -> bool:
    """Whether the first line is the header of values like "1,5" or "Doe, Jo", not a title."""
    first = split[0]
    below = [row for row in rows if row.line >= first.line]
    if all(row.line != split[-1].line + 1 for row in below):  # What follows a gap is a footer.
        below = [row for row in below if row.line <= split[-1].line]
    if len(split) <= len(below) / 2 or (len(below) == 1 and len(rows) > 2):
        return True
    if first.line > 2 and len(split) == len(below) and len(split) > 1:
        return not first.could_be_header and first.line == rows.index(first) + 1
    spaced = f"{mark} " in text.splitlines()[first.line - 1]
    return not first.could_be_header or (spaced and not first.heads(below[1:]))


def _sample(text: str, mark: str, first_line: int) -> list[TextRow]:
    rows = []
    with suppress(Refusal):  # The wrong mark can make good quoting look broken.
        for row in Dialect(mark).rows(text, first_line + SAMPLE_ROWS):
            if row.filled and row.line >= first_line:
                rows.append(row)
    return rows


def read_delimited(source: SourceFile, context: ReadContext, scratch: BinaryIO) -> RawTable:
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
    known = [FormatHints(empty_is_null=quotes_all, guarded=True) for _ in headers]
    return RawTable(
        headers,
        copier.spool,
        known,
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


def _usual_width(header: TextRow, sample: list[TextRow]) -> int:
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
        self, dialect: Dialect, header: TextRow, width: int, last_line: int, scratch: BinaryIO
    ) -> None:
        self.dialect, self.header, self.last_line = dialect, header, last_line
        self.as_is = dialect.delimiter in CANDIDATES + NO_DELIMITER
        self.spool = Spool(scratch, width, dialect.delimiter if self.as_is else ",")
        self.named = max(header.filled, default=width - 1) + 1
        self.line, self.blank_lines, self.header_text = 1, array("q"), ""
        self.strays: list[Stray] = []

    def copy(self, texts: Iterator[str]) -> None:
        rest = ""
        for text, tidy, rows in map_ahead(self._check_tidy, texts):
            if rows and not rest and self.line > self.header.line:
                self.spool.add(tidy, range(self.line, self.line + rows))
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
        data = text.encode()
        whole = pl.Series([b"\n" + data]).cast(pl.String).str
        tidy = self.as_is and whole.contains(rf"\A\n(?:{row})*\z")[0]
        if not tidy or whole.contains(rf"\n{blank}")[0]:
            return text, b"", 0
        return text, data.replace(b"\r", b""), data.count(b"\n")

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
            fault = UnreadableFile(
                f"Line {line:,} has {counted(len(cells), 'value')}, but the header has "
                f"{self.named}: {quoted_cell(record.rstrip())}. Correct the line, and put quotes "
                "around a value that contains the delimiter. If the table was misjudged, use "
                f"{hints.option('delimiter')}, {hints.option('header_line')} or "
                f"{hints.option('last_line')}.",
                field="delimiter",
                also=["header_line", "last_line"],
            )
            self.strays.append(Stray(line, cells, fault))
            if len(self.strays) > limits.SKIPPED_LINES:
                raise self.strays[0].fault
            return None
        return join_cells(cells + [None] * (width - len(cells)), self.spool.delimiter)
