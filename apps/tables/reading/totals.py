"""Find the rows that add up others, since they would double every sum.

A row is judged by its label, by how it differs from the usual `RowShape`, and by arithmetic.
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Self

import polars as pl

from apps.core import hints
from apps.tables.reading import limits
from apps.tables.reading.dataset import UnreadableFile, map_ahead
from apps.tables.reading.header import TextRow
from apps.tables.reading.messages import listed_lines
from apps.tables.reading.spool import Block, Spool
from apps.tables.reading.survey import ID_NAME
from apps.tables.reading.values import CURRENCY, MISSING, Numbers

AMOUNT = re.compile(rf"([-+(\u2212\s]|{CURRENCY})*\d[\d.,'\s]*([-)%]|{CURRENCY})*|\d+:\d\d(:\d\d)?")
#: No number, but no remark either: 4a, <0.1, 2026 (est).
FIGURE = re.compile(r"[<>~≤≥]? ?\d.{0,11}")
DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{2,4}")
#: What a total has where a row has a name.
FILLER = re.compile(rf"{MISSING}|(?i:all\b.*|\(all\))|[-*=_]+")


@dataclass(frozen=True)
class RowShape:
    """Each is a set of columns, by position, and is true of most of the first rows."""

    filled: set[int]
    typed: set[int]  # With numbers, dates or the like.
    amounts: set[int]
    ids: set[int]

    @classmethod
    def of(cls, rows: Sequence[TextRow], names: Sequence[str]) -> Self:
        fullest = max(len(row.filled) for row in rows)
        rows = [row for row in rows if len(row.filled) > fullest / 2]
        filled, typed, amounts = set(), set(), set()
        for n in range(len(names)):
            values = [row.filled[n] for row in rows if n in row.filled]
            if len(values) > len(rows) / 2:
                filled.add(n)
            if sum(n in row.data for row in rows) > len(values) / 2:
                typed.add(n)
            if sum(map(is_amount, values)) > len(values) / 2:
                amounts.add(n)
        ids = {n for n, name in enumerate(names) if ID_NAME.search(name)}
        years = {n for n, name in enumerate(names) if name in ("year", "jahr", "año", "année")}
        return cls(filled, typed | amounts, amounts - years, ids)

    @property
    def names(self) -> set[int]:
        """The columns that say which row it is."""
        return self.filled - (self.amounts - self.ids)

    def lacks_names(self, row: TextRow) -> bool:
        return bool(self.names) and not self.names & row.filled.keys()

    def lacks_words(self, row: TextRow) -> bool:
        """A total that comes first may have the report's dates, but no name in words."""
        words = self.names - self.typed
        return bool(words) and not words & row.filled.keys()

    def clashes(self, row: TextRow) -> set[int]:
        """Where the row has words, and the others have numbers or dates."""
        return {
            n
            for n, cell in row.filled.items()
            if n in self.typed and n not in row.data
            if not (is_amount(cell) or FILLER.fullmatch(cell) or FIGURE.fullmatch(cell))
        }

    def is_sparse(self, row: TextRow) -> bool:
        return len(row.filled) <= len(self.filled) / 2


def is_amount(cell: str) -> bool:
    return len(cell) < 40 and bool(AMOUNT.fullmatch(cell)) and not DOTTED_DATE.fullmatch(cell)


def rows_of(frame: pl.DataFrame) -> list[TextRow]:
    """From a frame that `Spool.numbered` gave."""
    return [TextRow(line, cells) for *cells, line in frame.iter_rows()]


WORD = "totals?|totale?s?|totali|totaal|totais|sum|summe|summa|suma|somme|gesamt|razem|合计|合計"
SURE = (
    r"(?:sub|sous|grand|overall|report)[- ]?total(?:e?s)?|total g[eé]n[eé]ral|total geral"
    r"|(?:gesamt|zwischen|end)(?:summe|ergebnis)|(?:closing|ending) balance|endsaldo|saldo final"
    r"|小计|小計|总计|総計"
)
_BESIDE = r"[^\n]{0,60}"
#: For Polars. A label has the word at its start or at its end.
LABEL = rf"(?i)\A\W*(?:{SURE}|{WORD})(?:\W{_BESIDE})?\z|\A{_BESIDE}\W(?:{SURE}|{WORD})\W*\z"
ANY_WORD = (
    rf"(?i){SURE}|total|totaal|totais|(?-u:\b)(?:sum|summ?[ae]|somme|gesamt|razem)(?-u:\b)|合[计計]"
)
MAX_AMOUNTS, MAX_GROUPS = 8, 50


