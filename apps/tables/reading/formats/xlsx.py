"""An XLSX workbook: calamine's cells, and what it leaves out, read from the XML.

It returns errors and uncalculated formulas as empty cells, rounds long integers, ignores number
formats, and allocates every cell up to the farthest one.
"""

import re
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Any, BinaryIO
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from apps.tables.reading.formats.cells import (
    BUILT_IN,
    Error,
    Merge,
    NumberFormat,
    TypedCell,
    Values,
    Worksheet,
    check_cells,
    find_uncalculated,
    spell_number,
    too_large,
)
from apps.tables.writing import EXPORT_PROPERTY, as_text

PREFIX = r"(?:[a-z0-9]+:)?"
ROW = rf"<{PREFIX}row(?:\s[^>]*|/)?>"
CELL = rf"(?s)<{PREFIX}c(?:\s[^>]*)?/>|<{PREFIX}c(?:\s[^>]*)?>.*?</{PREFIX}c>"
LAST_END = re.compile(rf"(?s).*(?:</{PREFIX}c>|{ROW})".encode())
FORMULA, EMPTY_TEXT = rf"<{PREFIX}f[\s/>]", rf"<{PREFIX}is>(?:<[^>]*>)*</{PREFIX}is>"
VALUE = rf"<{PREFIX}v>([^<]+)<"
STYLES, LINKS = "xl/styles.xml", "xl/_rels/workbook.xml.rels"
SMALL_PART_BYTES = 64 * 1024**2


