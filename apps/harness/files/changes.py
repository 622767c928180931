"""A change to one file, and the diff that shows it."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from apps.harness.files import documents, masking
from apps.harness.files.documents import Document
from apps.harness.files.schema import AUTH, MODELS, SETTINGS

PRIVATE = 0o600


@dataclass(frozen=True)
class Change:
    """A text of None is a file that does not exist."""

    name: str
    before: str | None
    after: str | None
    mode_before: int | None
    mode: int

    @classmethod
    def of(cls, document: Document, after: str | None) -> "Change":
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
            _lines(text and masking.mask_file(self.name, text))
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
    return name == AUTH or (name == MODELS and masking.stores_secret(name, text))


def _lines(text: str | None) -> list[str]:
    plain = (text or "").removeprefix("\ufeff").replace("\r\n", "\n")
    return plain.removesuffix("\n").split("\n") if plain else []


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
