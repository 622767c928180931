"""`progress.md`: a line for each meaningful change."""

import os
from collections.abc import Iterable
from datetime import datetime

from django.utils import timezone

from apps.workspace import files, notes
from apps.workspace.service import as_agent

NAME = "progress.md"
SHOWN_BYTES = 100_000


@as_agent
def add(text: str, by: str) -> None:
    write([(timezone.now(), by, notes.checked(text))])


def write(events: Iterable[tuple[datetime, str, str]]) -> None:
    """Each is a time, who acted and what they did."""
    lines = [f"{timezone.localtime(at):%Y-%m-%d %H:%M}, {by}: {what}" for at, by, what in events]
    notes.append(files.root() / NAME, "Progress", lines)


@as_agent
def latest() -> str:
    """The end of the file, from the start of a line."""
    path = files.root() / NAME
    if not path.exists():
        return ""
    with files.open_ordinary(path) as file:
        if file.seek(max(0, file.seek(0, os.SEEK_END) - SHOWN_BYTES)):
            file.readline()
        return file.read().decode("utf-8-sig", errors="replace")
