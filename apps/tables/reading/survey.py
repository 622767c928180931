"""Look at every value of each column, and drop each interpretation that a value contradicts.

A column's first value decides which interpretations are tried.
"""

import re
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from apps.tables.personal_data import DataKind, classify, find, headers
from apps.tables.reading.columns import ColumnPlan
from apps.tables.reading.dataset import map_ahead
from apps.tables.reading.datetimes import DURATION, Datetimes, Intervals, Times
from apps.tables.reading.options import MOMENTS, NUMBERS, ColumnType, ReadContext
from apps.tables.reading.spool import FormatHints, RawTable, Spool
from apps.tables.reading.values import (
    ACCENTS,
    CURRENCY,
    INFERRED,
    MISSING,
    OPENING,
    Booleans,
    Interpretation,
    LineValue,
    Numbers,
    Texts,
    matches,
    only,
)

CODE_NAME = re.compile(r"(^|_)(zip|zipcode|postcode|postal_?code|zip_code|plz)$")
ID_NAME = re.compile(
    r"(^|_)(id|no|nr|num|number|nummer|numero|número|key|code|ref|reference|sku|rank|n)$|^id_"
)
DATE_NAME = re.compile(
    r"date$|datum|(^|_)(date|day|time|timestamp|datetime|dt|fecha|data|jour|dob|birthday)($|_)"
    r"|(created|updated|modified|posted|signed|shipped|closed|opened|issued|_at|_on|due|stag)$"
)
# Groups of digits that are an IP address or a phone number, not thousands.
CODE = re.compile(r"((1\d\d|2[0-5]\d|\d\d?)\.)([12]\d\d\.){2}[12]\d\d|[6-9]\d\d \d{3} \d{3}")
DATE = re.compile(
    r"\d+([-/.]) ?\d\d?\1 ?\d|\d{4}年|\d{8}[T ]\d\d:?\d\d"
    r"|.*\d.*[^\W\d_]{3}.*\d|[^\W\d_]{3}.*\d\D+\d"
)
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?")
TIME = re.compile(rf"\d\d?:\d\d|({DURATION})$")
PRICE = re.compile(rf"[-(]?({CURRENCY})\s?[-\d.,' ]+\)?")


def for_target(
    target: ColumnType, first: str, name: str, hints: FormatHints, context: ReadContext
) -> list[Interpretation]:
    if target.base in NUMBERS:
        return _numbers(target, name, hints, context)
    if target.base in MOMENTS:
        return _datetimes(target, first, context)
    if target.base == "boolean":
        return [Booleans(target)]
    if target.base == "interval":
        return [Intervals(target)]
    return [Times(target)] if target.base == "time" else []


def for_value(
    first: str, name: str, hints: FormatHints, context: ReadContext
) -> list[Interpretation]:
    first = first[:100]
    if TIME.match(first):
        return [Times(None, name)]
    if COMPACT_DATE.fullmatch(first) and is_date_name(name):
        return _datetimes(None, first, context)
    if DATE.match(first) and not PRICE.fullmatch(first):
        return _datetimes(None, first, context)
    if hints.stored_as_text:
        return []
    if first.lower() in INFERRED:
        return [Booleans(None)]
    if is_code(name) or CODE.fullmatch(first):
        return []
    return _numbers(None, name, hints, context) if OPENING.match(first) else []


def is_code(name: str) -> bool:
    """Postcodes and phone numbers are text, even while none of them starts with 0 or +."""
    return bool(CODE_NAME.search(name)) or headers.names_a_phone(name)


def is_date_name(name: str) -> bool:
    return bool(DATE_NAME.search(name)) and not ID_NAME.search(name)


def _numbers(
    target: ColumnType | None, name: str, hints: FormatHints, context: ReadContext
) -> list[Interpretation]:
    styles = "." if hints.decimal_point else context.decimal or ".,"
    return [Numbers(target, style, name) for style in styles]


def _datetimes(target: ColumnType | None, first: str, context: ReadContext) -> list[Interpretation]:
    orders = ["dmy", "mdy", "ymd"] if re.match(r"\d\d-\d\d-\d\d\b", first) else ["dmy", "mdy"]
    if context.remembered.date_order == "ymd" and re.match(r"\d\d\D\d\d\D\d\d\b", first):
        orders = ["dmy", "mdy", "ymd"]
    zone = context.timezone or context.remembered.timezone
    chosen = [context.date_order] if context.date_order else orders
    return [Datetimes(target, order, zone) for order in chosen]