class TotalLabel(IntEnum):
    NONE = 0
    PHRASE = 1  # North Total, but also Total Wine.
    WORD = 2  # Total, which is also a firm.
    SURE = 3  # Grand total


_PATTERNS = {
    TotalLabel.SURE: re.compile(rf"(?i)\W*({SURE})\W*(\(.*\))?|\W*({SURE}|{WORD})\s*:.+"),
    TotalLabel.WORD: re.compile(rf"(?i)\W*({WORD})\W*(\(.*\))?"),
    TotalLabel.PHRASE: re.compile(LABEL.replace(r"\z", r"\Z")),
}


def label_of(row: TextRow) -> tuple[TotalLabel, int]:
    """The surest label in the row, and its column."""
    cells = [
        (n, cell) for n, cell in row.filled.items() if _PATTERNS[TotalLabel.PHRASE].search(cell)
    ]
    for label, pattern in _PATTERNS.items():
        for n, cell in cells:
            if label is TotalLabel.PHRASE or pattern.fullmatch(cell):
                return label, n
    return TotalLabel.NONE, -1


@dataclass
class _Suspect:
    row: TextRow
    label: TotalLabel
    #: Whether it lacks a name that other rows have, and whether it has one of its own.
    is_hollow: bool
    is_named: bool
    has_id: bool
    #: Whether it has a name of the row above, as a subtotal may, but so may any row.
    repeats: bool
    #: Its amounts, the sums of the rows above that are no suspects, and how many those are.
    amounts: Sequence[float | None]
    sums: list[float]
    count: int
    is_at_end: bool = False
    adds_up: bool = False
    adds_up_all: bool = False

    @property
    def looks_like_total(self) -> bool:
        return not self.is_named and self.label + self.is_hollow >= TotalLabel.SURE


def find_totals(
    spool: Spool, shape: RowShape, first: TextRow, choice: str | None, notes: list[str]
) -> list[TextRow]:
    """`choice` is `ReadOptions.totals`."""
    reader = _RunningSums(spool, shape, first)
    suspects = reader.suspects(shape.names)
    if len(suspects) > limits.SKIPPED_LINES:  # Many rows may simply have no name.
        suspects = reader.suspects(())
    if len(suspects) > limits.SKIPPED_LINES:
        notes.append("So many rows are called a total that all are taken for data.")
        return []
    if not shape.amounts:  # In a glossary, "total" is a word like any other.
        suspects = [each for each in suspects if re.search(r"\d", each.row.text)]
    _do_sums(suspects, reader, fewest=2)
    # Any row may equal its neighbour. Groups of one count beside larger ones, or if all are such.
    unnamed = [each for each in suspects if not each.is_named]
    is_one_each = sum(each.is_hollow for each in unnamed) == reader.count
    if is_one_each or any(each.adds_up for each in unnamed):
        _do_sums(suspects, reader, fewest=1)
    totals, doubtful = [], []
    for suspect in suspects:
        if _is_plainly_total(suspect) or (choice == "skip" and suspect.label >= TotalLabel.WORD):
            totals.append(suspect)
        elif not suspect.has_id and (suspect.label or not suspect.is_named):
            doubtful.append(suspect)
    # Among true totals, one that only looks the part is one too.
    totals += [each for each in doubtful if each.looks_like_total and totals]
    doubtful = [each for each in doubtful if not (each.looks_like_total and totals)]
    for label in TotalLabel:
        totals += _settle([each for each in doubtful if each.label is label], choice, bool(totals))
    lines = {each.row.line for each in totals}
    kept = [
        each.row
        for each in suspects
        if each.row.line not in lines
        and each.label + (each.is_hollow and not each.is_named) >= TotalLabel.WORD
    ]
    if kept:
        notes.append(
            f"Kept {listed_lines({row.line: row.cells for row in kept[:20]})}"
            f"{' and others like them' if len(kept) > 20 else ''} as data, though called a total. "
            f"{hints.option('totals')} can skip such rows."
        )
    return [each.row for each in totals]


