"""Holding JSON against the shape that it should have, while unknown keys pass.

A shape is a `Rule`, a `Nullable`, a list of one shape, or a dict of shapes. In a dict, a key that
ends in `!` is required and `*` stands for every key. This stands in for Pydantic, whose import
alone takes several times what the extension may add to a turn.
"""

from collections.abc import Callable, Iterator
from typing import Any

from apps.core.errors import Refusal

Location = tuple[str | int, ...]
MISSING = "is missing"


class Rule:
    def __init__(self, description: str, holds: Callable[[Any], bool]) -> None:
        self.description = description
        self.holds = holds


class Nullable:
    def __init__(self, shape: Any) -> None:
        self.shape = shape


def one_of(*choices: str) -> Rule:
    return Rule(f"one of {', '.join(choices)}", lambda value: value in choices)


def either(description: str, *shapes: Any) -> Rule:
    return Rule(description, lambda value: any(fits(value, shape) for shape in shapes))


TEXT = Rule("text", lambda value: isinstance(value, str))
NAME = Rule("text that is not empty", lambda value: isinstance(value, str) and value != "")
BOOLEAN = Rule("true or false", lambda value: isinstance(value, bool))
NULL = Rule("null", lambda value: value is None)
NUMBER = Rule("a number", lambda value: type(value) in (int, float) and abs(value) < 1e308)
POSITIVE = Rule("a number above 0", lambda value: NUMBER.holds(value) and value > 0)
PRICE = Rule("dollars per million tokens", lambda value: NUMBER.holds(value) and 0 <= value < 10**6)
COUNT = Rule("a whole number above 0", lambda value: POSITIVE.holds(value) and value % 1 == 0)

THINKING_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
THINKING = one_of(*THINKING_LEVELS)


def faults(value: Any, shape: Any, at: Location = ()) -> Iterator[tuple[Location, str]]:
    """Where `value` departs from `shape`, and how. No message quotes a value: it may be a key."""
    if isinstance(shape, Nullable):
        if value is not None:
            yield from faults(value, shape.shape, at)
    elif isinstance(shape, Rule):
        if not shape.holds(value):
            yield at, f"must be {shape.description}"
    elif not isinstance(value, type(shape)):
        yield at, f"must be {'a list' if isinstance(shape, list) else 'an object'}"
    elif isinstance(shape, list):
        for position, item in enumerate(value):
            yield from faults(item, shape[0], (*at, position))
    else:
        yield from _member_faults(value, shape, at)


def _member_faults(
    value: dict[str, Any], shape: dict[str, Any], at: Location
) -> Iterator[tuple[Location, str]]:
    for key, inner in shape.items():
        for name in value if key == "*" else [key.removesuffix("!")]:
            if name in value:
                yield from faults(value[name], inner, (*at, name))
            elif key.endswith("!"):
                yield (*at, name), MISSING


def fits(value: Any, shape: Any) -> bool:
    return next(faults(value, shape), None) is None


def require(value: Any, shape: Any, origin: object, way_out: str = "Correct it there.") -> None:
    for at, problem in faults(value, shape):
        raise Refusal(f"{origin}: {dotted(at)} {problem}. {way_out}")


def dotted(at: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in at)
    return "".join(steps).removeprefix(".") or "the top level"
