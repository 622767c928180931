"""Find the row that names the columns, below any titles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from apps.core import hints
from apps.core.errors import Refusal
from apps.tables.personal_data import classify
from apps.tables.reading.columns import name_columns
from apps.tables.reading.messages import is_masked, listed_lines, quoted_cell
from apps.tables.reading.options import ReadContext
from apps.tables.reading.values import MISSING

SAMPLE_ROWS = 100
DATA = re.compile(
    r"[-+(\u2212$€£]*\d[\d.,:/\-+ \xa0TZEe]*[)%€]?|[^@\s]+@[^@\s]+\.\w+|(?i:true|false)"
)
#: How far below the top a header is looked for, and how long a summary above it may be.
DEEPEST, MAX_SUMMARY_LENGTH = 60, 10
YEAR = re.compile(r"(19|20)\d\d")


@dataclass(frozen=True)
class TextRow:
    line: int
    cells: Sequence[str | None]

    @cached_property
    def filled(self) -> dict[int, str]:
        return {n: text for n, cell in enumerate(self.cells) if cell and (text := cell.strip())}

    @cached_property
    def data(self) -> set[int]:
        """Where the row has a number, a date or the like, rather than a name."""
        return {n for n, cell in self.filled.items() if len(cell) < 99 and DATA.fullmatch(cell)}

    @property
    def could_be_header(self) -> bool:
        return bool(self.filled) and all(YEAR.fullmatch(self.filled[n]) for n in self.data)

    @property
    def label(self) -> str:
        return next(iter(self.filled.values()))

    @property
    def text(self) -> str:
        return " ".join(self.filled.values())[:300]

    def heads(self, below: Sequence["TextRow"]) -> bool:
        """Whether this row has a name above a column of data, or years above other figures."""
        if not self.could_be_header:
            return False
        own = _same_table(below[:20])
        years = {int(self.filled[n]) for n in self.data}
        if any(year + 1 in years for year in years):
            figures = [row.filled[n] for row in own for n in self.data & row.data]
            if figures and not any(map(YEAR.fullmatch, figures)):
                return True
        columns = (
            [n in row.data for row in own if n in row.filled]
            for n, cell in self.filled.items()
            if n not in self.data and not re.fullmatch(MISSING, cell)
        )
        return any(column and all(column) for column in columns)


def _same_table(rows: Sequence[TextRow]) -> Sequence[TextRow]:
    """The rows up to one that has no data and stands apart, as a footer or the next header does."""
    for n, (above, row) in enumerate(pairwise(rows), start=1):
        if above.data and not row.data and row.line > above.line + 1:
            return rows[:n]
    return rows


def find_header(sample: Sequence[TextRow], context: ReadContext, notes: list[str]) -> TextRow:
    """Choose from the first rows of a file, blank ones included. Line 0 stands for no header."""
    rows = [row for row in sample if row.filled]
    if not rows:
        raise Refusal("The file is empty: it has no header and no rows.")
    wanted, index = context.header_line, _known_header(rows, context)
    if wanted is None and index is None:
        wanted = context.remembered.header_line
    if wanted is not None and is_masked.get():
        _check_header_is_not_passed(rows, wanted)
    if wanted == 0:
        return TextRow(0, [None] * len(rows[0].cells))
    if wanted:
        index = next((n for n, row in enumerate(rows) if row.line == wanted), None)
        if index is None:
            raise _wrong_line(
                f"{hints.option('header_line')} is {wanted}, "
                "but no row with names starts on that line."
            )
    elif index is None:
        after_gap = {row.line for above, row in pairwise(sample) if not above.filled}
        index = _below_preamble(rows, after_gap) or _choose(rows, after_gap)
        _check_is_not_data(rows[index], rows[index + 1 :])
    if index:
        above = listed_lines({row.line: row.cells for row in rows[:index]})
        notes.append(
            f"Took line {rows[index].line} as the header, and skipped {above}. "
            f"{hints.option('header_line')} chooses another."
        )
    return rows[index]


def _known_header(rows: list[TextRow], context: ReadContext) -> int | None:
    """The first row that is mostly names of the table's columns."""
    known = {*context.existing, *context.remembered.rename, *context.remembered.skip}
    for n, row in enumerate(rows if known else ()):
        found = len(known.intersection(name_columns(list(row.filled.values()), known)))
        if found > max(len(row.filled), len(known)) / 2 and found >= min(2, len(known)):
            return n
    return None


