"""Find where the table ends, and the lines inside it that are not its rows."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise

import polars as pl

from apps.core import hints
from apps.core.text import counted
from apps.tables.reading import totals
from apps.tables.reading.columns import name_columns
from apps.tables.reading.dataset import UnreadableFile
from apps.tables.reading.header import SAMPLE_ROWS, TextRow
from apps.tables.reading.messages import listed_lines, quoted_cell
from apps.tables.reading.options import ReadContext
from apps.tables.reading.spool import RawTable
from apps.tables.reading.totals import FILLER, RowShape, TotalLabel, label_of, rows_of

MAX_FOOTER_LENGTH, MAX_GAPS, MAX_PATTERN_LENGTH = 60, 1000, 500
FOOTER = re.compile(
    r"(?i)[*©]|[-_=]{4}|#(?!\w)|(source|notes?|filters?|quelle|fuente)\b.*:"
    r"|\(?\d+ (rows?|records?)\b|page \d+($| ?/| of )"
    r"|(generated|exported|printed|confidential|copyright|disclaimer|end of|erstellt|generado)\b"
    r"|(rows|records|row count|record count)\W+\d|.*(all rights reserved|internal use)"
    r"|.*\b(generated|exported|printed|downloaded|prepared) (on|at|by|from|with)\b"
    r"|.*\b(created|made|run) (on|at)\b.*\d"
)
#: These come first in a footer that has figures where the rows have theirs.
SUMMARY = re.compile(
    r"(?i)(average|avg|mean|median|count|rows|records|(row|record) count"
    r"|(.* )?(generated|exported|printed)( on| at)?)\W*"
)
#: These stand anywhere in a row that is as full as any other.
BALANCE = re.compile(
    r"(?i)((opening|starting|closing|ending) balance"
    r"|(anfangs|end)saldo|(alter |neuer )?kontostand|saldo (inicial|final))\W*"
)
UNIT = re.compile(
    r"[(\[].{1,20}[)\]]|[%‰$€£¥]|°[CF]?|(?i:units?|einheit|unidad|unité|eur|usd|gbp|chf|pcs|count"
    r"|days?|hours?|years?|min|sec|lbs?|oz|ft|ppm|bar|rpm|mph|percent|deg ?[CF]?|mmHg"
    r"|degrees|celsius|fahrenheit|inches|meters|metres|minutes|seconds|anzahl|number|yyyy.*)"
    r"|[kMGcmµn]?(g|t|m[23²³]?|[lL]|s|h|Wh?|V|A|Pa|Hz|J|N|B|K|mol)(/\w{1,3})?"
)


def trim_to_table(grid: RawTable, context: ReadContext) -> None:
    """Take out of the grid's spool all that is not a row, name it in the notes, or refuse."""
    body = _Body(grid)
    if context.last_line:
        body.end_at(context.last_line, f"Read as far as line {context.last_line:,}, as asked.")
    if grid.is_report and grid.spool.rows:
        body.skip_repeated_headers()
        body.skip_units()
        if not context.last_line:
            body.stop_at_next_table(context)
            body.skip_footer()
        if (choice := context.totals or context.remembered.totals) != "keep":
            body.skip_totals(choice)
    for stray in grid.strays:
        if stray.line in body.strays:
            raise stray.fault
    if blanks := bisect_right(grid.blank_lines, body.last_line):
        grid.notes.append(f"Skipped {counted(blanks, 'empty row')}.")


def header_pattern(headers: Sequence[str], delimiter: str) -> str:
    """A pattern that finds, in CSV, every line that may be the header again."""
    mark, longest = f"\\x{ord(delimiter):02x}", max(headers, key=len)
    start = pl.escape_regex(longest[:MAX_PATTERN_LENGTH].replace('"', '""'))
    end = rf'"?(?:{mark}|\n)' if len(longest) <= MAX_PATTERN_LENGTH else ""
    return rf'(?m:^|{mark})"?{start}{end}'


def may_have_totals(block: pl.Series) -> bool:
    """Of one of a spool's `ends`. A report that has any totals has one near its top or its foot."""
    return bool(block.str.contains(totals.ANY_WORD)[0])


