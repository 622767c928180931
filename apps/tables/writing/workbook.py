"""XLSX. A value that a cell would round or shift is written as text."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

from apps.core.errors import Refusal
from apps.tables.writing.chunks import CHUNK_BYTES
from apps.tables.writing.values import as_text, survives_a_double

MAX_ROWS = 1_048_575  # Below the header.
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
EXPORT_PROPERTY = "Exported by Bulkhead"  # Tells an import that text cells are meant as they are.
WAY_OUT = "Export as csv or jsonl instead."


def write_xlsx(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    import xlsxwriter  # type: ignore[import-untyped]

    if len(columns) > MAX_COLUMNS:
        raise Refusal(f"A sheet holds at most {MAX_COLUMNS:,} columns. {WAY_OUT}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.xlsx")
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(path, options)
        _Sheet(book, columns).fill(rows)
        book.close()
        with path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk


class _Sheet:
    def __init__(self, book: Any, columns: Sequence[str]) -> None:
        book.set_custom_property(EXPORT_PROPERTY, True)
        self.columns, self.sheet = columns, book.add_worksheet()
        self.style = cache(lambda code: book.add_format({"num_format": code}))
        self.sheet.set_row(0, None, book.add_format({"bold": True}))
        self.sheet.set_column(0, max(len(columns) - 1, 0), 20)
        self.sheet.freeze_panes(1, 0)

    def fill(self, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._write_row(0, self.columns)
            for number, row in enumerate(rows, start=1):
                if number > MAX_ROWS:
                    raise Refusal(f"A sheet holds at most {MAX_ROWS:,} rows. {WAY_OUT}")
                self._write_row(number, row)
        except BaseException:
            self.sheet.row_data_fh.close()
            raise

    def _write_row(self, row: int, values: Sequence[Any]) -> None:
        for column, value in enumerate(values):
            if isinstance(value, bool):
                self.sheet.write_boolean(row, column, value)
            elif isinstance(value, int | float | Decimal) and survives_a_double(value):
                self.sheet.write_number(row, column, float(value), self.style(_digits(value)))
            elif isinstance(value, date | time) and (code := _clock(value)):
                self.sheet.write_datetime(row, column, value, self.style(code))
            elif value is not None:
                self._write_text(row, column, as_text(value))

    def _write_text(self, row: int, column: int, text: str) -> None:
        # Excel counts an emoji as two characters.
        if len(text) > MAX_CELL_LENGTH // 2 and len(text.encode("utf-16-le")) > 2 * MAX_CELL_LENGTH:
            raise Refusal(
                f"Row {row:,} of column {self.columns[column]} is longer than the "
                f"{MAX_CELL_LENGTH:,} characters that a cell holds. {WAY_OUT}"
            )
        self.sheet.write_string(row, column, text, self.style("@") if row else None)


def _digits(value: int | float | Decimal) -> str:
    """A number format that shows every digit, where the default would show 1.2E+11."""
    if isinstance(value, float):
        return "General"
    decimals = len(as_text(value).partition(".")[2])
    return "General" if decimals > 30 else f"0.{'0' * decimals}".rstrip(".")


def _clock(value: date | time) -> str | None:
    """The number format, or None: a cell has no zone, no microseconds and no years before 1900."""
    if isinstance(value, datetime | time) and (value.tzinfo or value.microsecond):
        return None
    if isinstance(value, time):
        return "hh:mm:ss"
    if value.year <= 1900:
        return None
    return "yyyy-mm-dd hh:mm:ss" if isinstance(value, datetime) else "yyyy-mm-dd"
