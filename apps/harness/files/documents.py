"""One of pi's files as it was read, with a value to edit."""

import stat
from pathlib import Path
from typing import Any

from apps.core.errors import Refusal
from apps.harness import home, shapes
from apps.harness.files import jsonc, locks, schema, splice
from apps.harness.files.schema import AUTH, MODELS, SETTINGS


def location(name: str) -> Path:
    """pi's three files lie in its own folder, and all others are the harness's."""
    return (home.agent_dir() if name in schema.SHAPES else home.state_dir()) / name


def parse(name: str, text: str | None, origin: object) -> dict[str, Any]:
    """pi takes an auth.json or settings.json of no bytes, as `touch` makes it, for an empty one."""
    if text is None or (not text and name in (AUTH, SETTINGS)):
        return {}
    value: dict[str, Any] = jsonc.loads(text, origin, comments=name == MODELS)
    shapes.require(value, {}, origin)
    return value


class Document:
    def __init__(self, name: str) -> None:
        self.name = name
        self.path = location(name)
        with locks.held(name):
            self.text = jsonc.read_text(self.path)
        self.mode = None if self.text is None else stat.S_IMODE(self.path.stat().st_mode)
        self.original = parse(name, self.text, self.path)
        self.value = parse(name, self.text, self.path)

    def edited_text(self) -> str:
        text = splice.rewrite(self.text or "{}\n", self.original, self.value)
        if not splice.same(parse(self.name, text, f"The edited {self.name}"), self.value):
            raise Refusal(f"{self.path} could not be edited safely. Make this change by hand.")
        return text

    def faults(self, value: dict[str, Any]) -> list[tuple[shapes.Location, str]]:
        """What pi would object to if the file said `value`."""
        if self.text is None and not value:
            return []
        return list(shapes.faults(value, schema.SHAPES.get(self.name, {})))
