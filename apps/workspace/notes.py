"""Markdown lists that programs add to while people edit them."""

import os
from pathlib import Path

from apps.core.errors import Refusal
from apps.core.locks import file_lock
from apps.store.credentials import refuse_credentials
from apps.workspace import files

MAX_NOTE_LENGTH = 4_000


def checked(text: str) -> str:
    text = text.strip()
    if not text:
        raise Refusal("Nothing was saved: the note is empty.")
    if len(text) > MAX_NOTE_LENGTH:
        raise Refusal(
            f"A note has at most {MAX_NOTE_LENGTH:,} characters. Put the rest in a file, and "
            "name it."
        )
    if "\0" in text or text != text.encode(errors="replace").decode():
        raise Refusal("Nothing was saved: the note is not UTF-8 text.")
    refuse_credentials(text)
    return text


def append(path: Path, heading: str, notes: list[str]) -> None:
    """Add an item for each note, and leave every byte that is there as it is."""
    items = "".join("- " + "\n  ".join(note.splitlines()) + "\n" for note in notes)
    with files.refusing(path, "written"), path.open("a+b") as file, file_lock(path):
        size = file.seek(0, os.SEEK_END)
        if size == 0:
            items = f"# {heading}\n\n{items}"
        elif os.pread(file.fileno(), 1, size - 1) != b"\n":
            items = f"\n{items}"
        file.write(items.encode())
        file.flush()
        os.fsync(file.fileno())
