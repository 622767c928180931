"""An Excel 97 to 2003 workbook. Unlike calamine, xlrd gives its errors and number formats."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

import olefile
import xlrd

from apps.core.errors import Refusal
from apps.tables.reading.formats.cells import (
    BUILT_IN,
    Error,
    Merge,
    NumberFormat,
    TypedCell,
    Worksheet,
    find_uncalculated,
)

PASSWORD = "The workbook has a password. Save a copy without one."
BEGINNING, WORKSHEET, FORMULA = 0x0809, b"\x10\0", 0x0006
BLANK_RESULTS = (bytes(8), b"\3\0\0\0\0\0\xff\xff")  # 0, and empty text.


class XlsBook:
    is_export = False

    def __init__(self, file: BinaryIO) -> None:
        # xlrd can open the container too, but never ends on some spoiled ones.
        container = olefile.OleFileIO(file, raise_defects=olefile.DEFECT_INCORRECT)
        if container.exists("EncryptedPackage"):
            raise Refusal(PASSWORD)
        self.stream = container.openstream(
            "Workbook" if container.exists("Workbook") else "Book"
        ).read()
        self.is_from_a_library = not container.exists("\x05SummaryInformation")
        try:
            self.book = xlrd.open_workbook(
                file_contents=self.stream,
                formatting_info=True,
                on_demand=True,
                ragged_rows=True,
                logfile=io.StringIO(),
            )
        except xlrd.biffh.XLRDError as error:
            if "encrypted" in str(error):
                raise Refusal(PASSWORD) from None
            raise
        shown = (not hidden for hidden in self.book._sheet_visibility)  # type: ignore[attr-defined]
        self.visible = dict(zip(self.book.sheet_names(), shown, strict=True))
        from_1904 = bool(self.book.datemode)
        formats = {
            key: NumberFormat(each.format_str or BUILT_IN.get(key, ""), from_1904=from_1904)
            for key, each in self.book.format_map.items()
        }
        self.formats = [formats[style.format_key] for style in self.book.xf_list]

    def has_values(self, name: str) -> bool:
        return bool(self.sheet(name).columns)

    def sheet(self, name: str) -> Worksheet:
        cells = self.book.sheet_by_name(name)
        rows = [list(map(self._spell, row)) for row in cells.get_rows()]
        self.book.unload_sheet(name)
        merges = [
            Merge(range(top + 1, bottom + 1), range(left, right))
            for top, bottom, left, right in cells.merged_cells
        ]
        formulas = self._formulas(cells.number) if self.is_from_a_library else ()
        return Worksheet.of(rows, merges, find_uncalculated(formulas))

    def _spell(self, cell: xlrd.sheet.Cell) -> str | None:
        if cell.value == "":
            return None
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return Error(xlrd.error_text_from_code.get(int(cell.value), "#N/A"))
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return TypedCell("true" if cell.value else "false")
        number_format = self.formats[cell.xf_index or 0]
        if isinstance(cell.value, str):
            return number_format.spell_text(cell.value)
        return number_format.spell(cell.value)

    def _formulas(self, wanted: int) -> Iterator[tuple[int, int, bool]]:
        """xlrd gives a formula's result as if it had been typed, so look at the records."""
        at, sheet = 0, -1
        while at + 4 <= len(self.stream):
            kind, size = struct.unpack_from("<HH", self.stream, at)
            record, at = self.stream[at + 4 : at + 4 + size], at + 4 + size
            sheet += kind == BEGINNING and record[2:4] == WORKSHEET
            if kind == FORMULA and sheet == wanted:
                row, column, _, result = struct.unpack_from("<HHH8s", record)
                yield row + 1, column, result in BLANK_RESULTS
