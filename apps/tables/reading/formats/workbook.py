"""Read one sheet of an XLSX, XLS or ODS workbook."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from typing import BinaryIO
from zipfile import ZipFile

from xlrd import colname

from apps.core import hints
from apps.core.errors import Refusal
from apps.tables.reading import limits
from apps.tables.reading.columns import name_columns
from apps.tables.reading.formats.cells import (
    Book,
    Duration,
    Error,
    Merge,
    Number,
    Percentage,
    Time,
    TypedCell,
    Values,
    Worksheet,
    check_cells,
)
from apps.tables.reading.formats.delimited import PADDING
from apps.tables.reading.formats.ods import OdsBook
from apps.tables.reading.formats.xls import XlsBook
from apps.tables.reading.formats.xlsx import XlsxBook
from apps.tables.reading.header import SAMPLE_ROWS, TextRow, find_header
from apps.tables.reading.messages import listed, quoted
from apps.tables.reading.options import ReadContext
from apps.tables.reading.source import SourceFile
from apps.tables.reading.spool import FormatHints, RawTable, Spool, is_long_number
from apps.tables.reading.values import CURRENCY, MONEY_NAME

#: Headers over numbers that name something.
LABEL = re.compile(
    r"(?i:(\b|_)(id|no|nr|n[º°]|code|ref|year|week|zip|sku)\.?$|number$)|#|[a-z]I[dD]$"
)
TYPED_AMOUNT = re.compile(rf"(?!0\d)[-+(]?({CURRENCY})?\s?-?\d[\d.,'\s]*({CURRENCY}|%)?[-)]?")
DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d\d(\d\d)?")


def read_workbook(
    source: SourceFile, kind: str, context: ReadContext, scratch: BinaryIO
) -> RawTable:
    with _refusing_damage(source.name, kind):
        book = _open(source.file, source.name, kind)
        name, sheet = _choose_sheet(
            book, context.sheet or _usual_sheet(book, context.remembered.sheet)
        )
    if sheet.uncalculated:
        line, column = sheet.uncalculated
        raise Refusal(
            f"Cell {colname(column)}{line} has a formula that was never calculated. Open the "
            "workbook in Excel or LibreOffice, then recalculate and save it. LibreOffice needs "
            "Data > Calculate > Recalculate Hard."
        )
    notes, names = [], list(book.visible)
    if len(names) > 1 and not context.sheet:
        others = listed(other for other in names if other != name)
        way_out = f"{hints.option('sheet')} chooses another: {others}."
        notes.append(f"Read the sheet {quoted(name)}. {way_out}")
    limits.check_width(len(sheet.columns))
    merged = MergedCells(sheet)
    guarded = _guard(sheet.rows, source.name, kind)
    rows = merged.uncover(_number_rows(guarded, sheet, source, is_export=book.is_export))
    wanted = context.header_line or (1 if book.is_export else context.header_line)
    sample = list(islice(rows, (wanted or 0) + SAMPLE_ROWS))
    headings = merged.join_headings([TextRow(*row) for row in sample], context)
    header = find_header(headings, context.model_copy(update={"header_line": wanted}), notes)
    headers = [header.filled.get(n, "") for n in range(len(sheet.columns))]
    body = _SheetBody(len(headers), "." if book.is_export else context.decimal or ".")
    spool = Spool(scratch, len(headers))
    below = (row for row in chain(sample, rows) if row[0] > header.line)
    spool.add_rows(body.take(merged.fill(below, headers)))
    notes += merged.notes(headers)
    return RawTable(
        headers,
        spool,
        body.hints(is_export=book.is_export),
        notes,
        is_report=not book.is_export,
        blank_lines=body.blank_lines,
        header_line=header.line,
    )


def filled_sheets(file: BinaryIO, name: str, kind: str) -> list[str]:
    with _refusing_damage(name, kind):
        book = _open(file, name, kind)
        return [sheet for sheet, shown in book.visible.items() if shown and book.has_values(sheet)]


def _open(file: BinaryIO, name: str, kind: str) -> Book:
    size = file.seek(0, 2)
    unpacked = size if kind == "xls" else sum(part.file_size for part in ZipFile(file).infolist())
    limits.check_unpacked(name, size, unpacked, limits.UNPACKED_WORKBOOK_BYTES)
    file.seek(0)
    return XlsBook(file) if kind == "xls" else OdsBook(file) if kind == "ods" else XlsxBook(file)


@contextmanager
def _refusing_damage(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:  # The parsers meet damage with errors of every class.
        raise Refusal(
            f"{name} is not an {kind.upper()} workbook, or is damaged. Save it as .xlsx or CSV."
        ) from error


def _usual_sheet(book: Book, usual: str | None) -> str | None:
    """The sheet that the table's last file was read from. An only sheet may have a new name."""
    is_only = sum(book.visible.values()) == 1 and usual not in book.visible
    return None if is_only else usual


