"""A `sql report` block: its options, and the rows that its query gave."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import MAX_PREC, ROUND_HALF_UP, Context, Decimal
from difflib import SequenceMatcher
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from apps.core.errors import Refusal, describe_invalid
from apps.tables.kinds import NAMING

ChartKind = Literal["bar", "line", "area", "scatter", "pie", "funnel", "number"]

MAX_SERIES = 10
#: Any other currency is written with its code.
SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "KRW": "₩"}
_CURLY_QUOTES = str.maketrans("\u201c\u201d", '""')


class MinimumGroup(NamedTuple):
    column: str
    size: int


class ReportOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: Annotated[str, Field(max_length=200)] = ""
    chart: ChartKind | None = None
    x: str = ""
    y: Annotated[tuple[str, ...], Field(max_length=MAX_SERIES)] = ()
    #: The column whose values name the series, in data of the long form.
    series: str = ""
    stacked: bool = False
    #: By column: percent, money or a currency's code. Under no name, for all quantities.
    format: dict[str, str] = {}
    min_group: MinimumGroup | None = None
    decimals: Annotated[int, Field(ge=0, le=12)] | None = None
    #: Columns whose numbers are names, such as years, and so are shown as they are.
    plain: tuple[str, ...] = ()

    @field_validator("chart", mode="before")
    @classmethod
    def _any_case(cls, text: str) -> str:
        return text.lower()

    @field_validator("y", "plain", mode="before")
    @classmethod
    def _split_names(cls, text: str) -> list[str]:
        return [name.strip() for name in text.split(",")]

    @field_validator("format", mode="before")
    @classmethod
    def _split_formats(cls, text: str) -> dict[str, str]:
        pairs = (each.rpartition(":") for each in text.split(","))
        return {name.strip(): _style(style.strip()) for name, _, style in pairs}

    @field_validator("min_group", mode="before")
    @classmethod
    def _split_minimum(cls, text: str) -> Any:
        if not (match := re.fullmatch(r"(.+):([1-9][0-9]{0,8})", text)):
            raise ValueError("write a column and a size, as in min_group=customers:5")
        return MinimumGroup(match[1], int(match[2]))

    @model_validator(mode="after")
    def _axes_need_a_chart(self) -> Self:
        if (self.x or self.y or self.series or self.stacked) and not self.chart:
            raise ValueError("x, y, series and stacked belong to a chart, so add one, as chart=bar")
        if self.stacked and self.chart not in ("bar", "area"):
            raise ValueError("only bars and areas can be stacked")
        if self.series and self.chart in ("pie", "funnel", "number"):
            raise ValueError(f"chart={self.chart} has no series")
        return self


def _style(text: str) -> str:
    words = {"%": "percent", "percentage": "percent", "currency": "money"}
    words |= {symbol: code for code, symbol in SYMBOLS.items()}
    style = words.get(text.lower(), text.lower())
    if style in ("percent", "money"):
        return style
    if re.fullmatch("[A-Za-z]{3}", style) and style not in ("pct", "int", "num"):
        return style.upper()
    raise ValueError("write percent, money or a currency such as EUR, or COLUMN:EUR for one column")


def write_options(given: Mapping[str, str]) -> str:
    """What `read_options` reads back after `sql report`. A fence's line cannot hold a backtick."""
    cleaned = {name: " ".join(text.replace("`", "'").split()) for name, text in given.items()}
    quoted = {
        name: shlex.quote(text.translate(_CURLY_QUOTES)) for name, text in cleaned.items() if text
    }
    return " ".join(f"{name}={text}" for name, text in quoted.items())


def read_options(info: str) -> ReportOptions | None:
    """The options on a fence's first line, or None if the block is ordinary code."""
    first, second, rest = (*info.split(maxsplit=2), "", "", "")[:3]
    if (first.lower(), second.lower()) == ("sql", "report"):
        return _parse_options(rest)
    if _resembles_a_report(info):
        # As ordinary code, the query itself would be published.
        raise Refusal(f"Mark the block `sql report` to run it, or `sql` to show it, not `{info}`.")
    return None


def _resembles_a_report(info: str) -> bool:
    """What is in quotes may be a caption, as in `sql title="report.sql"`."""
    words = re.findall(r"[a-z_]+", re.sub(r'"[^"]*"', "", info.lower()))
    if SequenceMatcher(None, "".join(words[:2]), "sqlreport").ratio() > 0.8:
        return True
    is_sql = words[:1] == ["report"] or any(word.endswith("sql") for word in words[:2])
    return is_sql and not {"report", "chart", "min_group"}.isdisjoint(words)


