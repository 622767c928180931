"""What a fenced block marked `sql report` asks for."""

import re
import shlex
from difflib import SequenceMatcher
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from apps.core.errors import Refusal, describe_invalid

MAX_SERIES = 6
_CURLY_QUOTES = str.maketrans("\u201c\u201d", '""')


class Minimum(NamedTuple):
    column: str
    size: int


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: Annotated[str, Field(max_length=200)] = ""
    chart: Literal["bar", "line"] | None = None
    x: str = ""
    y: Annotated[tuple[str, ...], Field(max_length=MAX_SERIES)] = ()
    min_group: Minimum | None = None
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

    @field_validator("min_group", mode="before")
    @classmethod
    def _split_minimum(cls, text: str) -> Any:
        if not (match := re.fullmatch(r"(.+):([1-9][0-9]{0,8})", text)):
            raise ValueError("write a column and a size, as in min_group=customers:5")
        return Minimum(match[1], int(match[2]))

    @model_validator(mode="after")
    def _axes_need_a_chart(self) -> Self:
        if (self.x or self.y) and not self.chart:
            raise ValueError("x and y belong to a chart, so add chart=bar or chart=line")
        return self


def read_options(info: str) -> Options | None:
    """The options on a fence's first line, or None if the block is ordinary code."""
    first, second, rest = (*info.split(maxsplit=2), "", "", "")[:3]
    if (first.lower(), second.lower()) == ("sql", "report"):
        return _parse(rest)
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


def _parse(text: str) -> Options:
    words = shlex.shlex(" ".join(text.translate(_CURLY_QUOTES).split()), posix=True)
    words.whitespace_split, words.commenters = True, ""
    try:
        pairs = [word.partition("=") for word in words]
    except ValueError:
        raise Refusal("A quote among the options is never closed.") from None
    given: dict[str, str] = {}
    for name, _, value in pairs:
        if name.lower() not in Options.model_fields or not value:
            known = ", ".join(Options.model_fields)
            raise Refusal(
                f"`{name}` is not an option with a value. Write name=value, and put a value that "
                f'has spaces in "quotes". The options are {known}.'
            )
        if name.lower() in given:
            raise Refusal(f"The option {name} is given twice. Keep one.")
        given[name.lower()] = value
    try:
        return Options.model_validate(given)
    except ValidationError as error:
        raise Refusal(describe_invalid(error)) from None