def _choose_sheet(book: Book, wanted: str | None) -> tuple[str, Worksheet]:
    choices = f"{hints.option('sheet')} can be {listed(book.visible)}"
    if wanted:
        for name in sorted(book.visible, key=lambda name: name != wanted):
            if name.casefold().strip() == wanted.casefold().strip():
                return name, book.sheet(name)
        raise Refusal(f"There is no sheet {quoted(wanted)}. {choices}.", field="sheet")
    narrow = None  # A sheet of one column is more often a cover page than the data.
    for name in filter(book.visible.get, book.visible):
        sheet = book.sheet(name)
        if len(sheet.columns) > 1:
            return name, sheet
        narrow = narrow or ((name, sheet) if sheet.columns else None)
    if not narrow:
        raise Refusal(f"No visible sheet has any values. {choices}.", field="sheet")
    return narrow


def _guard(rows: Iterable[Values], name: str, kind: str) -> Iterator[Values]:
    with _refusing_damage(name, kind):
        yield from rows


def _number_rows(
    rows: Iterator[Values], sheet: Worksheet, source: SourceFile, *, is_export: bool
) -> Iterator[tuple[int, Values]]:
    for line, row in enumerate(rows, start=1):
        values = row[sheet.columns.start : sheet.columns.stop]
        if not is_export:
            values = [v.strip(PADDING) or None if type(v) is str else v for v in values]
        yield line, values + [None] * (len(sheet.columns) - len(values))
        if line % 10_000 == 0:
            source.report(0.5 * line / sheet.height)


class _SheetBody:
    """The rows below the header, and what their cells say about each column."""

    def __init__(self, width: int, point: str) -> None:
        self.point = point  # Stored numbers are spelled like those that were typed as text.
        self.kinds: list[set[type]] = [set() for _ in range(width)]
        self.with_decimals: set[int] = set()
        self.blank_lines = array("q")

    def take(self, rows: Iterator[tuple[int, Values]]) -> Iterator[tuple[int, Values]]:
        for line, values in rows:
            if values.count(None) == len(values):
                self.blank_lines.append(line)
                continue
            for column, value in enumerate(values):
                if value is None:
                    continue
                kind = type(value)
                if kind is str and "\0" in value:
                    raise Refusal(
                        f"Line {line:,} has a NUL character, which PostgreSQL cannot store."
                    )
                if issubclass(kind, Number) and "." in value:
                    self.with_decimals.add(column)
                    values[column] = value.replace(".", self.point)
                self.kinds[column].add(TypedCell if kind is str and is_long_number(value) else kind)
            yield line, values

    def hints(self, *, is_export: bool) -> list[FormatHints]:
        return [
            FormatHints(
                decimal_point=column in self.with_decimals and self.point == ".",
                stored_as_text=is_export and kinds <= {str},
                type=self._type(kinds - {Error}),
            )
            for column, kinds in enumerate(self.kinds)
        ]

    @staticmethod
    def _type(kinds: set[type]) -> str | None:
        if Duration in kinds and kinds <= {Duration, Time}:
            return "interval"
        return "numeric" if Percentage in kinds and kinds <= {Percentage, Number} else None


