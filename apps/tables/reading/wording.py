"""Phrases that notes and refusals share."""

from collections.abc import Iterable
from itertools import islice


def quoted(value: str) -> str:
    """Show a user's value briefly, with nothing in it that a terminal would act on."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in value[:60])
    return f'"{shown}…"' if len(value) > 60 else f'"{shown}"'


def listed(values: Iterable[str]) -> str:
    shown = [quoted(value) for value in islice(values, 21)]
    return ", ".join(shown[:20]) + (", …" if len(shown) > 20 else "")