def _parse_options(text: str) -> ReportOptions:
    words = shlex.shlex(" ".join(text.translate(_CURLY_QUOTES).split()), posix=True)
    words.whitespace_split, words.commenters = True, ""
    try:
        pairs = [word.partition("=") for word in words]
    except ValueError:
        raise Refusal("A quote among the options is never closed.") from None
    given: dict[str, str] = {}
    for name, _, value in pairs:
        if name.lower() not in ReportOptions.model_fields or not value:
            known = ", ".join(ReportOptions.model_fields)
            raise Refusal(
                f"`{name}` is not an option with a value. Write name=value, and put a value that "
                f'has spaces in "quotes". The options are {known}.'
            )
        if name.lower() in given:
            raise Refusal(f"The option {name} is given twice. Keep one.")
        given[name.lower()] = value
    return options_from(given)


def options_from(given: Mapping[str, str]) -> ReportOptions:
    try:
        return ReportOptions.model_validate(given)
    except ValidationError as error:
        raise Refusal(describe_invalid(error)) from None


# The rows that a report gave.


@dataclass(frozen=True)
class ResultColumn:
    name: str
    #: Its values are `Decimal`. Those of the others are `bool`, or PostgreSQL's own text.
    is_number: bool = False
    #: The name of the table column that it shows unchanged, if it does.
    origin: str = ""

    @property
    def words(self) -> str:
        return self.name.replace("_", " ").strip()

    @property
    def heading(self) -> str:
        return self.words[:1].upper() + self.words[1:] if self.name.islower() else self.words

    @property
    def is_naming(self) -> bool:
        """Whether its name says that its numbers name something, as years and ids do."""
        return bool(NAMING.search(self.name.lower()) or NAMING.search(self.origin.lower()))


@dataclass(frozen=True)
class ReportResult:
    columns: list[ResultColumn]
    rows: list[tuple[Any, ...]]

    def position(self, name: str, option: str, *, number: bool = False) -> int:
        """Where the column that an option names is."""
        names = [column.name for column in self.columns]
        found = [at for at, each in enumerate(names) if each == name] or [
            at for at, each in enumerate(names) if each.lower() == name.lower()
        ]
        if len(found) != 1:
            fault = "more than one column" if found else "no column"
            raise Refusal(f"{option}={name} names {fault}. The result has {', '.join(names)}.")
        if number and not self.columns[found[0]].is_number:
            raise Refusal(f"{option}={name} needs a column of numbers, and this is not one.")
        return found[0]

    def values(self, position: int) -> list[Any]:
        return [row[position] for row in self.rows]

    def without_small_groups(self, minimum: MinimumGroup) -> Self:
        """A group of unknown size may be a single customer, so it goes too."""
        at = self.position(minimum.column, "min_group", number=True)
        kept = [row for row in self.rows if is_finite(row[at]) and row[at] >= minimum.size]
        return replace(self, rows=kept)


def is_finite(value: Decimal | None) -> bool:
    return value is not None and value.is_finite()


# Values as people read them. The CSV file keeps them exact.

YEARS = range(1900, 2101)
MIDNIGHT = re.compile(r"\d{4}-\d\d-\d\d 00:00:00([+-]\d\d(:\d\d)?)?")
#: Past this many digits on either side of the point, a number is written with an exponent.
MAX_LENGTH = 24
_LARGE = [(12, "T"), (9, "B"), (6, "M"), (3, "k")]
_EXACT = Context(prec=MAX_PREC, rounding=ROUND_HALF_UP)


def format_cells(result: ReportResult, options: ReportOptions) -> list[list[str]]:
    """The text of every cell, column by column."""
    return [
        format_numbers(result.values(at), options.decimals, style=style)
        if result.columns[at].is_number
        else _texts(result.values(at))
        for at, style in enumerate(styles_of(result, options))
    ]


def styles_of(result: ReportResult, options: ReportOptions) -> list[str]:
    """Each column's `format`, or `plain` where its numbers are names."""
    chosen = {result.position(name, "plain"): "plain" for name in options.plain}
    for name in filter(None, options.format):
        chosen[result.position(name, "format", number=True)] = options.format[name]
    drawn = {result.position(name, "y") for name in options.y}
    counting = options.min_group and options.min_group.column.lower()

    def usual(at: int, column: ResultColumn) -> str:
        values = [value for value in result.values(at) if column.is_number and is_finite(value)]
        is_named = column.is_naming and all(value == value.to_integral_value() for value in values)
        is_meant = at in drawn if drawn else not (is_named or column.name.lower() == counting)
        is_x = at == 0 and options.chart not in (None, "number") and not options.x
        if is_meant and not is_x and options.format.get(""):
            return options.format[""]
        return "plain" if is_named or (values and _are_like_years(values)) else ""

    return [chosen.get(at) or usual(at, column) for at, column in enumerate(result.columns)]