MAX_KEPT = 200
#: Quick and loose: cards, IBANs, social security numbers and keys. The detector has the last word.
SUSPECT = (
    r"(?-u:\b)(?:[2-6][0-9]{3}[ -]?[0-9]{4}[ -]?[0-9]{2}[ -]?[0-9]{2}[ -]?[0-9]{3}"
    r"|[A-Z]{2}[0-9]{2} ?[A-Z0-9]{4} ?[0-9]{4} ?[0-9]{3}|[0-9]{3}-[0-9]{2}-[0-9]{4}(?-u:\b)"
    r"|AKIA|gh[pousr]_|github_pat_|xox[abpr]-|[sr]k_live_|PRIVATE KEY)"
)
_EMAIL = r"[\w.%+'-]@(?:[\w-]+\.)+\p{L}{2,}"
_NOT_EMAIL = r"@[0-9]x\.[a-z]+\z|\Agit@"


class Suspects:
    """The few values of a whole column that may be personal, which a sample would miss."""

    def __init__(self) -> None:
        self.has_email = False
        self.values: list[str] = []

    def take(self, values: pl.Series) -> None:
        """Look through one block of the column."""
        if self.has_email:
            return
        marked = values.filter(values.str.contains("@", literal=True))
        marked = marked.filter(marked.str.contains(_EMAIL) & ~marked.str.contains(_NOT_EMAIL))
        self.has_email = any(
            match.kind is DataKind.EMAIL
            for around in _around(marked, _EMAIL, MAX_KEPT)
            for match in find(around)
        )
        if room := MAX_KEPT - len(self.values):
            self.values += _around(values.filter(values.str.contains(SUSPECT)), SUSPECT, room)

    def kind(self, name: str, type: str) -> DataKind | None:
        if self.has_email:
            return DataKind.EMAIL
        return classify(name, type, self.values) if self.values else None


def _around(values: pl.Series, pattern: str, most: int) -> list[str]:
    """The first match in each value, with the text on either side."""
    if values.is_empty():
        return []
    return values.head(most).str.extract(rf"(?s).{{0,80}}(?:{pattern}).{{0,200}}", 0).to_list()


SAMPLE_SIZE = 1000
FIRST_LOOK = 100
SAMPLED_BLOCKS = 4
# Anchored, it is one pass of an automaton. A search would stop to look at nearly every digit.
HAS_SUSPECT = rf"\A(?s:.)*?(?:{SUSPECT})"
WIDEST_PATTERN = 200  # Past this many columns, one expression is slower than their surveys.


def run_surveys(
    spool: Spool, surveys: Sequence["ColumnSurvey"], report: Callable[[float], None]
) -> str | None:
    """Most blocks have nothing that those before them lacked. Returns the pattern that tells."""
    stride, familiar = len(spool.blocks) // SAMPLED_BLOCKS + 1, None

    def split(index: int) -> pl.DataFrame | None:
        block = spool.blocks[index]
        if index % stride and familiar:
            text = spool.text(block).str
            if text.contains(familiar)[0] and not text.contains(HAS_SUSPECT)[0]:
                return None
        return spool.frame(block)

    for index, frame in enumerate(map_ahead(split, range(len(spool.blocks)))):
        if frame is not None:
            lines = spool.lines(spool.blocks[index])
            for survey in surveys:
                survey.take(frame.to_series(survey.field.position), lines)
            familiar = _familiar_block(spool, surveys)
        report(index / len(spool.blocks))
    return familiar


def _familiar_block(spool: Spool, surveys: Sequence["ColumnSurvey"]) -> str | None:
    """A pattern for blocks that would change no survey. It stays true as the surveys go on."""
    if spool.width > WIDEST_PATTERN:
        return None
    mark = f"\\x{ord(spool.delimiter):02x}"
    fields = {survey.field.position: survey.familiar_field(mark) for survey in surveys}
    anything = rf'[^"{mark}\n]+|"(?:[^"]|"")*"'
    row = mark.join(f"(?:{fields.get(n, anything)})?" for n in range(spool.width))
    return rf"\A(?:{row}\n)*\z"