def _below_preamble(rows: list[TextRow], after_gap: set[int]) -> int | None:
    """A header under details such as "Account: 123", or under a short summary."""
    for n, row in enumerate(rows[:DEEPEST]):
        details, below = [each for each in rows[:n] if len(each.filled) > 1], rows[n + 1 :]
        is_header = row.could_be_header and len(row.filled) > 1 and not row.label.endswith(":")
        if is_header and details and below and _ends_preamble(row, details, below, after_gap):
            return n
    return None


def _ends_preamble(
    row: TextRow, details: list[TextRow], below: list[TextRow], after_gap: set[int]
) -> bool:
    is_apart, heads = row.line in after_gap, row.heads(below)
    is_wider = all(len(each.filled) < len(row.filled) for each in details)
    is_longer = all(len(each.cells) < len(row.filled) for each in details)
    if not (heads or _is_full(row, below)):
        return False
    if all(each.label.endswith(":") and not each.text.endswith(":") for each in details):
        return is_wider or is_apart
    if len(details) > 2 and details[0].heads(details[1:]):
        is_summary = len(details) <= min(MAX_SUMMARY_LENGTH, len(below))
        return is_apart and heads and is_wider and is_summary
    if not details[0].could_be_header:
        return (is_apart and (heads or is_wider)) or (heads and is_wider)
    # A pivot table has its years under "Column Labels".
    stands_out = is_apart or max(row.data, default=0) > max(details[-1].filled)
    return (stands_out and heads and is_wider) or (is_longer and (is_apart or heads))


def _is_full(header: TextRow, below: list[TextRow]) -> bool:
    """All that speaks for the header of a table of text is that the rows fit under it."""
    return all(row.filled.keys() <= header.filled.keys() for row in below[:20])


def _check_header_is_not_passed(rows: list[TextRow], wanted: int) -> None:
    """Values would become column names, and columns lose the names that they are judged by."""
    widest = max(len(row.filled) for row in rows)
    above = [row for row in rows if row.line < wanted] if wanted else rows[:1]
    for row in (row for row in above if row.could_be_header):
        is_personal = any(classify(cell, "text", []) for cell in row.filled.values())
        is_header = wanted or row.heads(rows[1:]) or is_personal
        if is_header and (len(row.filled) == widest > 1 or (is_personal and widest == 1)):
            raise _wrong_line(
                f"Line {row.line} seems to name the columns, and their names tell which hold "
                f"personal data. Use {hints.option('header_line', row.line)}, or ask staff to "
                "import the file."
            )
    for n, row in enumerate(rows):
        wider = (at for at in range(n + 1, len(rows)) if len(rows[at].filled) > len(row.filled))
        is_table = len(row.filled) > 2 or (len(row.filled) == 2 and row.heads(rows[n + 1 : n + 4]))
        if row.line == wanted and not is_table and any(rows[at].could_be_header for at in wider):
            raise _wrong_line(
                f"Line {wanted} seems to be a title, whose words would become the names of "
                f"columns. Leave out {hints.option('header_line')}, "
                "or ask staff to import the file."
            )


