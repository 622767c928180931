"""Checking JSON against a type with msgspec, and saying where each fault is. Unknown keys pass.

The value is only checked, never converted, because pi's files are written back as they were.
"""

from collections.abc import Iterator
from types import GenericAlias, NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    Required,
    TypedDict,
    Union,
    get_args,
    get_origin,
    is_typeddict,
)

from msgspec import Meta, ValidationError, convert

from apps.core.errors import Refusal

Location = tuple[str | int, ...]
MISSING = "is missing"

Name = Annotated[str, Meta(min_length=1, description="text that is not empty")]
Number = Annotated[float, Meta(gt=-1e308, lt=1e308, description="a number")]
Positive = Annotated[float, Meta(gt=0, lt=1e308, description="a number above 0")]
Price = Annotated[float, Meta(ge=0, lt=10**6, description="dollars per million tokens")]
Count = Annotated[float, Meta(gt=0, lt=1e308, multiple_of=1, description="a whole number above 0")]
Object = dict[str, Any]
ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
THINKING_LEVELS: tuple[str, ...] = get_args(ThinkingLevel)

_WORDS = {str: "text", bool: "true or false", NoneType: "null", list: "a list"}


def record(**members: Any) -> Any:
    """A JSON object with these keys, each optional unless it is `Required`."""
    return TypedDict("Record", members, total=False)  # type: ignore[operator]


def list_of(kind: Any) -> Any:
    """`list[kind]`, for a type that is made at run time."""
    return GenericAlias(list, kind)


def map_of(kind: Any) -> Any:
    return GenericAlias(dict, (str, kind))


def fits(value: Any, kind: Any) -> bool:
    return next(faults(value, kind), None) is None


def require(value: Any, kind: Any, origin: object, way_out: str = "Correct it there.") -> None:
    for at, problem in faults(value, kind):
        raise Refusal(f"{origin}: {dotted(at)} {problem}. {way_out}")


def faults(value: Any, kind: Any, at: Location = ()) -> Iterator[tuple[Location, str]]:
    """msgspec's own error stops at the first, omits an object's keys and may quote a secret."""
    try:
        convert(value, kind)
        return
    except (ValidationError, UnicodeError):  # JSON can hold half a surrogate pair.
        options = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
    for option in options:
        if (members := _members(value, option)) is not None:
            for key, inner in members.items():
                is_required = get_origin(inner) is Required
                if isinstance(value, list) or key in value:
                    inner = get_args(inner)[0] if is_required else inner
                    yield from faults(value[key], inner, (*at, key))
                elif key in option.__required_keys__:
                    yield (*at, key), MISSING
            return
    yield at, f"must be {' or '.join(map(_describe, options))}"


def dotted(at: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in at)
    return "".join(steps).removeprefix(".") or "the top level"


def _members(value: Any, kind: Any) -> dict[Any, Any] | None:
    """The type of each member, if `value` is the container that `kind` asks for."""
    if is_typeddict(kind):
        return kind.__annotations__ if isinstance(value, dict) else None
    if get_origin(kind) is type(value):
        keys = range(len(value)) if isinstance(value, list) else value
        return dict.fromkeys(keys, get_args(kind)[-1])
    return None


def _describe(kind: Any) -> str:
    if get_origin(kind) is Annotated:
        return str(get_args(kind)[-1].description)
    if get_origin(kind) is Literal:
        return f"one of {', '.join(get_args(kind))}"
    return _WORDS.get(get_origin(kind) or kind, "an object")
