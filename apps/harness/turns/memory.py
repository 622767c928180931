"""A project's memory: notes that each new conversation is given, if the project allows it."""

import re
from pathlib import Path

from apps.core.errors import Refusal
from apps.harness import home
from apps.harness.files import jsonc, state

MAX_CHARACTERS = 64_000
_REQUEST = re.compile(r"\s*remember this\s*:(.*)", re.IGNORECASE | re.DOTALL)


class Memory:
    def __init__(self, cwd: Path) -> None:
        folders = home.project_folders(cwd)
        self.project = next((f for f in folders if (f / ".alfred-pi").is_dir()), folders[-1])
        self.policy = self.project / ".alfred-pi" / "memory-policy.json"
        self.path = self.policy.with_name("memory.md")

    def is_allowed(self) -> bool:
        try:
            return state.read_json(self.policy).get("allow") is True
        except (Refusal, OSError):
            return False

    def allow(self, allowed: bool) -> None:
        policy = state.read_json(self._own(self.policy))
        if policy.get("allow", False) is not allowed:
            self.policy.parent.mkdir(exist_ok=True)
            state.write(self.policy, policy | {"allow": allowed})

    def read(self) -> str:
        text = jsonc.read_text(self._own(self.path)) or ""
        return text.removeprefix("\ufeff")

    def recall(self) -> str:
        """What a new conversation is given."""
        notes = self.read().strip() if self.is_allowed() else ""
        self._require_room(len(notes))
        return notes and f"Notes that the user asked to keep for this project:\n\n{notes}"

    def add(self, note: str) -> None:
        if not self.is_allowed():
            raise Refusal(
                "Nothing was saved: memory is off for this project. "
                "`bulkhead pi memory on` turns it on."
            )
        if not note.strip():
            raise Refusal("Nothing was saved: the note is empty.")
        known = self.read()
        opening = "\n" if known and not known.endswith("\n") else ""
        entry = opening + "- " + "\n  ".join(note.strip().splitlines()) + "\n"
        self._require_room(len(known) + len(entry))
        self.path.touch(mode=0o600)
        with self.path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(entry)

    def clear(self) -> None:
        self._own(self.path).unlink(missing_ok=True)

    def _require_room(self, characters: int) -> None:
        if characters > MAX_CHARACTERS:
            raise Refusal(f"A memory holds {MAX_CHARACTERS:,} characters. Shorten {self.path}.")

    def _own(self, path: Path) -> Path:
        """A cloned repository could link its memory to a key file, or to a shell's profile."""
        if path.is_symlink() or path.parent.is_symlink():
            raise Refusal(f"{path} is behind a symlink, which memory does not follow. Replace it.")
        return path


def requested_note(text: str) -> str | None:
    match = _REQUEST.match(text)
    return match[1] if match else None
