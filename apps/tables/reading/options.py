"""What a user may say about a file, and the PostgreSQL types that its columns can be read as."""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    field_validator,
    model_validator,
)

from apps.core import zones
from apps.core.errors import Refusal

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


@dataclass(frozen=True)
class ColumnType:
    spelling: str
    base: str
    size: int | None = None  # A length, or a precision.
    scale: int = 0
    insisted: bool = False  # The user named it with --type, and so accepts that 007 becomes 7.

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


DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}

Format = Literal["csv", "tsv", "xlsx", "xls", "ods", "parquet", "json", "jsonl"]
FORMATS: tuple[str, ...] = get_args(Format)


class ReadOptions(BaseModel):
    """Whatever is left out is worked out from the file. A wrong value raises a Refusal."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    format: Format | None = None
    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    header_line: int | None = Field(default=None, ge=0, le=10_000)  # 0: the file has no header.
    last_line: int | None = Field(default=None, ge=1)
    #: What to do with every row that is called a total, whether or not it adds up.
    totals: Literal["keep", "skip"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    timezone: str | None = None
    #: These three name a column by its header, or by the name that the header gives it.
    types: dict[str, str] = {}
    rename: dict[str, str] = {}
    skip: tuple[str, ...] = ()

    @field_validator("delimiter")
    @classmethod
    def _one_mark(cls, value: str | None) -> str | None:
        if value is None:
            return None
        mark = DELIMITER_NAMES.get(value.lower(), value)
        if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
            raise ValueError("give one punctuation mark, such as ; or |, or the word tab")
        return mark

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=value or "utf-8")
        except LookupError:
            raise ValueError("give an encoding such as utf-8, cp1252 or shift_jis") from None
        return value

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, value: str | None) -> str | None:
        return value and zones.named(value).key

    @field_validator("types")
    @classmethod
    def _known_types(cls, value: dict[str, str]) -> dict[str, str]:
        return {name: spell_type(wanted) for name, wanted in value.items()}

    @model_validator(mode="wrap")
    @classmethod
    def _refuse(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return handler(data)
        except ValidationError as error:
            first = error.errors()[0]
            field = str(first["loc"][0]) if first["loc"] else "options"
            option = "type" if field == "types" else field.replace("_", "-")
            reason = first["msg"].removeprefix("Value error, ")
            raise Refusal(f"--{option} is not valid: {reason[0].lower()}{reason[1:]}.") from None


class ReadContext(ReadOptions):
    """The options, with what the table that takes the rows adds to them."""

    #: Its columns, with their PostgreSQL types.
    existing: dict[str, str] = {}
    #: How its last file was read. That settles only what this file leaves open.
    remembered: ReadOptions = ReadOptions()
    #: Whether its columns may become wider.
    widen: bool = False


def parse_types(pairs: Iterable[str]) -> dict[str, str]:
    """`ReadOptions.types`, from texts such as zip=text."""
    types = {}
    for pair in pairs:
        column, _, kind = pair.rpartition("=")
        if not column:
            raise Refusal(f"--type takes COLUMN=TYPE, such as zip=text, and not {pair!r}.")
        types[column.strip()] = kind.strip()
    return types
