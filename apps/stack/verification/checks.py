"""What `verify` reports."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from apps.core.surfaces import Mode
from apps.stack.drift import Drift

MAX_PROBLEMS = 10


class Door(BaseModel, frozen=True):
    """What one surface met at a database or at the workspace."""

    surface: str
    place: str
    should_open: bool
    #: None if the attempt proved nothing.
    opened: bool | None


class Check(BaseModel, frozen=True):
    name: str
    ok: bool
    detail: str
    doors: list[Door] = []

    @classmethod
    def of(cls, name: str, problems: Iterable[str], when_fine: str) -> Self:
        found = list(problems)
        if len(found) > MAX_PROBLEMS:
            found[MAX_PROBLEMS:] = [f"And {len(found) - MAX_PROBLEMS} more."]
        return cls(name=name, ok=not found, detail=" ".join(found) or when_fine)

    @classmethod
    def of_drift(cls, name: str, drift: Iterable[Drift], when_fine: str) -> Self:
        return cls.of(name, (difference.problem for difference in drift), when_fine)


class Report(BaseModel, frozen=True):
    ok: bool
    mode: Mode
    checks: list[Check]
