"""The harness's own JSON files. Keys that it does not know are kept."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Required

from apps.harness import home
from apps.harness.files import jsonc, validation
from apps.harness.files.validation import (
    Name,
    Number,
    Object,
    ThinkingLevel,
    list_of,
    map_of,
    record,
)

_MODEL = {"provider": Required[Name], "model": Required[Name]}
_Chain = list_of(record(**_MODEL, thinkingLevel=ThinkingLevel))
_Links = list_of(Name | record(name=Required[Name], target=Required[Name]))
_PLACE = {
    "scope": Required[Literal["agent", "project"]],
    "repoRoot": Required[Name],
    "projectRoot": Name,
    "skills": _Links,
    "prompts": _Links,
}
TYPES = {
    "profiles.json": record(profiles=list_of(record(name=Required[Name], chain=Required[_Chain]))),
    "fallback.json": record(
        activeProfile=str, failures=map_of(Number), previousModel=record(**_MODEL)
    ),
    "autopilot.json": record(enabled=bool, routing=str, lastDomainId=str),
    "budget.json": record(dailyMaxUsd=Number),
    "domains.json": record(enabled=map_of(record(**_PLACE, also=list_of(record(**_PLACE))))),
    "persona.json": record(persona=str),
    "onboarding.json": record(completedSteps=list[str], answers=dict[str, str]),
    "extension.json": record(python=Name),
}


def read(name: str) -> dict[str, Any]:
    return read_json(home.state_dir() / name, TYPES[name])


def read_json(path: Path, kind: Any = Object) -> dict[str, Any]:
    """The object in `path`, or an empty one if there is none. A known key's null is dropped."""
    text = jsonc.read_text(path)
    if text is None:
        return {}
    value: dict[str, Any] = jsonc.loads(text, path)
    if isinstance(value, dict):
        known = getattr(kind, "__annotations__", ())
        value = {key: item for key, item in value.items() if item is not None or key not in known}
    validation.require(value, kind, path, "Correct the file, or delete it.")
    return value


@contextmanager
def editing(name: str) -> Iterator[dict[str, Any]]:
    """Give the state to change in place, and save it if it did change."""
    with home.exclusively():
        value = read(name)
        before = json.dumps(value)
        yield value
        if json.dumps(value) != before:
            write(home.make_state_dir() / name, value)


def write(path: Path, value: Any) -> None:
    from apps.core.files import write_atomically  # Most turns write nothing.

    write_atomically(path, json.dumps(value, indent=2) + "\n", mode=0o600)


def now() -> str:
    """The time, as JavaScript's toISOString writes it."""
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{milliseconds:03}Z"
