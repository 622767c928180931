"""How a column is held in ClickHouse without losing anything.

18.16 has no fractions of a second, and turns a date outside its range into 1970 without a word.
So a column starts in its narrowest form, and widens to fit the values that it meets.
"""

from dataclasses import dataclass, replace
from typing import Self

from pydantic import TypeAdapter

from apps.analytics.clickhouse.connection import identifier, literal
from apps.analytics.events import Column, Kind

#: Marks a DateTime that stands for a wall clock.
NO_ZONE = "Etc/UTC"
#: A quotient has the scale of its dividend, so an average needs some room.
MIN_SCALE = 6

_TYPES = {
    Kind.INTEGER: "Int64",
    Kind.FLOAT: "Float64",
    Kind.BOOLEAN: "UInt8",
    Kind.DATE: "Date",
    Kind.CLOCK: f"DateTime('{NO_ZONE}')",
    Kind.INSTANT: "DateTime('UTC')",
    Kind.TEXT: "String",
}


@dataclass(frozen=True)
class Stored:
    """It is the column's comment too, so a table carries its own types and labels."""

    column: Column
    form: Kind
    #: The most digits that a value has had before and after the point.
    digits: int = 0
    places: int = 0
    nullable: bool = True

    @classmethod
    def narrowest(cls, column: Column, *, nullable: bool = True) -> Self:
        return cls(column, column.kind, nullable=nullable)

    @staticmethod
    def from_comment(comment: str) -> "Stored":
        return _COMMENT.validate_json(comment)

    @property
    def comment(self) -> str:
        return literal(_COMMENT.dump_json(self).decode())

    @property
    def name(self) -> str:
        return identifier(self.column.name)

    @property
    def scale(self) -> int:
        return max(self.places, MIN_SCALE)

    @property
    def fraction(self) -> str | None:
        """The column beside it that has the microseconds, if it needs one."""
        is_needed = self.form in {Kind.CLOCK, Kind.INSTANT} and self.places
        return identifier(f"{self.column.name}__microseconds") if is_needed else None

    @property
    def types(self) -> dict[str, str]:
        own = f"Decimal(38, {self.scale})" if self.form is Kind.DECIMAL else _TYPES[self.form]
        types = {self.name: own} | ({self.fraction: "UInt32"} if self.fraction else {})
        return {name: f"Nullable({t})" if self.nullable else t for name, t in types.items()}

    @property
    def definition(self) -> str:
        own, *beside = (f"{name} {type_}" for name, type_ in self.types.items())
        return ", ".join([f"{own} COMMENT {self.comment}", *beside])

    @property
    def as_text(self) -> str:
        """An expression that spells the value for PostgreSQL."""
        if self.form is Kind.DECIMAL:
            return f"toString(toDecimal128({self.name}, {self.places}))"
        if self.form not in {Kind.CLOCK, Kind.INSTANT}:
            return f"toString({self.name})"
        padded = f"'.', substring(toString(1000000 + {self.fraction}), 2), "
        offset = "'+00'" if self.form is Kind.INSTANT else "''"
        return f"concat(toString({self.name}), {padded if self.fraction else ''}{offset})"

    def widened_from(self, old: "Stored | None") -> list[str]:
        """Expressions that give this form's values from a table that has the older form."""
        if old is None:
            return [f"CAST(NULL AS {type_})" for type_ in self.types.values()]
        if self.form is Kind.TEXT:
            return [old.as_text]
        if self.form is Kind.DECIMAL:
            return [f"toDecimal128({old.name}, {self.scale})"]
        return [old.name, *([old.fraction or f"toUInt32({old.name}) * 0"] if self.fraction else [])]

    def as_plain_text(self) -> Self:
        return replace(self, form=Kind.TEXT, digits=0, places=0)


_COMMENT = TypeAdapter(Stored)