def _is_plainly_total(suspect: _Suspect) -> bool:
    if suspect.adds_up_all and not suspect.has_id and (suspect.is_hollow or not suspect.is_named):
        return True
    if suspect.label is TotalLabel.NONE:
        return False
    if suspect.adds_up and suspect.is_hollow:
        return suspect.label >= TotalLabel.WORD or not suspect.is_named
    # A count of distinct visitors, for one, is no sum.
    is_bare = suspect.label + suspect.is_hollow - suspect.repeats >= TotalLabel.SURE
    return is_bare and suspect.is_at_end and not suspect.is_named


def _settle(alike: list[_Suspect], choice: str | None, has_totals: bool) -> list[_Suspect]:
    """One row may add up by chance, so rows with one kind of label stand or fall together."""
    adding = [each for each in alike if each.adds_up or each.looks_like_total]
    if has_totals and len(alike) > 1 and all(each.label and each.is_hollow for each in alike):
        adding = alike  # The subtotals of a pivot table may be averages.
    if not adding or len(adding) < len(alike) / 2:
        return []
    is_named = any(each.is_named and each.label < TotalLabel.SURE for each in alike)
    is_pattern = not is_named and (len(alike) > 1 or alike[0].label >= TotalLabel.WORD)
    if choice == "skip" or (is_pattern and all(each.adds_up for each in alike)):
        return adding
    first = listed_lines({each.row.line: each.row.cells for each in adding[:3]})
    raise UnreadableFile(
        f"The file may have totals, as on {first}, or rows that only seem so. "
        f"Use {hints.option('totals', 'skip')} or {hints.option('totals', 'keep')}.",
        field="totals",
    )


def _do_sums(suspects: list[_Suspect], reader: "_RunningSums", fewest: int) -> None:
    """A total adds up the rows between it and another total, or an end of the table."""
    ends = [(0, [0.0] * len(reader.columns)), (reader.count, reader.sums)]
    among_data = [0.0] * len(reader.columns)  # Total Wine is in the sum at the foot.
    for index, suspect in enumerate(suspects):
        suspect.is_at_end = suspect.count in (0, reader.count)
        if suspect.is_at_end and (suspect.label >= TotalLabel.WORD or reader.count > 1):
            with_data = [-amount for amount in among_data]
            bounds = [*ends, (0, with_data)] if suspect.count else ends
            suspect.adds_up_all = any(reader.matches(suspect, *bound) for bound in bounds)
        # Only a row that looks like a total is given the many chances of nested groups.
        reach = MAX_GROUPS if suspect.is_hollow and suspect.label else 2
        near = suspects[max(0, index - reach) : index + reach + 1]
        bounds = [*((each.count, each.sums) for each in reversed(near)), *ends]
        if suspect.label < TotalLabel.WORD or suspect.is_named:
            bounds = [bound for bound in bounds if abs(bound[0] - suspect.count) >= fewest]
        suspect.adds_up = suspect.adds_up_all or any(reader.matches(suspect, *b) for b in bounds)
        if not _is_plainly_total(suspect) and not suspect.adds_up:
            among_data = [a + (b or 0) for a, b in zip(among_data, suspect.amounts, strict=True)]


