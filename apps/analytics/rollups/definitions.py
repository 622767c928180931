"""What a person declares."""

import re
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from apps.core import zones
from apps.core.errors import Refusal

MAX_DIMENSIONS = 8
MAX_MEASURES = 32
_MEASURE = re.compile(
    r"(?P<function>count|sum|mean|distinct|median|p(?P<percent>[0-9]{1,2}(?:\.[0-9]{1,2})?|100))"
    r"\s*(?::(?P<bare>.+)|\((?P<bracketed>.+)\))",
    re.IGNORECASE | re.ASCII,
)


class Bucket(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


@dataclass(frozen=True)
class Measure:
    name: str
    function: str
    column: str
    #: For a quantile, from 0 to 1.
    level: Decimal = Decimal(0)

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _MEASURE.fullmatch(text.strip())):
            raise Refusal(
                f"{text!r} is not a measure. Write count, sum, mean, distinct, median or a "
                "percentile, and then a column, as in sum:amount or p95:latency."
            )
        function, column = found["function"].lower(), (found["bare"] or found["bracketed"]).strip()
        name = f"{function.replace('.', '_')}_{column}"
        if function == "median" or found["percent"]:
            return cls(name, "quantile", column, Decimal(found["percent"] or 50) / 100)
        return cls(name, function, column)


class Definition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    table: str
    time: str
    bucket: Bucket = Bucket.DAY
    timezone: str
    dimensions: Annotated[tuple[str, ...], Field(max_length=MAX_DIMENSIONS)] = ()
    #: Beside the count of events, which every roll-up has.
    measures: Annotated[tuple[str, ...], Field(max_length=MAX_MEASURES)] = ()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        return zones.named(name).key

    @field_validator("measures")
    @classmethod
    def _without_the_count(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(text for text in texts if text.strip().lower() != "count")

    def __str__(self) -> str:
        what = ", ".join(("count", *self.measures))
        by = "".join(f", {name}" for name in self.dimensions)
        return f"{what} of {self.table} by {self.bucket} of {self.time} ({self.timezone}){by}"