def _choose(rows: list[TextRow], after_gap: set[int]) -> int:
    wide = _first_wide(rows, after_gap)
    named = next((n for n, row in enumerate(rows[:30]) if row.heads(rows[n + 1 :])), None)
    if all(len(row.filled) == 1 for row in rows):
        _check_single_column(rows, wide, named, after_gap)
    if named is None:
        if wide + 1 < len(rows) and _is_title(rows[wide], rows[wide + 1], after_gap):
            return wide + 1
        if (
            wide
            and len(rows[wide].filled) == 2
            and _is_flush(rows[wide - 1], rows[wide], after_gap)
        ):
            raise _either(rows[wide - 1], rows[wide])
        return wide
    if named <= wide:
        return named
    candidate, above = rows[named], rows[wide:named]
    narrower = all(len(row.filled) < len(candidate.filled) for row in above)
    if narrower or candidate.line in after_gap:
        raise _either(rows[wide], candidate)
    return wide


def _check_single_column(
    rows: list[TextRow], top: int, named: int | None, after_gap: set[int]
) -> None:
    """In one column a title has the same shape as a header, so any sign of one is a doubt."""
    gaps = [n for n in range(top + 1, len(rows)) if rows[n].line in after_gap]
    lone_gap = gaps[0] if len(gaps) == 1 and rows[gaps[0]].could_be_header else None
    rival = lone_gap if named is None else named
    if rival is not None and top < rival <= top + 3 and rival < len(rows) - 1:
        raise _either(rows[top], rows[rival])


def _first_wide(rows: list[TextRow], after_gap: set[int]) -> int:
    """The first row that is neither a comment nor a title in a single cell."""
    widest = max(len(row.filled) for row in rows)
    start = next((n for n, row in enumerate(rows) if not _is_comment(row, widest)), 0)
    index = next((n for n in range(start, len(rows)) if len(rows[n].filled) > 1), start)
    if index == start or rows[index].line in after_gap:
        return index
    below = _same_table(rows[index + 1 :])
    if not below or sum(len(row.filled) > 1 for row in below) < len(below) / 2:
        return start  # One column, with a stray remark beside it.
    if not rows[index].could_be_header and _is_flush(rows[index - 1], rows[index], after_gap):
        return start  # A header with only one name.
    return index


def _is_title(row: TextRow, following: TextRow, after_gap: set[int]) -> bool:
    wider = max(following.filled) > max(row.filled)
    return wider and following.line in after_gap and following.could_be_header


def _is_comment(row: TextRow, widest: int) -> bool:
    if row.label.startswith("sep="):
        return True
    return row.label.startswith("#") and (len(row.filled) < widest or ": " in row.label)


def _is_flush(above: TextRow, row: TextRow, after_gap: set[int]) -> bool:
    same_width = len(above.cells) == len(row.cells)
    return same_width and row.line not in after_gap and not _is_comment(above, len(row.filled))


def _check_is_not_data(header: TextRow, below: list[TextRow]) -> None:
    if header.could_be_header or not below:
        return
    alike = (_shape(header.filled[n]) == _shape(below[0].filled.get(n, "")) for n in header.data)
    words = TextRow(0, [None if n in header.data else cell for n, cell in enumerate(header.cells)])
    if header.data <= below[0].data and any(alike) and not words.heads(below):
        raise _wrong_line(
            f"Line {header.line} looks like data, not like column names: it has "
            f"{quoted_cell(header.filled[min(header.data)])}. Use {hints.option('header_line', 0)} "
            f"if the file has no header, or {hints.option('header_line', header.line)} "
            "if this is it."
        )


def _shape(cell: str) -> str:
    return re.sub(r"[^@/:-]", "", cell.lstrip("-"))


def _either(first: TextRow, second: TextRow) -> Refusal:
    return _wrong_line(
        f"The column names could be on line {first.line} ({quoted_cell(first.label)}) or on "
        f"line {second.line} ({quoted_cell(second.label)}). "
        f"Say which with {hints.option('header_line')}."
    )


def _wrong_line(message: str) -> Refusal:
    return Refusal(message, field="header_line")
