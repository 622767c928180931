"""The harness's own JSON files. Keys that it does not know are kept."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from apps.harness import home, shapes
from apps.harness.files import jsonc
from apps.harness.shapes import BOOLEAN, NAME, NUMBER, TEXT, THINKING

_MODEL = {"provider!": NAME, "model!": NAME}
_LINKS = [shapes.either("a link", {"name!": NAME, "target!": NAME}, NAME)]
_PLACE = {
    "scope!": shapes.one_of("agent", "project"),
    "repoRoot!": NAME,
    "projectRoot": NAME,
    "skills": _LINKS,
    "prompts": _LINKS,
}
SHAPES: dict[str, Any] = {
    "profiles.json": {
        "profiles": [{"name!": NAME, "chain!": [{**_MODEL, "thinkingLevel": THINKING}]}]
    },
    "fallback.json": {"activeProfile": TEXT, "failures": {"*": NUMBER}, "previousModel": _MODEL},
    "autopilot.json": {"enabled": BOOLEAN, "routing": TEXT, "lastDomainId": TEXT},
    "budget.json": {"dailyMaxUsd": NUMBER},
    "domains.json": {"enabled": {"*": {**_PLACE, "also": [_PLACE]}}},
    "persona.json": {"persona": TEXT},
    "onboarding.json": {"completedSteps": [TEXT], "answers": {"*": TEXT}},
    "extension.json": {"python": NAME},
}


def read(name: str) -> dict[str, Any]:
    return read_json(home.state_dir() / name, SHAPES[name])


def read_json(path: Path, shape: Any) -> dict[str, Any]:
    """The object in `path`, or an empty one if there is none. A known key's null is dropped."""
    text = jsonc.read_text(path)
    if text is None:
        return {}
    value: dict[str, Any] = jsonc.loads(text, path)
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if item is not None or key not in shape}
    shapes.require(value, shape, path, "Correct the file, or delete it.")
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
