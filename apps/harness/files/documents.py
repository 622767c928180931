"""One of pi's files as it was read, a change to it, and the diff that shows the change."""

import stat
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from apps.core.errors import Refusal
from apps.harness import home
from apps.harness.files import (
    credentials,
    documents,
    json_edit,
    jsonc,
    lock_folders,
    schema,
    validation,
)
from apps.harness.files.schema import AUTH, MODELS, SETTINGS
from apps.harness.files.validation import Object


def location(name: str) -> Path:
    """pi's three files lie in its own folder, and all others are the harness's."""
    return (home.agent_dir() if name in schema.TYPES else home.state_dir()) / name


def parse(name: str, text: str | None, origin: object) -> dict[str, Any]:
    """pi takes an auth.json or settings.json of no bytes, as `touch` makes it, for an empty one."""
    if text is None or (not text and name in (AUTH, SETTINGS)):
        return {}
    value: dict[str, Any] = jsonc.loads(text, origin, comments=name == MODELS)
    validation.require(value, Object, origin)
    return value


class ConfigFile:
    def __init__(self, name: str) -> None:
        self.name = name
        self.path = location(name)
        with lock_folders.held(name):
            self.text = jsonc.read_text(self.path)
        self.mode = None if self.text is None else stat.S_IMODE(self.path.stat().st_mode)
        self.original = parse(name, self.text, self.path)
        self.value = parse(name, self.text, self.path)

    def edited_text(self) -> str:
        text = json_edit.rewrite(self.text or "{}\n", self.original, self.value)
        if not json_edit.same(parse(self.name, text, f"The edited {self.name}"), self.value):
            raise Refusal(f"{self.path} could not be edited safely. Make this change by hand.")
        return text

    def faults(self, value: dict[str, Any]) -> list[tuple[validation.Location, str]]:
        """What pi would object to if the file said `value`."""
        if self.text is None and not value:
            return []
        return list(validation.faults(value, schema.TYPES.get(self.name, Object)))


PRIVATE = 0o600


@dataclass(frozen=True)
class FileChange:
    """A text of None is a file that does not exist."""

    name: str
    before: str | None
    after: str | None
    mode_before: int | None
    mode: int

    @classmethod
    def of(cls, document: ConfigFile, after: str | None) -> "FileChange":
        usual = 0o644 if document.name in (MODELS, SETTINGS) else PRIVATE
        mode = usual if document.mode is None else document.mode
        private = must_be_private(document.name, after)
        return cls(document.name, document.text, after, document.mode, PRIVATE if private else mode)

    def diff(self) -> str:
        path = documents.location(self.name)
        lines = [
            f"--- {'/dev/null' if self.before is None else path}",
            f"+++ {'/dev/null' if self.after is None else path}",
        ]
        if self.mode_before not in (None, self.mode) and self.after is not None:
            lines[:0] = [f"old mode {self.mode_before:04o}", f"new mode {self.mode:04o}"]
        return "\n".join([*lines, *self._hunks()]) + "\n"

    def _hunks(self) -> Iterator[str]:
        """Compare the true lines and print the masked ones, so that a new key shows as a change."""
        old, new = (
            _lines(text and credentials.mask_file(self.name, text))
            for text in (self.before, self.after)
        )
        matcher = SequenceMatcher(None, _lines(self.before), _lines(self.after))
        for group in matcher.get_grouped_opcodes():
            first, last = group[0], group[-1]
            yield f"@@ -{_range(first[1], last[2])} +{_range(first[3], last[4])} @@"
            for tag, old_start, old_end, new_start, new_end in group:
                yield from (("-", " ")[tag == "equal"] + line for line in old[old_start:old_end])
                if tag != "equal":
                    yield from (f"+{line}" for line in new[new_start:new_end])


def must_be_private(name: str, text: str | None) -> bool:
    if text is None:
        return False
    return name == AUTH or (name == MODELS and credentials.stores_secret(name, text))


def _lines(text: str | None) -> list[str]:
    plain = (text or "").removeprefix("\ufeff").replace("\r\n", "\n")
    return plain.removesuffix("\n").split("\n") if plain else []


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
