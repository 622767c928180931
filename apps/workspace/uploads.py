"""Files that staff hand to the agent, in `uploads/`."""

import os
import re
import tempfile
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from apps.core.errors import Refusal
from apps.core.files import sync_folder
from apps.store.credentials import redact
from apps.workspace import files, progress
from apps.workspace.service import as_agent

FOLDER = "uploads"
#: In bytes. It leaves room for a number, under the 255 that file systems allow.
MAX_NAME_LENGTH = 200

_EXTENSION = re.compile(r"(\.tar)?\.\w{1,10}$")


@as_agent
def receive(name: str, size: int, by: str, body: Iterable[bytes]) -> str:
    """The file appears whole or not at all. Return the name that it got."""
    folder, wanted = files.root() / FOLDER, safe_name(name)
    with files.refusing(wanted, "saved"):
        folder.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, prefix=".part-") as part:
            part.writelines(body)
            if part.tell() != size:
                raise Refusal(f"Only part of {wanted} arrived. Upload it again.")
            part.flush()
            os.fsync(part.fileno())
            given = _link(Path(part.name), wanted)
        sync_folder(folder)
    # The file has arrived, so nothing may be refused from here on.
    with suppress(Refusal):
        progress.add(redact(f"Uploaded `{FOLDER}/{given}`"), by)
    return given


def holds(path: Path) -> bool:
    return path.is_relative_to(files.root() / FOLDER)


def safe_name(name: str) -> str:
    """Letters of any script stay. What a shell, a path or a terminal would act on does not."""
    base = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    kept = "".join(
        c if c in " .-_,+%@=" or unicodedata.category(c)[0] in "LMN" else "_" for c in base
    )
    stem, extension = _split(kept.rstrip(". "))
    stem = (
        stem.lstrip(".- ")
        .encode()[: MAX_NAME_LENGTH - len(extension.encode())]
        .decode(errors="ignore")
    )
    return (stem or "upload") + extension


def _split(name: str) -> tuple[str, str]:
    match = _EXTENSION.search(name)
    return (name[: match.start()], match[0]) if match else (name, "")


def _link(part: Path, wanted: str) -> str:
    """Unlike a rename, a link never takes the place of another file."""
    stem, extension = _split(wanted)
    for number in count(1):
        name = wanted if number == 1 else f"{stem}-{number}{extension}"
        try:
            os.link(part, part.with_name(name))
            break
        except FileExistsError:
            continue
    return name