def are_years(column: ResultColumn, values: Sequence[Any]) -> bool:
    known = [value for value in values if column.is_number and is_finite(value)]
    return bool(known) and _are_like_years([value.normalize(_EXACT) for value in known])


def _are_like_years(values: list[Decimal]) -> bool:
    return all(YEARS.start <= value < YEARS.stop and not _scale(value) for value in values)


def format_numbers(
    values: Sequence[Decimal | None], decimals: int | None, *, style: str = ""
) -> list[str]:
    if style == "percent":
        values = [each and each.scaleb(2, _EXACT) for each in values]
    known = [value for value in values if value is not None and is_finite(value)]
    whole = all(value == value.to_integral_value() for value in known)
    if style == "plain":
        return ["" if value is None else _ungrouped(value, whole) for value in values]
    if decimals is not None and (style or any(map(_scale, known))):
        return [_with_unit(value, decimals, style) for value in values]
    if style == "percent":
        places = 0 if whole else 1
    else:
        places = (0 if style in ("JPY", "KRW") else 2) if style else _places(known, whole)
    return [_with_unit(value, _enough(value, places), style) for value in values]


def format_ticks(ticks: Sequence[Decimal], style: str) -> list[str]:
    """Round values, as short as they can be written exactly."""
    if style == "plain":
        return [f"{tick:f}" for tick in ticks]
    ticks = [tick.scaleb(2, _EXACT) if style == "percent" else tick for tick in ticks]
    step, largest = abs(ticks[1] - ticks[0]), max(map(abs, ticks))
    power, suffix = next(
        (
            each
            for each in _LARGE
            if largest >= 10 ** max(each[0], 4) and step >= 10 ** (each[0] - 1)
        ),
        (0, ""),
    )
    short = [tick.scaleb(-power, _EXACT).normalize(_EXACT) for tick in ticks]
    return [_with_unit(tick, _scale(tick), style, suffix * bool(tick)) for tick in short]


def _with_unit(value: Decimal | None, places: int, style: str, suffix: str = "") -> str:
    if value is None:
        return ""
    text = _rounded(value, places) + suffix
    if style in ("", "money") or not value.is_finite():
        return text
    if style == "percent":
        return f"{text}%"
    sign, symbol = "-" * text.startswith("-"), SYMBOLS.get(style, style + "\N{NO-BREAK SPACE}")
    return sign + symbol + text.removeprefix("-")


def _places(values: list[Decimal], whole: bool) -> int:
    """Two, or what gives the largest value four digits, but never more than the data has."""
    written = max(map(_scale, values), default=0)
    if whole:
        return min(written, 2)
    needed = max(_scale(value.normalize(_EXACT)) for value in values)
    largest = max(value.copy_abs() for value in values)
    return min(written, max(2, min(needed, 3 - largest.adjusted())))


def _enough(value: Decimal | None, places: int) -> int:
    """A small value among large ones keeps two digits, so that it does not read as nothing."""
    if not value or not value.is_finite():
        return places
    return max(places, min(1 - value.adjusted(), _scale(value.normalize(_EXACT))))


def _rounded(value: Decimal, places: int) -> str:
    if not value.is_finite():
        return str(value)
    if value and abs(value.adjusted()) > MAX_LENGTH:
        return f"{value:.3e}"
    return f"{_EXACT.quantize(value, Decimal(1).scaleb(-min(places, MAX_LENGTH + 2))):z,f}"


def _ungrouped(value: Decimal, whole: bool) -> str:
    return f"{value.to_integral_value() if whole else value:f}"


def _scale(value: Decimal) -> int:
    return max(0, -int(value.as_tuple().exponent))


def _texts(values: list[Any]) -> list[str]:
    # date_trunc() gives a month as its first moment.
    days = all(MIDNIGHT.fullmatch(str(value)) for value in values if value is not None)
    words = {None: "", True: "Yes", False: "No"}
    return [
        words[value] if not isinstance(value, str) else value[:10] if days else value
        for value in values
    ]