class ColumnSurvey:
    def __init__(
        self,
        field: ColumnPlan,
        grid: RawTable,
        context: ReadContext,
        target: ColumnType | None = None,
    ) -> None:
        self.field, self.name, self.grid, self.context = field, field.name, grid, context
        self.hints = hints = grid.hints[field.position]
        self.target = (
            target or field.target or (ColumnType.parse(hints.type) if hints.type else None)
        )
        self.text = Texts(self.target, hints)
        self.tried: list[Interpretation] | None = [] if hints.nested else None
        self.doubts: dict[
            tuple[str, str], LineValue
        ] = {}  # Where two styles read a value differently.
        self.first: LineValue | None = None
        self.missing: LineValue | None = (
            None  # The first "n/a" or the like, and how many there are.
        )
        self.missing_count = 0
        self.has_gaps = False
        self.suspects = Suspects()
        self.sample: list[str] = []

    @property
    def alive(self) -> list[Interpretation]:
        return [reading for reading in self.tried or [] if not reading.misfit]

    @property
    def plain(self) -> str | None:
        patterns = {reading.plain for reading in self.alive}
        return patterns.pop() if len(patterns) == 1 else None

    def take(self, values: pl.Series, lines: Sequence[int]) -> None:
        """Survey one block of the column."""
        self._take_sample(values)
        if self.tried is None:
            # A few values rule out most readings, and make most of the others plain.
            self._look_at(values.head(FIRST_LOOK), lines)
            values, lines = values.slice(FIRST_LOOK), lines[FIRST_LOOK:]
        self._look_at(values, lines)

    def _look_at(self, values: pl.Series, lines: Sequence[int]) -> None:
        unusual = ~matches(values, self.plain) if self.plain else values.is_not_null()
        cells = _Cells(values, lines).where(unusual)
        if not cells:
            return
        self.suspects.take(cells.values)
        _observe(self.text, cells, cells.values, cells.values)
        if self.tried is None or self.alive:
            self._interpret(cells)

    def familiar_field(self, mark: str) -> str:
        """A pattern for the fields of CSV that would change nothing in this survey."""
        if self.tried is None or self.text.length is not None:
            return ""
        # Once one "" has been seen, all are handled alike.
        empty_is_known = "empty" in self.text.facts or not self.hints.empty_is_null
        if self.alive:
            empty = '|""' if self.has_gaps and empty_is_known else ""
            return f'{self.plain}|"(?:{self.plain})"{empty}' if self.plain else ""
        special = '"' + ACCENTS + ("" if self.suspects.has_email else "@")
        bare = rf"[^'{special}{mark}\n][^{special}{mark}\n]*"
        quoted = rf'"(?:[^\'={special}]|"")(?:[^{special}]|"")*"'
        return f"{bare}|{quoted}" + ('|""' if empty_is_known else "")

    def values(self) -> Iterator[pl.Series]:
        """The whole column once more, a block at a time."""
        spool = self.grid.spool
        return (spool.frame(block).to_series(self.field.position) for block in spool.blocks)

    def clean(self, values: pl.Series) -> pl.Series:
        """What interpretations are given: no padding, and null for what stands for no value."""
        values = (self.text.parse(values) if self.target else values).str.strip_chars()
        return only(values, ~matches(values, MISSING))

    def _take_sample(self, values: pl.Series) -> None:
        if len(self.sample) < SAMPLE_SIZE:
            values = values.filter(values != "")
            spread = values.gather_every(len(values) // 100 + 1)
            self.sample += spread.str.head(500).to_list()

    def _interpret(self, cells: "_Cells") -> None:
        stripped = self.clean(cells.values)
        if (missing := stripped.is_null()).any():
            self.has_gaps = True
            is_written = missing & (cells.values.str.strip_chars() != "")
            self.missing = self.missing or cells.first(is_written)
            self.missing_count += int(is_written.sum())
            cells, stripped = cells.where(~missing), stripped.filter(~missing)
        if not cells:
            return
        if self.tried is None:
            self.first = cells.first(stripped.is_not_null())
            self.tried = self.candidates(stripped[0])
        results: dict[str, pl.Series] = {}
        for reading in self.alive:
            parsed = reading.parse(stripped)
            reading.misfit = cells.first(parsed.is_null())
            if reading.misfit:
                continue
            _observe(reading, cells, stripped, parsed)
            reading.rewrites = reading.rewrites or _needs_rewriting(reading, cells.values, parsed)
            for style, other in results.items():
                if doubt := cells.first(parsed != other):
                    self.doubts.setdefault((style, reading.style), doubt)
            results[reading.style] = parsed

    def candidates(self, first: str) -> list[Interpretation]:
        if self.target:
            return for_target(self.target, first, self.name, self.hints, self.context)
        return for_value(first, self.field.default, self.hints, self.context)


class _Cells:
    """Some values of a block, which can say what line they are on."""

    def __init__(
        self, values: pl.Series, lines: Sequence[int], at: pl.Series | None = None
    ) -> None:
        self.values, self.lines, self.at = values, lines, at

    def __len__(self) -> int:
        return len(self.values)

    def where(self, mask: pl.Series) -> "_Cells":
        at = mask.arg_true() if self.at is None else self.at.filter(mask)
        return _Cells(self.values.filter(mask), self.lines, at)

    def first(self, mask: pl.Series) -> LineValue | None:
        if not mask.any():
            return None
        index = mask.arg_true()[0]
        return LineValue(
            self.lines[index if self.at is None else self.at[index]], self.values[index]
        )


def _observe(reading: Interpretation, cells: _Cells, values: pl.Series, parsed: pl.Series) -> None:
    for fact, mask in reading.observe(values, parsed):
        if fact not in reading.facts and (cell := cells.first(mask)):
            reading.facts[fact] = cell


def _needs_rewriting(reading: Interpretation, values: pl.Series, parsed: pl.Series) -> bool:
    differs = values != parsed
    return (differs & ~matches(values, reading.plain) if reading.plain else differs).any()
