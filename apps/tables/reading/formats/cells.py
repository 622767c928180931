"""What the readers of XLSX, XLS and ODS share: a sheet of cells, and how each is spelled as text.

A stored number is spelled as its format means it: as an amount, a code, a date or a time. A format
may add to what is stored, such as zeros, but it never rounds.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from operator import eq, ge, gt, le, lt, ne
from typing import NamedTuple, Protocol

from apps.core.errors import Refusal
from apps.tables.reading import limits
from apps.tables.reading.values import CURRENCY
from apps.tables.writing import DOUBLE_DIGITS, DOUBLE_LIMIT

Values = list[str | None]


class TypedCell(str):
    """The spelling of a value that the sheet holds as something other than text."""

    __slots__ = ()


class Number(TypedCell):
    __slots__ = ()


class Percentage(Number):
    __slots__ = ()


class Time(TypedCell):
    __slots__ = ()


class Duration(TypedCell):
    __slots__ = ()


class Error(TypedCell):
    __slots__ = ()


class Merge(NamedTuple):
    lines: range  # From 1.
    columns: range  # From 0.


@dataclass
class Worksheet:
    rows: Iterable[Values]  # From line 1 and column A. A row may stop at its last value.
    height: int
    columns: range  # From the first with a value to the last.
    merges: list[Merge]
    uncalculated: tuple[int, int] | None  # The line and column of a formula with no result.

    @classmethod
    def of(
        cls, rows: Sequence[Values], merges: list[Merge], uncalculated: tuple[int, int] | None
    ) -> "Worksheet":
        filled = {n for row in rows for n, value in enumerate(row) if value}
        columns = range(min(filled, default=0), max(filled, default=-1) + 1)
        return cls(rows, len(rows), columns, merges, uncalculated)


class Book(Protocol):
    visible: dict[str, bool]  # By the name of each worksheet.
    is_export: bool  # Bulkhead wrote it, so its text cells are meant as they are.

    def has_values(self, name: str) -> bool: ...

    def sheet(self, name: str) -> Worksheet: ...


def find_uncalculated(formulas: Iterable[tuple[int, int, bool]]) -> tuple[int, int] | None:
    """Among a library's formulas, each with its line, column and whether its result is 0 or empty.

    A library saves those in place of a result unless it is given one. So they are believed only
    in a column that has other results too.
    """
    first: dict[int, int | None] = {}
    for line, column, is_blank in formulas:
        first[column] = first.get(column, line) if is_blank else None
    return min(((line, column) for column, line in first.items() if line), default=None)


def check_cells(count: int) -> None:
    if count > limits.SHEET_CELLS:
        raise too_large(f"spans more than {limits.SHEET_CELLS:,} cells")


def too_large(problem: str) -> Refusal:
    return Refusal(f"The workbook {problem}, which is the limit. Save the sheet as CSV.")


TOKEN = re.compile(r'(?is)"[^"]*"|[\\_*].|\[[^\]]*\]|general|standard|.')
PLACEHOLDERS = {"0": "0", "#": "", "?": "", "general": ""}  # With what each shows for no digit.
CONDITION = re.compile(r"\[([<>=]+) *(-?[0-9]+\.?[0-9]*)\]")
COMPARISONS = {"<": lt, "<=": le, "=": eq, "<>": ne, ">=": ge, ">": gt}
#: Decimals, thousands, percentages, exponents, fractions and currencies.
ARITHMETIC = re.compile(r"^[^.]*\.[^.]*$|[,%]|e[-+]|[?#]/|\[\$[^-]")
GROUPED_BY_HAND = re.compile(r"^[^0#]*(#+[\s.,'\u2019])+#[#0]{2}[^0#]*$")
SHOWN_CURRENCY = (
    rf"{CURRENCY}|[A-Z]*[$¢¤฿\u20a0-\u20c0\uffe5]|R[sMp]?|Kr|S?Fr|S/|Bs|Ksh|AED|ARS|CLP|COP"
    "|EGP|HKD|HUF|IDR|ILS|KES|KRW|MYR|NGN|PEN|PHP|PKR|RMB|RON|RUB|SAR|SGD|THB|TRY|TWD|UAH|VND"
)
#: A whole number with at most a sign, a currency before it and a unit after it.
AMOUNT = re.compile(
    rf"(?!\+\d{{10}})[^\w#]*?((?:{SHOWN_CURRENCY})\.?\W*\d+|0|[1-9]\d*|\d+(?=\s[^\W\d]))"
    r"(?!-\w)\D*((?<=m)[23])?"
)
#: The formats that a workbook names by number alone, as far as they matter here.
BUILT_IN = {
    **dict.fromkeys((2, 4, 7, 8, 39, 40, 43, 44), "0.00"),
    **dict.fromkeys((9, 10), "0%"),
    **dict.fromkeys((*range(14, 18), *range(27, 32), 34, 35, 36, *range(50, 59)), "y-m-d"),
    **dict.fromkeys((*range(18, 22), 32, 33), "h:m"),
    **dict.fromkeys((45, 46, 47), "[h]:m"),
    22: "y-m-d h:m",
}
DAY = timedelta(days=1)


class NumberFormat:
    def __init__(self, code: str, *, from_1904: bool = False) -> None:
        self.epoch = datetime.fromisoformat("1904-01-01" if from_1904 else "1899-12-30")
        self.sections: list[list[str]] = [[]]
        for token in TOKEN.findall(code):
            if token == ";":
                self.sections.append([])
            else:
                self.sections[-1].append(token)
        self.text = next((section for section in self.sections if "@" in section), ["@"])
        self.sections = [section for section in self.sections if "@" not in section] or [["0"]]
        marks = "".join(token.lower() for token in self.sections[0] if len(token) == 1)
        marks = re.sub("am/pm|a/p", "h", marks)
        is_figure = re.search("[0#?]", re.sub(r"s[.,]0+", "", marks))
        clock = "" if is_figure else marks  # A library may leave a unit unquoted: 0.0 days.
        self.is_elapsed = any(re.fullmatch(r"(?i)\[[hms]+\]", t) for t in self.sections[0])
        self.has_day = bool(re.search("[yd]|mmm|^[^hs]*m[^hs]*$", clock)) and not self.is_elapsed
        self.has_hour, self.has_second = "h" in clock, "s" in clock
        self.is_percentage = "%" in marks
        decimals = re.search(r"^[^.]*\.(0+)[^.,e%]*$", marks)
        self.places = len(decimals[1]) if decimals else 0
        self.may_be_code = not any(map(_is_arithmetic, self.sections)) and any(
            len(section) > 1 or _literal(section[0]) not in ("0", "General")
            for section in filter(None, self.sections)
        )

    def spell(self, number: float) -> str:
        if self.is_elapsed or self.has_day or self.has_hour or self.has_second:
            with suppress(OverflowError, ValueError):
                return self._spell_moment(number)
        elif self.may_be_code and number >= 0 and number % 1 == 0:
            shown = self._show(int(number))
            if is_code(shown):
                return shown
        return spell_number(number, self.places, is_percentage=self.is_percentage)

    def spell_text(self, text: str) -> str:
        return "".join(text if token == "@" else _literal(token) for token in self.text)

    def _spell_moment(self, days: float) -> str:
        length = timedelta(milliseconds=round(days * 86_400_000))
        if self.is_elapsed or not (self.has_day or self.has_hour):
            return spell_duration(length)
        if 0 <= days < 1 or (days < 10_000 and not self.has_day):
            return spell_time(length)
        if self.epoch.year < 1900 and 0 < days < 60:
            length += DAY  # Excel counts a 29 February 1900.
        return spell_date((self.epoch + length).isoformat(), shows_time=self.has_hour)

    def _show(self, number: int) -> str:
        section = self._section(number)
        places = [n for n, token in enumerate(section) if token.lower() in PLACEHOLDERS]
        has_figures = any(t.lower() in PLACEHOLDERS for each in self.sections for t in each)
        if not places and (has_figures or len(self.sections) == 1):
            return ""  # Words stand for numbers only in the likes of "Yes";"Yes";"No".
        shown, digits = list(map(_literal, section)), str(number).lstrip("0")
        for place in reversed(places):
            taken = digits if place == places[0] else digits[-1:]
            shown[place] = taken or PLACEHOLDERS[section[place].lower()]
            digits = digits.removesuffix(taken)
        return "".join(shown).strip()

    def _section(self, number: int) -> list[str]:
        if not CONDITION.search("".join(self.sections[0])):
            return self.sections[2 if number == 0 and len(self.sections) > 2 else 0]
        for section in self.sections:
            test = CONDITION.search("".join(section))
            if not test or COMPARISONS.get(test[1], eq)(number, float(test[2])):
                return section
        return []


def _literal(token: str) -> str:
    if len(token) == 1 or token[0] not in '"\\[_*':
        return token
    return {'"': token[1:-1], "\\": token[1]}.get(token[0], "")


def _is_arithmetic(section: list[str]) -> bool:
    marks = "".join(token for token in section if len(token) == 1 or token.startswith("[$"))
    shown = "".join(map(_literal, section))
    return bool(ARITHMETIC.search(marks.lower()) or GROUPED_BY_HAND.search(shown))


def is_code(shown: str) -> bool:
    """Whether a whole number that is shown like this is a name for something, not a quantity."""
    return any(map(str.isalnum, shown)) and not AMOUNT.fullmatch(shown)


def spell_number(number: float, places: int = 0, *, is_percentage: bool = False) -> Number:
    # As the spreadsheet shows it: 0.1 + 0.2 is stored as 0.30000000000000004.
    text = format(number + 0, f".{DOUBLE_DIGITS}G")
    if not abs(number) < DOUBLE_LIMIT:
        is_exact = isinstance(number, int) or abs(number) < 2**53
        return Number(int(number) if is_exact else text)
    if "E" in text:
        text = format(Decimal(text), "f")
    if places:
        whole, _, decimals = text.partition(".")
        text = f"{whole}.{decimals:0<{places}}"
    return Percentage(text) if is_percentage else Number(text)


def spell_date(iso: str, *, shows_time: bool) -> TypedCell:
    day, _, clock = iso.removesuffix("T00:00:00").partition("T")
    return TypedCell(f"{day} {clock or '00:00:00'}" if clock or shows_time else day)


def spell_time(length: timedelta) -> TypedCell:
    """A time of day, unless the clock has gone round, as it does for a sum of hours."""
    text = spell_duration(length)
    return Time(text) if length.days == 0 else text


def spell_duration(length: timedelta) -> Duration:
    hours, rest = divmod(abs(length), timedelta(hours=1))
    return Duration(f"{'-' if length.days < 0 else ''}{hours:02}{str(rest)[1:]}")
