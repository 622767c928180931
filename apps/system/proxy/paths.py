"""Keeping a call below its connector's base URL, however the upstream reads a path."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from urllib.parse import unquote, unquote_plus

from apps.system.api.protocol import RefusalCause, SystemRefusal

MAX_TARGET_LENGTH = 16_000
MAX_DECODINGS = 3
# Some servers drop what follows a semicolon, and some drop spaces and further dots.
_CLIMBS = re.compile(r"/ *\.[. ]*(?:[/;?#]|$)")
_UNSAFE = re.compile(r"//|[\\\x00-\x1f\x7f]|%u[0-9a-fA-F]{4}")


def check(path: str, query: str, patterns: Sequence[str]) -> None:
    """Both are as they were sent, with their percent signs."""
    if len(path) + len(query) > MAX_TARGET_LENGTH:
        message = f"The path and query have more than {MAX_TARGET_LENGTH:,} characters."
        raise SystemRefusal(RefusalCause.TOO_LARGE, message)
    if not (readings := _readings(path)):
        message = "The path is not UTF-8, or is percent-encoded over and over."
        raise SystemRefusal(RefusalCause.FORBIDDEN, message)
    if "#" in path + query or any(_CLIMBS.search(r) or _UNSAFE.search(r) for r in readings):
        raise SystemRefusal(
            RefusalCause.FORBIDDEN,
            "Give a plain path below the connector's address, such as /users?page=2, "
            "with no host, `..`, `//`, `#` or backslash.",
        )
    if "_method" in map(_key, re.split("[&;]", query)):
        raise SystemRefusal(
            RefusalCause.FORBIDDEN, "Leave out `_method`, and call with the method itself."
        )
    spellings = _spellings(path, readings)
    if not any(_fits(spellings, _wanted(pattern)) for pattern in patterns):
        message = f"This connector allows only the paths {', '.join(patterns)}."
        raise SystemRefusal(RefusalCause.FORBIDDEN, message)


def _readings(path: str) -> list[str]:
    """The path, and what each server on the way could make of it. Empty if there is no telling."""
    readings = [path]
    for _ in range(MAX_DECODINGS + 1):
        try:
            decoded = unicodedata.normalize("NFKC", unquote(readings[-1], errors="strict"))
        except UnicodeDecodeError:
            break
        if decoded == readings[-1]:
            return readings
        readings.append(decoded)
    return []


@cache
def _wanted(pattern: str) -> list[list[str]]:
    return _spellings(pattern, _readings(pattern))


def _spellings(path: str, readings: list[str]) -> list[list[str]]:
    """Its segments in each reading. To one server %2F divides them, and to another it does not."""
    undivided = [unquote(segment) for segment in _segments(path)]
    return [undivided, *map(_segments, readings[1:])]


def _segments(path: str) -> list[str]:
    return path.removesuffix("/").split("/")[1:]


def _fits(path: list[list[str]], pattern: list[list[str]]) -> bool:
    """Each reading of the path is held against the same reading of the pattern."""
    # The last reading of each is one that further decoding leaves alone.
    more = len(path) - len(pattern)
    return all(map(_matches, pattern + pattern[-1:] * more, path + path[-1:] * -more))


def _matches(wanted: list[str], segments: list[str]) -> bool:
    if wanted[-1:] == ["**"]:
        wanted, segments = wanted[:-1], segments[: len(wanted) - 1]
    return len(wanted) == len(segments) and all(
        part in ("*", segment) for part, segment in zip(wanted, segments, strict=True)
    )


def without(query: str, parameter: str) -> list[str]:
    return [pair for pair in query.split("&") if pair and _key(pair) != parameter.lower()]


def _key(pair: str) -> str:
    return unquote_plus(pair.partition("=")[0]).lower()
