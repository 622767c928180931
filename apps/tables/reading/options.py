"""What a user may say about a file, and the PostgreSQL types that its columns can be read as."""

import io
import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
)

from apps.core import zones
from apps.core.inputs import Display

ALIASES = {
    "int": "integer",
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "decimal": "numeric",
    "float": "double precision",
    "float4": "real",
    "float8": "double precision",
    "bool": "boolean",
    "character varying": "varchar",
    "character": "char",
    "time without time zone": "time",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
}
INTEGER_BITS = {"smallint": 16, "integer": 32, "bigint": 64}
NUMBERS = {*INTEGER_BITS, "numeric", "real", "double precision"}
MOMENTS = {"date", "timestamp", "timestamptz"}
TEXTS = {"text", "varchar", "char"}
#: The sizes that PostgreSQL allows.
SIZES = {
    "numeric": range(1, 1001),
    **dict.fromkeys(("varchar", "char"), range(1, 10_485_761)),
    **dict.fromkeys(("time", "timestamp", "timestamptz"), range(7)),
}
CHOICES = NUMBERS | MOMENTS | TEXTS | {"boolean", "time", "interval", "uuid", "json", "jsonb"}
#: The next type that holds every value of a type. A size is dropped before the type changes.
WIDER = {
    "smallint": "integer",
    "integer": "bigint",
    "bigint": "numeric",
    "date": "timestamp",
    **dict.fromkeys(("numeric", "real", "double precision", "boolean", "varchar", "char"), "text"),
    **dict.fromkeys(("time", "timestamp", "timestamptz"), "text"),
}
MODIFIERS = re.compile(r" ?\( ?([0-9]{1,8}) ?(?:, ?(-?[0-9]{1,4}) ?)?\)")

DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
TOTALS = {"keep": "Keep them", "skip": "Skip them"}
DATE_ORDERS = {
    "dmy": "Day first: 31/12/2026",
    "mdy": "Month first: 12/31/2026",
    "ymd": "Year first: 26/12/31",
}
DECIMAL_MARKS = {".": "Point: 1,234.5", ",": "Comma: 1.234,5"}


@dataclass(frozen=True)
class ColumnType:
    spelling: str
    base: str
    size: int | None = None  # A length, or a precision.
    scale: int = 0
    insisted: bool = False  # The user asked for it, and so accepts that 007 becomes 7.

    @classmethod
    def parse(cls, spelling: str, *, insisted: bool = False) -> "ColumnType":
        base = MODIFIERS.sub("", spelling, count=1)
        found = MODIFIERS.search(spelling)
        size, scale = (int(found[1]), int(found[2] or 0)) if found else (None, 0)
        return cls(spelling, ALIASES.get(base, base), size, scale, insisted)

    def wider(self) -> list[str]:
        """The types that a column of this one can become with no loss, narrowest first."""
        if self.base not in WIDER:
            return []
        is_sized = self.size is not None and self.base not in TEXTS
        following = self.base if is_sized else WIDER[self.base]
        return [following, *ColumnType.parse(following).wider()]


def spell_type(wanted: str) -> str:
    """Spell a type that the user asked for. The result is safe to put in SQL."""
    target = ColumnType.parse(" ".join(wanted.lower().split()))
    if target.base not in CHOICES:
        raise ValueError(f"choose from {', '.join(sorted(CHOICES))}")
    if target.size is None:
        return target.base
    largest_scale = 1000 if target.base == "numeric" else 0
    if target.size not in SIZES.get(target.base, ()) or abs(target.scale) > largest_scale:
        raise ValueError(f"there is no {target.base} of that size")
    scale = f",{target.scale}" if target.base == "numeric" else ""
    return f"{target.base}({target.size}{scale})"


def _one_mark(value: str) -> str:
    mark = DELIMITER_NAMES.get(value.lower(), value)
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
        raise ValueError("give one punctuation mark, such as ; or |, or the word tab")
    return mark


def _known_encoding(value: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=value or "utf-8")
    except LookupError:
        raise ValueError("give an encoding such as utf-8, cp1252 or shift_jis") from None
    return value


Delimiter = Annotated[str, AfterValidator(_one_mark)]
Encoding = Annotated[str, AfterValidator(_known_encoding)]
ZoneName = Annotated[str, AfterValidator(lambda name: name and zones.named(name).key)]
TypeName = Annotated[str, AfterValidator(spell_type)]


class ReadOptions(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """Whatever is left out is worked out from the file."""

    format: Literal["csv", "tsv", "xlsx", "xls", "ods", "parquet", "json", "jsonl"] | None = Field(
        None, title="Format"
    )
    sheet: str | None = Field(None, title="Sheet")
    delimiter: Delimiter | None = Field(None, title="Separator", description="Such as ; or tab.")
    encoding: Encoding | None = Field(None, title="Encoding", description="Such as cp1250.")
    header_line: int | None = Field(
        None, ge=0, le=10_000, title="Header line", description="0 if there is none."
    )
    last_line: int | None = Field(None, ge=1, title="Last line")
    #: What to do with every row that is called a total, whether or not it adds up.
    totals: Annotated[Literal["keep", "skip"] | None, Display(choices=TOTALS)] = Field(
        None, title="Rows of totals"
    )
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, Display(choices=DATE_ORDERS)] = (
        Field(None, title="Order of dates")
    )
    decimal: Annotated[Literal[".", ","] | None, Display(choices=DECIMAL_MARKS)] = Field(
        None, title="Decimal mark"
    )
    timezone: ZoneName | None = Field(
        None, title="Time zone of the data", description="For times that name none."
    )
    #: These three name a column by its header, or by the name that the header gives it.
    types: Annotated[dict[str, TypeName], Display(metavar="COLUMN=TYPE")] = Field(
        {}, title="Types", description="Such as zip=text."
    )
    rename: Annotated[dict[str, str], Display(metavar="OLD=NEW")] = Field(
        {}, title="Columns to rename", description="The new name may be one that the table has."
    )
    skip: Annotated[tuple[str, ...], Display(metavar="COLUMN")] = Field(
        (), title="Columns to leave out"
    )


class ReadContext(ReadOptions):
    """The options, with what the table that takes the rows adds to them."""

    #: Its name, which helps to tell people's names and addresses from those of things.
    table: str = ""
    #: Its columns, with their PostgreSQL types.
    existing: dict[str, str] = {}
    #: The `Dataset.settings` of its last file. They settle only what this one leaves open.
    remembered: ReadOptions = ReadOptions()
    #: Whether its columns may become wider.
    widen: bool = False
    #: Whether the options may name a column that the file lacks.
    columns_are_optional: bool = False
