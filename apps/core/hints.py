"""Naming an option or another job in a message, in the terms of the edge that is asking.

An edge activates its `Hints` as Django activates a language. Logic then writes

    f"Say which with {hints.option('delimiter')}."

and the reader gets `--delimiter` in a terminal, a field's label in the Console and a parameter's
name over MCP. Call these where the message is made, never at import.
"""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: An option that is given once for each item of a list is named for one.
_SINGULAR = {"types": "type", "apps": "app"}


class Hints:
    """The command line's terms, which hold until an edge activates its own."""

    def option(self, name: str, value: object = None) -> str:
        flag = f"--{_SINGULAR.get(name, name).replace('_', '-')}"
        return flag if value is None else f"{flag} {shlex.quote(str(value))}"

    def command(self, name: str, *arguments: object) -> str:
        return f"`{' '.join(['bulkhead', name, *map(str, arguments)])}`"

    def choice(self, name: str, value: str) -> str:
        return value


_COMMAND_LINE = Hints()
_active = ContextVar("hints", default=_COMMAND_LINE)


def option(name: str, value: object = None) -> str:
    """An input of the running action, by its parameter's name, and perhaps a value to give it."""
    return _active.get().option(name, value)


def command(name: str, *arguments: object) -> str:
    """Where another job is done, by its command's name, such as "table list". It is a noun."""
    return _active.get().command(name, *arguments)


def choice(name: str, value: str) -> str:
    """One of an option's values, such as a column's type, which a form may have a label for."""
    return _active.get().choice(name, value)


@contextmanager
def using(hints: Hints) -> Iterator[None]:
    token = _active.set(hints)
    try:
        yield
    finally:
        _active.reset(token)
