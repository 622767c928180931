"""An OpenDocument workbook. Each cell has its value and the text that is shown for it.

calamine drops that text, and with it errors, zeros in codes and merged cells.
"""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import BinaryIO
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from apps.core.errors import Refusal
from apps.tables.reading.formats.cells import (
    Error,
    Merge,
    TypedCell,
    Values,
    Worksheet,
    check_cells,
    find_uncalculated,
    is_code,
    spell_date,
    spell_number,
    spell_time,
)

OFFICE, STYLE, TABLE, TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)
CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
THOUSANDS_MARK = re.compile(r"(?<=\d)[,.'\u2019\xa0\u202f](?=(\d\d,)*\d{3}(?!\d))")
CELL_CHARACTERS = 32_767


class OdsBook:
    is_export = False

    def __init__(self, file: BinaryIO) -> None:
        archive = ZipFile(file)
        if b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise Refusal("The workbook has a password. Save a copy without one.")
        about = archive.read("meta.xml") if "meta.xml" in archive.namelist() else b""
        is_calculated = re.search(rb"generator>[^<]*Office", about)
        self.visible: dict[str, bool] = {}
        self.sheets: dict[str, Worksheet] = {}
        hidden, table = set(), _Table(0)
        for _, node in iterparse(archive.open("content.xml")):
            if node.tag == f"{TABLE}table-row":
                table.add(node)
                node.clear()
            elif (
                node.tag == f"{STYLE}style" and node.find(f"*[@{TABLE}display='false']") is not None
            ):
                hidden.add(node.get(f"{STYLE}name"))
            elif node.tag == f"{TABLE}table" and (name := node.get(f"{TABLE}name")):
                self.visible[name] = node.get(f"{TABLE}style-name") not in hidden
                uncalculated = None if is_calculated else find_uncalculated(table.formulas)
                self.sheets[name] = Worksheet.of(table.rows, table.merges, uncalculated)
                table = _Table(table.cells)
                node.clear()

    def has_values(self, name: str) -> bool:
        return bool(self.sheets[name].columns)

    def sheet(self, name: str) -> Worksheet:
        return self.sheets[name]


class _Table:
    def __init__(self, cells_before: int) -> None:
        self.rows: list[Values] = []
        self.merges: list[Merge] = []
        self.formulas: list[tuple[int, int, bool]] = []
        self.line, self.width = 1, 0
        self.cells = self.cells_before = cells_before  # All the sheets are in memory together.

    def add(self, node: Element) -> None:
        """Empty rows and cells are repeated to the edge of the sheet, so are only counted."""
        row: Values = []
        line, column, height = self.line, 0, _count(node, "rows-repeated")
        self.line += height
        for cell in node:
            repeats = _count(cell, "columns-repeated")
            value = _spell(cell) if cell.tag == f"{TABLE}table-cell" else None
            if f"{TABLE}formula" in cell.attrib:
                is_blank = not value or not value.strip("0.")
                self.formulas.append((line, column, is_blank))
            if value:
                self.width = max(self.width, column + repeats)
                self.cells = self.cells_before + (self.line - 1) * self.width
                check_cells(self.cells)
                row += [None] * (column - len(row)) + [value] * repeats
                down, across = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
                if down * across > 1:
                    self.merges.append(
                        Merge(range(line, line + down), range(column, column + across))
                    )
            column += repeats
        if row:
            self.rows += [[]] * (line - 1 - len(self.rows)) + [row] * height


def _count(node: Element, name: str) -> int:
    return max(1, int(node.get(f"{TABLE}number-{name}", 1)))


def _spell(cell: Element) -> str | None:
    shown = "\n".join("".join(_texts(part)) for part in cell if part.tag == f"{TEXT}p")
    kind = cell.get(f"{OFFICE}value-type")
    if cell.get(CALC_TYPE) == "error":
        return Error(shown if shown.startswith("#") else "#VALUE!")  # For the likes of Err:502.
    if kind in ("float", "currency", "percentage"):
        return _spell_number(cell.attrib[f"{OFFICE}value"], kind, shown)
    if kind == "boolean":
        return TypedCell(cell.attrib[f"{OFFICE}boolean-value"].lower())
    if kind == "date":
        return spell_date(cell.attrib[f"{OFFICE}date-value"], shows_time=":" in shown)
    if kind == "time" and (parts := DURATION.fullmatch(cell.attrib[f"{OFFICE}time-value"])):
        days, hours, minutes, seconds = (float(part or 0) for part in parts.groups()[1:])
        length = timedelta(days, round(seconds, 3), hours=hours, minutes=minutes)
        return spell_time(-length if parts[1] else length)
    return shown or cell.get(f"{OFFICE}string-value")


def _spell_number(stored: str, kind: str, shown: str) -> str:
    number = int(stored) if stored.lstrip("-").isdecimal() else float(stored)
    digits, last = re.sub(r"\D", "", shown), re.search(r"[.,](\d+)\D*$", shown)
    if kind != "percentage" and last:
        padded = format(abs(number), f".{len(last[1])}f")
        if abs(int(digits) - int(padded.replace(".", ""))) <= 1 and (number or not int(digits)):
            return spell_number(number, len(last[1]))
    is_whole = kind == "float" and stored.isdecimal() and "E+" not in shown
    has_all_digits = stored in digits or shown.isalpha()
    if is_whole and has_all_digits and is_code(THOUSANDS_MARK.sub("", shown.strip())):
        return shown
    return spell_number(number, is_percentage=kind == "percentage")


def _texts(node: Element) -> Iterator[str]:
    if node.tag == f"{TEXT}s":
        yield " " * min(int(node.get(f"{TEXT}c", 1)), CELL_CHARACTERS)
    yield {f"{TEXT}tab": "\t", f"{TEXT}line-break": "\n"}.get(node.tag, node.text or "")
    for child in node:
        yield from _texts(child)
        yield child.tail or ""
