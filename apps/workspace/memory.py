"""`.memory.md`: what the agent is told at the start of every conversation."""

import re
from collections import Counter

from pydantic import BaseModel

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.workspace import file_masks, files, notes
from apps.workspace.service import as_agent

NAME = ".memory.md"
MAX_BYTES = 64_000
#: Past these, the memory costs every conversation more than it is likely to be worth.
NOISY_NOTES, NOISY_CHARACTERS, NOISY_REPEATS = 100, 12_000, 3

_REQUEST = re.compile(r"\A\s*remember this\s*:", re.IGNORECASE)
_ITEM = re.compile(r"^(?:[-*+]|\d+[.)]) +(.+)", re.MULTILINE)


class Memory(BaseModel, frozen=True):
    text: str
    #: Why it is due for a clean-up, if it is. Nothing here ever does one.
    suggestion: str | None


@as_agent
def read() -> Memory:
    path = files.root() / NAME
    text = files.read(path, max_bytes=MAX_BYTES) if path.exists() else ""
    return Memory(text=text, suggestion=_suggestion(text))


def seen_by(by: Actor) -> Memory:
    """A shell, or a conversation that was shown a column, may have noted its values."""
    found = read()
    return found.model_copy(update={"text": file_masks.hide(found.text, by=by)})


@as_agent
def add(text: str) -> Memory:
    note = notes.checked(_REQUEST.sub("", text))
    # Half, so that the line ends and indents of what is written cannot pass the limit.
    if len((read().text + note).encode()) > MAX_BYTES // 2:
        raise Refusal(
            f"Nothing was saved: the memory is full, at {MAX_BYTES // 2:,} bytes. "
            f"Ask for a clean-up of {files.root() / NAME}."
        )
    notes.append(files.root() / NAME, "Memory", [note])
    return read()


def _suggestion(text: str) -> str | None:
    items = Counter(" ".join(item.casefold().split()).rstrip(".") for item in _ITEM.findall(text))
    repeats = items.total() - len(items)
    if repeats >= NOISY_REPEATS:
        noise = f"{repeats} of the memory's notes repeat others"
    elif items.total() > NOISY_NOTES or len(text) > NOISY_CHARACTERS:
        noise = f"The memory has grown to {items.total():,} notes and {len(text):,} characters"
    else:
        return None
    return f"{noise}. It is due for a clean-up, which the agent does only when a person asks."