class _RunningSums:
    """Goes through the spool, and keeps running sums of its columns of amounts."""

    def __init__(self, spool: Spool, shape: RowShape, first: TextRow) -> None:
        self.spool, self.shape, self.first = spool, shape, first
        amounts = sorted(shape.amounts - shape.ids)[:MAX_AMOUNTS]
        self.columns = [(n, style) for n in amounts for style in ".,"]
        self.sums, self.count = [0.0] * len(self.columns), 0

    def suspects(self, names: Collection[int]) -> list[_Suspect]:
        """The rows that are called a total, or have nothing in these columns."""
        found: list[_Suspect] = []
        self.sums, self.count = [0.0] * len(self.columns), 0
        above = TextRow(0, [])
        for frame, amounts, is_suspect in map_ahead(partial(self._parse, names), self.spool.blocks):
            sums = amounts.select((pl.all().fill_null(0) * ~is_suspect).cum_sum())
            counts = (~is_suspect).cum_sum()
            for index in is_suspect.arg_true().head(limits.SKIPPED_LINES + 1 - len(found)):
                *before, row = rows_of(frame[max(0, index - 1) : index + 1])
                so_far = self._plus(sums.row(index) if self.columns else ())
                own = amounts.row(index) if self.columns else ()
                traits = self._traits(row, before[0] if before else above)
                found.append(_Suspect(row, *traits, own, so_far, self.count + counts[index]))
            self.sums = self._plus(sums.row(-1) if self.columns else ())
            self.count += counts[-1]
            (above,) = rows_of(frame.tail(1))
        return found

    def matches(self, suspect: _Suspect, count: int, sums: Sequence[float]) -> bool:
        """Whether the suspect has the sums of the rows between it and that place."""
        rows, sign = abs(suspect.count - count), 1 if suspect.count > count else -1
        stated = {
            (column, amount, math.isclose(amount, sign * (here - there), rel_tol=1e-3))
            for (column, _), amount, here, there in zip(
                self.columns, suspect.amounts, suspect.sums, sums, strict=True
            )
            if amount and rows
        }
        agreeing = {column: amount for column, amount, agrees in stated if agrees}
        if len(agreeing) > len({column for column, _, _ in stated}) / 2:
            return True
        # The others may be rates and averages. But small counts also add up by chance.
        is_called_total = suspect.label + suspect.is_hollow >= TotalLabel.WORD
        chance = 3 if is_called_total or rows > 2 else 99
        return rows > 1 and any(abs(each) > chance or each % 1 for each in agreeing.values())

    def _plus(self, amounts: Sequence[float]) -> list[float]:
        return [a + b for a, b in zip(self.sums, amounts, strict=True)]

    def _parse(
        self, names: Collection[int], block: Block
    ) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series]:
        frame = self.spool.numbered(block)
        words = [str(n) for n in range(self.spool.width)]
        is_suspect = pl.any_horizontal(pl.col(words).str.contains(LABEL))
        if names:
            is_suspect |= pl.all_horizontal(pl.col(list(map(str, names))).fill_null("") == "")
        if self.shape.lacks_words(self.first):
            is_suspect |= pl.col("line") == self.first.line
        amounts = {f"{n}{style}": _amounts(frame.to_series(n), style) for n, style in self.columns}
        return frame, pl.DataFrame(amounts), frame.select(is_suspect.fill_null(False)).to_series()

    def _traits(self, row: TextRow, above: TextRow) -> tuple[TotalLabel, bool, bool, bool, bool]:
        label, at = label_of(row)
        shape = self.shape
        filled = {n for n, cell in row.filled.items() if not FILLER.fullmatch(cell)} - {at}
        filled -= {n for n in filled if row.filled[n] == "Sum"}  # As in: Subtotal, Sum, 12.
        filled -= row.data - shape.typed  # The sum may stand next to its label.
        # A subtotal may repeat the name of its group.
        own = {n for n in filled & shape.names if row.filled[n] != above.filled.get(n)}
        is_hollow = bool(shape.names - filled - {at}) or at in shape.typed
        return label, is_hollow, bool(own), bool(own & shape.ids), bool(filled & shape.names)


def _amounts(values: pl.Series, style: str) -> pl.Series:
    values = values.str.strip_chars()
    numbers = Numbers(None, style).parse(values).cast(pl.Float64).fill_nan(None)
    if not values.str.contains(":", literal=True).any():
        return numbers
    clock = values.str.extract_groups(r"\A([0-9]{1,9}):([0-9]{2})(?::([0-9]{2}))?\z")
    hours, minutes, seconds = clock.struct.unnest().cast(pl.Float64)
    return numbers.fill_null(hours * 3600 + minutes * 60 + seconds.fill_null(0))
