"""Keeping a call below its connector's base URL, however the upstream reads a path."""

import re
import unicodedata
from collections.abc import Sequence
from urllib.parse import unquote, unquote_plus

from apps.system.api.wire import Cause, Declined

LONGEST_TARGET = 16_000
MOST_DECODINGS = 3
# Some servers drop what follows a semicolon, and some drop spaces and further dots.
_CLIMBS = re.compile(r"/ *\.[. ]*(?:[/;?#]|$)")
_UNSAFE = re.compile(r"//|[\\\x00-\x1f\x7f]|%u[0-9a-fA-F]{4}")


def check(path: str, query: str, patterns: Sequence[str]) -> None:
    """Both are as they were sent, with their percent signs."""
    if len(path) + len(query) > LONGEST_TARGET:
        message = f"The path and query have more than {LONGEST_TARGET:,} characters."
        raise Declined(Cause.TOO_LARGE, message)
    readings = _readings(path)
    if "#" in path + query or any(_CLIMBS.search(r) or _UNSAFE.search(r) for r in readings):
        raise Declined(
            Cause.FORBIDDEN,
            "Give a plain path below the connector's address, such as /users?page=2, "
            "with no host, `..`, `//`, `#` or backslash.",
        )
    if "_method" in map(_key, re.split("[&;]", query)):
        raise Declined(Cause.FORBIDDEN, "Leave out `_method`, and call with the method itself.")
    # To one server %2F divides segments, and to another it does not.
    undivided = [unquote(segment) for segment in _segments(path)]
    spellings = [undivided, *(_segments(reading) for reading in readings[1:])]
    if not any(all(_matches(pattern, each) for each in spellings) for pattern in patterns):
        message = f"This connector allows only the paths {', '.join(patterns)}."
        raise Declined(Cause.FORBIDDEN, message)


def _readings(path: str) -> list[str]:
    """The path, and what each server on the way could make of it."""
    readings = [path]
    for _ in range(MOST_DECODINGS + 1):
        try:
            decoded = unicodedata.normalize("NFKC", unquote(readings[-1], errors="strict"))
        except UnicodeDecodeError:
            break
        if decoded == readings[-1]:
            return readings
        readings.append(decoded)
    raise Declined(Cause.FORBIDDEN, "The path is not UTF-8, or is percent-encoded over and over.")


def _segments(path: str) -> list[str]:
    return path.removesuffix("/").split("/")[1:]


def _matches(pattern: str, segments: list[str]) -> bool:
    wanted = [unquote(segment) for segment in _segments(pattern)]
    if wanted[-1:] == ["**"]:
        wanted.pop()
        segments = segments[: len(wanted)]
    return len(wanted) == len(segments) and all(
        part in ("*", segment) for part, segment in zip(wanted, segments, strict=True)
    )


def without(query: str, parameter: str) -> list[str]:
    return [pair for pair in query.split("&") if pair and _key(pair) != parameter.lower()]


def _key(pair: str) -> str:
    return unquote_plus(pair.partition("=")[0]).lower()
