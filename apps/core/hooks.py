"""How an app adds to a lower one, which may not import it.

The lower app declares `SWITCHES = Hook[Source]("SWITCHES")` and iterates over it. The higher app
lists dotted paths under that name in its `hooks.py`. That file imports nothing, so a process loads
only the code behind the hooks that it uses. docs/architecture.md lists the hooks.
"""

import pkgutil
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Generic, TypeVar

import apps

T = TypeVar("T")


class Hook(Generic[T]):
    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def paths(self) -> list[str]:
        """Of every app, by its name, since the operator's settings install only a few."""
        names = (f"apps.{app.name}.hooks" for app in pkgutil.iter_modules(apps.__path__))
        modules = (import_module(name) for name in names if find_spec(name))
        return [path for module in modules for path in getattr(module, self.name, ())]

    def __iter__(self) -> Iterator[T]:
        return map(pkgutil.resolve_name, self.paths)