class MergedCells:
    """A merged cell holds its value once, at its top left. This gives it to the cells covered."""

    def __init__(self, sheet: Worksheet) -> None:
        self.starting: dict[int, list[Merge]] = {}
        left, right, area = sheet.columns.start, sheet.columns.stop, 0
        for lines, columns in sheet.merges:
            if columns.start in sheet.columns:
                lines = range(lines.start, min(lines.stop, sheet.height + 1))
                columns = range(columns.start - left, min(columns.stop, right) - left)
                self.starting.setdefault(lines.start, []).append(Merge(lines, columns))
                area += len(lines) * max(1, len(columns))
        check_cells(area)
        self.repeated: set[int] = set()
        self.counted_once: set[int] = set()

    def uncover(self, rows: Iterable[tuple[int, Values]]) -> Iterator[tuple[int, Values]]:
        """Some programs leave values under a merged cell, where the sheet does not show them."""
        merges: list[Merge] = []
        for line, values in rows:
            merges = [merge for merge in merges if line in merge.lines]
            merges += self.starting.get(line, [])
            for lines, columns in merges:
                for column in columns[1:] if line == lines.start else columns:
                    values[column] = None
            yield line, values

    def join_headings(self, sample: list[TextRow], context: ReadContext) -> list[TextRow]:
        """Make one row of names from group headings and the row below: Q1 over Sales, Q1 Sales."""
        rows = [self._narrow_title(row) for row in sample]
        covering: list[Merge] = []
        wanted = context.header_line or context.remembered.header_line
        for upper_index, lower_index in pairwise(range(len(rows))):
            upper, lower = rows[upper_index], rows[lower_index]
            merges = [m for m in covering if upper.line in m.lines]
            merges += self.starting.get(upper.line, [])
            if upper.line != wanted and _heads(upper, lower, merges, rows[lower_index + 1 :]):
                own_names = name_columns(list(lower.filled.values()), context.existing)
                if context.existing.keys() >= set(own_names):
                    break  # The table knows the columns by their own names.
                groups = dict(upper.filled)
                for _, columns in merges:
                    under = (n for n in lower.filled if n in columns)
                    groups |= dict.fromkeys(under, upper.filled.get(columns.start, ""))
                names = [
                    f"{groups.get(n, '')} {lower.filled.get(n, '')}".strip() or None
                    for n in range(len(lower.cells))
                ]
                rows[lower_index], covering = TextRow(lower.line, names), merges
                rows[upper_index] = TextRow(0, [])
            elif covering:
                break
        return [row for row in rows if row.line]

    def _narrow_title(self, row: TextRow) -> TextRow:
        """A cell that is merged across the table is a row of one field, as a title is in CSV."""
        spans = (len(merge.columns) for merge in self.starting.get(row.line, []))
        return TextRow(row.line, row.cells[:1]) if len(row.cells) in spans else row

    def fill(
        self, rows: Iterable[tuple[int, Values]], headers: Sequence[str]
    ) -> Iterator[tuple[int, Values]]:
        """Repeat a label in each row that it covers. An amount would then be counted again."""
        labels: dict[int, tuple[range, str]] = {}
        for line, values in rows:
            for column, (lines, label) in labels.items():
                if line in lines and values[column] is None and any(values):
                    values[column] = label
                    self.repeated.add(column)
            for lines, columns in self.starting.get(line, ()):
                column = columns.start
                if len(lines) > 1 and (value := values[column]):
                    if _is_label(value, column, headers[column]):
                        labels[column] = lines, value
                    else:
                        self.counted_once.add(column)
            yield line, values

    def notes(self, headers: Sequence[str]) -> Iterator[str]:
        for columns, outcome in (
            (self.repeated, "A label that is merged down is repeated in each of its rows"),
            (self.counted_once, "A number that is merged down is given to its first row only"),
        ):
            if columns:
                yield f"{outcome}, in {listed(headers[n] for n in sorted(columns))}."


def _heads(upper: TextRow, lower: TextRow, merges: list[Merge], below: list[TextRow]) -> bool:
    merges = [merge for merge in merges if merge.columns.start in upper.filled]
    groups = [m for m in merges if sum(n in m.columns for n in lower.filled) > 1]
    is_title = len(upper.filled) == 1 and min(upper.filled) <= min(lower.filled, default=0)
    if not groups or is_title or not lower.could_be_header:
        return False
    # A cell that is merged down, or has nothing below it, shows that the header has two rows.
    return bool(upper.filled.keys() - lower.filled.keys()) or lower.heads(below)


def _is_label(value: str, column: int, header: str) -> bool:
    if isinstance(value, Number) or TYPED_AMOUNT.fullmatch(value):
        leads = column == 0 and not MONEY_NAME.search(header.lower())
        is_name = value.isdecimal() and (leads or bool(LABEL.search(header)))
        return is_name or bool(DOTTED_DATE.fullmatch(value))
    return not isinstance(value, Duration)
