"""Phrases that notes and refusals share."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

from apps.core import hints

MAX_LINES = 1000
#: Whether whoever has the file read may not see it. Its columns have yet to be judged.
is_masked = ContextVar("is_masked", default=False)


@contextmanager
def masking(is_on: bool) -> Iterator[None]:
    token = is_masked.set(is_on)
    try:
        yield
    finally:
        is_masked.reset(token)


def type_name(spelling: str) -> str:
    """A PostgreSQL type, as the edge calls it."""
    return hints.choice("types", spelling)


def quoted(value: str) -> str:
    """Show a user's value briefly, with nothing in it that a terminal would act on."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in value[:60])
    return f'"{shown}…"' if len(value) > 60 else f'"{shown}"'


def quoted_cell(value: str) -> str:
    """A masked reader gets only the shape, which is enough to choose a date order or a type."""
    if not is_masked.get():
        return quoted(value)
    shape = re.sub(r"[^\W\d]", "x", re.sub(r"\d", "9", value[:61]))
    return f"a value shaped like {quoted(shape)}"


def listed_lines(lines: Mapping[int, Iterable[str | None]]) -> str:
    """Name lines by number, and the first of them by their cells too."""
    named = [
        f"{line} ({quoted_cell(' '.join(filter(None, cells)))})" if index < 20 else str(line)
        for index, (line, cells) in enumerate(sorted(lines.items())[:MAX_LINES])
    ]
    if len(lines) > MAX_LINES:
        named.append(f"and {len(lines) - MAX_LINES:,} more, up to line {max(lines)}")
    return f"{'line' if len(named) == 1 else 'lines'} {', '.join(named)}"


def listed(values: Iterable[str]) -> str:
    shown = [quoted(value) for value in islice(values, 21)]
    return ", ".join(shown[:20]) + (", …" if len(shown) > 20 else "")