class XlsxBook:
    def __init__(self, file: BinaryIO) -> None:
        self.archive = ZipFile(file)
        self.settings, self.links = self._parse("xl/workbook.xml"), self._parse(LINKS)
        self.formats = self._read_formats()
        file.seek(0)
        self.book = CalamineWorkbook.from_filelike(file)
        self.visible = {
            meta.name: meta.visible == SheetVisibleEnum.Visible
            for meta in self.book.sheets_metadata
            if meta.typ == SheetTypeEnum.WorkSheet
        }
        self.is_export = EXPORT_PROPERTY in self.book.workbook_properties.custom_properties

    def has_values(self, name: str) -> bool:
        return any(len(cells) for cells in self._cells(name))

    def sheet(self, name: str) -> Worksheet:
        special = self._special_cells(name)
        cells = self.book.get_sheet_by_name(name)
        (_, left), (bottom, right) = cells.start or (0, 0), cells.end or (-1, -1)
        merges = [
            Merge(range(start[0] + 1, end[0] + 2), range(start[1], end[1] + 1))
            for start, end in cells.merged_cell_ranges or []
        ]
        rows = self._rows(cells, special.sort("line").iter_rows())
        return Worksheet(
            rows, bottom + 1, range(left, right + 1), merges, self._uncalculated(special)
        )

    def _rows(self, cells: CalamineSheet, special: Iterator[tuple[Any, ...]]) -> Iterator[Values]:
        if not cells.start:
            return
        margin: Values = [None] * cells.start[1]
        cell = next(special, None)
        for line, values in enumerate(cells.iter_rows(), start=1):
            row: list[Any] = margin + [None if value == "" else value for value in values]
            while cell and cell[0] <= line:
                _, column, kind, style, value, _ = cell
                if column < len(row):
                    row[column] = self._correct(row[column], kind, style, value)
                cell = next(special, None)
            yield [v if v is None or isinstance(v, str) else _spell(v) for v in row]

    def _correct(self, read: Any, kind: str, style: str, value: str | None) -> Any:
        number_format = self.formats.get(style)
        if kind == "n" and value:
            number = int(value) if value.lstrip("-").isdecimal() else float(value)
            return number_format.spell(number) if number_format else spell_number(number)
        if kind == "e" and value:
            return Error(value)
        if read is None:
            return "" if kind == "inlineStr" else None
        return number_format.spell_text(read) if number_format and type(read) is str else read

    def _special_cells(self, name: str) -> pl.DataFrame:
        """The cells of which calamine gives less than the whole truth."""
        styles = "|".join(self.formats) or "none"
        special = rf"""\st=["']e["']|\ss=["'](?:{styles})["']|v>-?[0-9]{{16}}|{EMPTY_TEXT}"""
        xml, frames, height, width = pl.col("xml"), [], 0, 0
        for cells in self._cells(name):
            height = max([height, *cells["line"].top_k(1)])
            width = max([width, *cells["column"].top_k(1) + 1])
            check_cells(height * width)
            frames.append(
                cells.filter(xml.str.contains(f"{special}|{FORMULA}")).select(
                    pl.col("line", "column").cast(pl.UInt32),
                    kind=xml.str.extract(_attribute("t", r"\w+")).fill_null("n"),
                    style=xml.str.extract(_attribute("s", "[0-9]+")).fill_null("0"),
                    value=xml.str.extract(VALUE),
                    is_formula=xml.str.contains(FORMULA),
                )
            )
        return pl.concat(frames)

    def _uncalculated(self, special: pl.DataFrame) -> tuple[int, int] | None:
        formulas, value = special.filter("is_formula"), pl.col("value")
        unsaved = formulas.filter(value.is_null(), ~pl.col("kind").is_in(["str", "inlineStr"]))
        if len(unsaved):
            return unsaved["line"][0], unsaved["column"][0]
        if not len(formulas) or not self._is_from_a_library:
            return None
        is_blank = value.fill_null("0").is_in(["0", "0.0"])
        return find_uncalculated(formulas.select("line", "column", is_blank).iter_rows())

    @cached_property
    def _is_from_a_library(self) -> bool:
        """A library asks for a calculation on opening. Excel saves the order of its own."""
        if "xl/calcChain.xml" in self.archive.namelist():
            return False
        application = self.book.workbook_properties.application or ""
        return self._is_set("calcPr", "fullCalcOnLoad") or "POI" in application

    def _is_set(self, element: str, flag: str) -> bool:
        nodes = self.settings.iterfind(f"{{*}}{element}")
        return any(node.get(flag) in ("1", "true") for node in nodes)

    def _cells(self, name: str) -> Iterator[pl.DataFrame]:
        """The XML, line and column of each cell that is not empty, a chunk at a time."""
        rest, line, column = b"<row r='0'>", 0, -1
        with self.archive.open(self._path(name)) as part:
            while chunk := part.read(4 * 1024**2):
                if whole := LAST_END.match(rest := rest + chunk):
                    rest = rest[whole.end() :]
                    tags = pl.Series("xml", [whole[0].decode()]).str.extract_all(f"{ROW}|{CELL}")
                    cells = _locate(tags.explode(), line, column)
                    _, line, column = cells.row(-1)
                    yield cells.filter(pl.col("xml").str.contains(f"{VALUE}|{FORMULA}|is>"))
                rest = rest[-(1024**2) :]  # No cell is this long.

    def _path(self, name: str) -> str:
        sheets = self.settings.iterfind("{*}sheets/{*}sheet")
        node = {node.get("name"): node for node in sheets}[name]
        link = {key.rpartition("}")[2]: value for key, value in node.items()}["id"]
        target = {node.get("Id"): node.attrib["Target"] for node in self.links}[link]
        return target[1:] if target.startswith("/") else f"xl/{target}"

    def _read_formats(self) -> dict[str, NumberFormat]:
        """By the number of each style that has one."""
        # Only its style tells a date from a number, so styles that have gone missing are damage.
        linked = any(link.get("Target", "").endswith("styles.xml") for link in self.links)
        if not linked and STYLES not in self.archive.namelist():
            return {}
        styles, from_1904 = self._parse(STYLES), self._is_set("workbookPr", "date1904")
        codes = BUILT_IN | {
            int(node.attrib["numFmtId"]): node.get("formatCode", "")
            for node in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        formats = {
            number: NumberFormat(code, from_1904=from_1904)
            for number, code in codes.items()
            if code not in ("General", "@", "0")
        }
        used = (int(xf.get("numFmtId", 0)) for xf in styles.iterfind("{*}cellXfs/{*}xf"))
        return {str(n): formats[number] for n, number in enumerate(used) if number in formats}

    def _parse(self, path: str) -> ElementTree.Element:
        if self.archive.getinfo(path).file_size > SMALL_PART_BYTES:
            raise too_large(f"has more than {SMALL_PART_BYTES >> 20} MB of styles or settings")
        return ElementTree.fromstring(self.archive.read(path))


def _spell(value: Any) -> str:
    return spell_number(value) if type(value) is float else TypedCell(as_text(value))


def _locate(tags: pl.Series, line: int, column: int) -> pl.DataFrame:
    """A row or a cell with no address follows the one before it. Power BI writes them so."""
    is_row, address = tags.str.contains(f"^{ROW}"), tags.str.extract(_attribute("r", r"\w+"))
    letters = address.str.extract("^([A-Z]{1,3})[0-9]")
    numbers = {each: _column_number(each) - 1 for each in letters.unique().drop_nulls()}
    columns = letters.replace_strict(numbers, default=None, return_dtype=pl.Int64).set(is_row, -1)
    lines = address.str.extract("([0-9]+)$").cast(pl.Int64)

    def counted(stated: pl.Series, steps: pl.Series, start: int) -> pl.Series:
        count = steps.cast(pl.Int64).cum_sum()
        return count + (stated - count).forward_fill().fill_null(start)

    places = {"line": counted(lines, is_row, line), "column": counted(columns, ~is_row, column)}
    return pl.DataFrame({"xml": tags, **places})


def _attribute(name: str, pattern: str) -> str:
    return rf"""^[^>]*\s{name}=["']({pattern})["']"""


def _column_number(letters: str) -> int:
    return reduce(lambda number, letter: number * 26 + ord(letter) - 64, letters, 0)