class _Body:
    def __init__(self, grid: RawTable) -> None:
        self.grid, self.spool, self.last_line = grid, grid.spool, 2**62
        self.strays = {line: TextRow(line, cells) for line, cells, _ in grid.strays}
        self.names = name_columns(grid.headers)

    def end_at(self, line: int, note: str) -> None:
        self.last_line = line
        self.strays = {at: row for at, row in self.strays.items() if at <= line}
        self.spool.drop((), line)
        self.grid.notes.append(note)

    def skip_repeated_headers(self) -> None:
        """As at the top of each printed page, or where files were joined."""
        headers = self.grid.headers
        if sum(map(bool, headers)) > 1:
            same = [pl.col(str(n)).fill_null("") == text for n, text in enumerate(headers)]
            blocks = self.spool.blocks_with(header_pattern(headers, self.spool.delimiter))
            found = [row for b in blocks for row in rows_of(self.spool.numbered(b).filter(same))]
            self._skip(found, "the header again")

    def stop_at_next_table(self, context: ReadContext) -> None:
        """Whoever chose a header has chosen its table. Otherwise that is for them to say."""
        gaps = self.grid.blank_lines
        if not gaps or len(gaps) > MAX_GAPS:
            return
        rows = self._rows_on({line + step for line in gaps for step in (1, 2)})
        for row, below in pairwise(rows):
            if (
                below.line == row.line + 1
                and self._is_apart(row)
                and self._starts_table(row, below)
            ):
                where = f"Line {row.line:,} ({quoted_cell(row.label)}) starts another table"
                is_alike = len(row.filled) == sum(map(bool, self.grid.headers))
                if context.header_line or (context.remembered.header_line and not is_alike):
                    self.end_at(row.line - 1, f"{where}, so all from there on was skipped.")
                    return
                header_on = partial(hints.option, "header_line")
                raise UnreadableFile(
                    f"{where}. Use {header_on(row.line)} to read that one, or "
                    f"{header_on(self.grid.header_line)} to read the one above it. "
                    f"If all is one table, use {hints.option('last_line', self._tail()[-1].line)}.",
                    field="header_line",
                    also=["last_line"],
                )

    def skip_units(self) -> None:
        if len(head := self._head()) < 2 or head[0].data:
            return
        row, *below = head
        shape = RowShape.of(below, self.names)
        words = [cell for n, cell in row.filled.items() if n not in shape.typed]
        units = [row.filled[n] for n in shape.clashes(row)]
        is_unnamed = all(UNIT.fullmatch(cell) or FILLER.fullmatch(cell) for cell in words)
        if is_unnamed and any(map(UNIT.fullmatch, units)):
            self._skip([row], "units")
        elif all(re.fullmatch("--+", cell or "") for cell in row.cells):
            self._skip([row], "a rule under the header")

    def skip_footer(self) -> None:
        head, tail = self._head(), self._tail()
        if not head:
            return
        shape, footer = RowShape.of(head, self.names), list[TextRow]()
        while tail[1:] and self._is_odd(tail[-1], shape):
            footer.insert(0, tail.pop())
        rows = [row for row in head if row.line <= tail[-1].line]
        has_sparse_rows = any(map(shape.is_sparse, rows))
        has_the_like = any(map(_is_summary, rows)) or any(map(self._is_apart, rows[1:]))
        is_apart, doubtful, skipped = False, list[TextRow](), list[TextRow]()
        for row in footer:
            is_apart = is_apart or self._is_apart(row)
            is_stray, is_sparse = row.line in self.strays, shape.is_sparse(row)
            is_called_total = label_of(row)[0] >= TotalLabel.WORD or row.filled.keys() == row.data
            if is_apart and _is_summary(row) and not has_the_like:
                skipped.append(row)
            elif is_called_total and row.data and not is_stray:
                is_apart = True
            elif self._is_remark(row, shape, rows, is_apart=is_apart):
                skipped += [*doubtful, row]
                is_apart, doubtful = True, []
            elif is_apart and is_sparse and not is_stray and (skipped or not has_sparse_rows):
                (skipped if skipped else doubtful).append(row)
        if doubtful:
            line = doubtful[0].line
            raise UnreadableFile(
                f"Line {line:,} ({quoted_cell(doubtful[0].label)}) could be a row or a footer. "
                f"Use {hints.option('last_line', line - 1)} to leave it out, or "
                f"{hints.option('last_line', footer[-1].line)}.",
                field="last_line",
            )
        self._skip(skipped, "a footer")

    def skip_totals(self, choice: str | None) -> None:
        found = [row for row in self.strays.values() if _is_only_a_total(row)]
        if head := self._head():
            shape = RowShape.of([row for row in head if not label_of(row)[0]] or head, self.names)
            has_unnamed = shape.lacks_words(head[0]) or any(
                map(shape.lacks_names, head + self._tail()[-1:])
            )
            if has_unnamed or any(map(may_have_totals, map(self.spool.text, self.spool.ends))):
                self.grid.may_have_totals = True
                found += totals.find_totals(self.spool, shape, head[0], choice, self.grid.notes)
        lines = {row.line for row in found}
        for row in self._rows_on({line + step for line in lines for step in (1, 2, 3)} - lines):
            if row.line - 1 in lines and row.filled and SUMMARY.fullmatch(row.label):
                found.append(row)  # A count or an average under a sum.
                lines.add(row.line)
        self._skip(found, "totals", f" {hints.option('totals')} can keep them.")

    def _skip(self, rows: Sequence[TextRow], what: str, advice: str = "") -> None:
        if rows:
            lines = {row.line: row.cells for row in rows}
            self.spool.drop(lines)
            self.strays = {at: row for at, row in self.strays.items() if at not in lines}
            self.grid.notes.append(f"Skipped as {what}: {listed_lines(lines)}.{advice}")

    def _starts_table(self, row: TextRow, below: TextRow) -> bool:
        if len(row.filled) < 2 or not row.heads([below]) or label_of(row)[0] >= TotalLabel.WORD:
            return False
        if row.line in self.strays:
            return len(below.cells) == len(row.cells)
        above = [each for each in self._head() if each.line < row.line]
        values = {cell for each in (*above, below) for cell in each.filled.items()}
        if row.data or not above or values.intersection(row.filled.items()):
            return False
        shape = RowShape.of(above, self.names)
        is_elsewhere = shape.typed and not shape.typed & (row.filled.keys() | below.filled.keys())
        return bool(shape.clashes(row) or is_elsewhere)

    def _is_odd(self, row: TextRow, shape: RowShape) -> bool:
        return bool(
            row.line in self.strays
            or not row.filled
            or shape.is_sparse(row)
            or shape.clashes(row)
            or FOOTER.match(row.text)
            or _is_summary(row)
            or label_of(row)[0] >= TotalLabel.WORD
        )

    def _is_remark(
        self, row: TextRow, shape: RowShape, rows: list[TextRow], *, is_apart: bool
    ) -> bool:
        is_stray, clashes = row.line in self.strays, bool(shape.clashes(row))
        first = list(row.filled.items())[:1]
        if not is_stray and any(each.filled.items() & first for each in rows):
            return False  # It starts as another row does.
        is_thin = is_stray or shape.is_sparse(row)
        is_worded = FOOTER.match(row.text) and not any(FOOTER.match(each.text) for each in rows)
        if row.data & shape.typed and not (is_apart or is_stray or clashes):
            is_worded = is_worded and row.label.endswith(":")  # Not "Printed mug,,,7".
        if is_worded or _is_summary(row):
            return is_thin or clashes or (is_apart and len(row.filled) < max(2, len(shape.filled)))
        if is_stray and is_apart:
            # A row with a value too many or too few is a fault, wherever it stands.
            return clashes or not row.data & shape.typed
        words = len(row.label.split()) if len(row.filled) == 1 else 0
        return (clashes and words > 1 and len(shape.filled) > 1) or (
            is_thin and is_apart and (clashes or words > 5)
        )

    def _is_apart(self, row: TextRow) -> bool:
        """Whether it follows an empty line."""
        gaps = self.grid.blank_lines
        at = bisect_right(gaps, row.line - 1)
        return bool(at) and gaps[at - 1] == row.line - 1

    def _head(self) -> list[TextRow]:
        first = self.spool.blocks[:1]
        rows = [row for b in first for row in rows_of(self.spool.numbered(b).head(SAMPLE_ROWS))]
        return [row for row in rows if row.filled]

    def _tail(self) -> list[TextRow]:
        frames = (self.spool.numbered(b).tail(MAX_FOOTER_LENGTH) for b in self.spool.blocks[-2:])
        rows = [row for frame in frames for row in rows_of(frame)]
        return _in_order([*rows, *self.strays.values()])[-MAX_FOOTER_LENGTH:]

    def _rows_on(self, lines: set[int]) -> list[TextRow]:
        rows = [row for line, row in self.strays.items() if line in lines]
        for block in self.spool.blocks if lines else ():
            own = self.spool.lines(block)
            if any(own[0] <= line <= own[-1] for line in lines):
                rows += rows_of(self.spool.numbered(block).filter(pl.col("line").is_in(lines)))
        return _in_order(rows)


def _is_summary(row: TextRow) -> bool:
    cells = row.filled.values()
    return bool(cells and SUMMARY.fullmatch(row.label)) or any(map(BALANCE.fullmatch, cells))


def _is_only_a_total(row: TextRow) -> bool:
    """Such as "Total,7" under four columns, and not a row that a stray delimiter has split."""
    label, at = label_of(row)
    others = (cell for n, cell in row.filled.items() if n != at and n not in row.data)
    is_bare = all(map(FILLER.fullmatch, others))
    return label is TotalLabel.SURE or (is_bare and label is TotalLabel.WORD)


def _in_order(rows: Iterable[TextRow]) -> list[TextRow]:
    return sorted(rows, key=lambda row: row.line)
