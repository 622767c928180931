"""Which rows a policy keeps: those younger than an age, or the newest so many."""

from calendar import monthrange
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from apps.core.errors import Refusal


class Unit(StrEnum):
    MINUTES = "minutes"
    HOURS = "hours"
    DAYS = "days"
    WEEKS = "weeks"
    MONTHS = "months"
    YEARS = "years"
    ROWS = "rows"


class Rule(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    amount: int = Field(ge=1, le=10**12)
    unit: Unit

    def __str__(self) -> str:
        amount = f"{self.amount:,} {self.unit.removesuffix('s' * (self.amount == 1))}"
        return (
            f"all but the newest {amount}"
            if self.unit is Unit.ROWS
            else f"rows older than {amount}"
        )

    def moment(self, now: datetime) -> datetime:
        """The age's cutoff. Days and longer go by the calendar in the time zone of `now`."""
        try:
            if self.unit in (Unit.MONTHS, Unit.YEARS):
                return _months_before(now, self.amount * (12 if self.unit is Unit.YEARS else 1))
            age = timedelta(**{self.unit.value: self.amount})
            if self.unit in (Unit.MINUTES, Unit.HOURS):
                return (now.astimezone(UTC) - age).astimezone(now.tzinfo)
            return now - age
        except (OverflowError, ValueError):
            raise Refusal(f"There can be no {self}: that is before the year 1.") from None


def _months_before(now: datetime, months: int) -> datetime:
    year, month = divmod(now.year * 12 + now.month - 1 - months, 12)
    return now.replace(year, month + 1, min(now.day, monthrange(year, month + 1)[1]))
