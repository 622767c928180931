"""Where a value lies along an axis, in per cent of its length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Self


@dataclass(frozen=True)
class Scale:
    low: Decimal
    high: Decimal

    @classmethod
    def from_zero(cls, values: Sequence[Decimal]) -> Self:
        """An axis that leaves zero out would exaggerate every difference."""
        low, high = min([Decimal(0), *values]), max([Decimal(0), *values])
        return cls(low, high if high > low else Decimal(1))

    def at(self, value: Decimal) -> float:
        return float(100 * (value - self.low) / (self.high - self.low))

    def ticks(self) -> list[Decimal]:
        """A few round values that enclose the scale."""
        rough = (self.high - self.low) / 5
        steps = (Decimal(digit).scaleb(rough.adjusted()).normalize() for digit in (1, 2, 5, 10))
        step = next(step for step in steps if step >= rough)
        first, last = math.floor(self.low / step), math.ceil(self.high / step)
        return [step * count for count in range(first, last + 1)]


def spread(values: Sequence[Any]) -> list[float]:
    """Numbers and dates lie where their size puts them, and anything else at even steps."""
    sizes = [size for size in map(_size, values) if size is not None]
    if len(sizes) < len(values):
        sizes = [Decimal(at) for at in range(len(values))]
    scale = Scale(min(sizes), max(sizes))
    return [scale.at(size) if scale.high > scale.low else 50 for size in sizes]


def _size(value: Any) -> Decimal | None:
    if isinstance(value, Decimal):
        return value if value.is_finite() else None
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return Decimal((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
