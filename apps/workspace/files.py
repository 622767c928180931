"""The workspace's files, and what staff upload. Only the agent's own processes can open them."""

import io
import os
import re
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import BinaryIO

from django.conf import settings
from pydantic import BaseModel

from apps.core.actors import Actor
from apps.core.errors import NotFound, Refusal
from apps.core.files import sync_folder, write_atomically
from apps.core.home import Home
from apps.core.terminal import read_text
from apps.workspace.service import as_agent
from config import paths

MAX_LISTED = 500

UPLOADS, MEMORY_FILE, PROGRESS_FILE = "uploads", ".memory.md", "progress.md"
#: In bytes. It leaves room for a number, under the 255 that file systems allow.
MAX_NAME_LENGTH = 200

_UNSAFE = frozenset('"$`!*?<>|:;~')
_EXTENSION = re.compile(r"(\.tar)?\.\w{1,10}$")


class FolderEntry(BaseModel, frozen=True):
    name: str
    is_folder: bool
    size: int
    changed_at: datetime


def root(own: str = "") -> Path:
    """The shared workspace, or the one that `own_folder` has named."""
    home: Home = settings.HOME
    return home.own_workspaces / own if own else home.workspace


def own_folder(by: Actor) -> str:
    """Empty for those who share. It changes with the apps, since it may hold any of their data."""
    if by.apps is None:
        return ""
    digest = sha256("\0".join([by.name, *sorted(by.apps)]).encode()).hexdigest()
    return f"{safe_name(by.name)}-{digest[:16]}"


@contextmanager
def refusing(name: str | Path, verb: str = "read") -> Iterator[None]:
    """Turn the operating system's error about a file into a Refusal."""
    try:
        yield
    except FileNotFoundError:
        raise NotFound(f"{name} does not exist. Paths start at {root()}.") from None
    except ValueError as error:
        raise Refusal(f"{name!a} cannot be {verb}: {error}.") from None
    except OSError as error:
        raise Refusal(f"{name} cannot be {verb}: {error.strerror}.") from None


def shared(name: str) -> Path:
    """Where `name` leads in the shared workspace. A path that a caller gives is for `access`."""
    return within(name, root(), settings.HOME.downloads)


def within(name: str, top: Path, *others: Path) -> Path:
    """Where `name` leads from `top`, which must be into that folder or one of the `others`."""
    if "\0" in name:
        raise Refusal("A file's name cannot hold a NUL character.")
    path = Path(os.path.realpath(top / name))
    if not any(map(path.is_relative_to, (top, *others))):
        raise Refusal(f"{name} is outside the workspace. Give a path such as drafts/report.md.")
    return path


def open_ordinary(path: Path) -> BinaryIO:
    """Opening a named pipe would wait for ever."""
    with refusing(path):
        if path.exists() and not path.is_file():
            raise Refusal(f"{path} is not an ordinary file.")
        return path.open("rb")


def excerpt(path: Path, start: int, length: int) -> str:
    """In characters."""
    try:
        with io.TextIOWrapper(open_ordinary(path), encoding="utf-8-sig") as file:
            while start and (skipped := file.read(min(start, 2**20))):
                start -= len(skipped)
            return file.read(length)
    except UnicodeDecodeError:
        raise Refusal(f"{path.name} is not UTF-8 text. If it is data, import it.") from None


def read(path: Path, *, max_bytes: int) -> str:
    """A text file, with plain line ends whichever editor saved it."""
    with open_ordinary(path) as file:
        text = read_text(file, max_bytes=max_bytes)
    if "\0" in text:
        raise Refusal(f"{path} holds NUL characters, so it is not text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write(path: Path, content: str | bytes) -> None:
    """Replace a file or make it, with its folders. It keeps its permissions."""
    with refusing(path, "written"):
        if path.is_dir():
            raise Refusal(f"{path} is a folder. Name a file in it.")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content, mode=path.stat().st_mode if path.exists() else 0o600)


def write_if_changed(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write(path, content)


def copy_manual(top: Path) -> None:
    for page in paths.DOCS.rglob("*.md"):
        write_if_changed(top / "docs" / page.relative_to(paths.DOCS), page.read_bytes())


@as_agent
def listing(folder: str) -> list[FolderEntry]:
    return entries(shared(folder))


def entries(folder: Path) -> list[FolderEntry]:
    """The newest first, without hidden files."""
    with refusing(folder), os.scandir(folder) as found:
        listed = [_entry(each) for each in found if not each.name.startswith(".")]
    return sorted(listed, key=lambda entry: entry.changed_at, reverse=True)[:MAX_LISTED]


def _entry(found: os.DirEntry[str]) -> FolderEntry:
    facts = found.stat(follow_symlinks=False)
    return FolderEntry(
        name=found.name.encode(errors="replace").decode(),
        is_folder=found.is_dir(),
        size=facts.st_size,
        changed_at=datetime.fromtimestamp(facts.st_mtime, UTC),
    )


@as_agent
def save_upload(name: str, size: int, body: Iterable[bytes]) -> str:
    """The file appears whole or not at all. Return the name that it got."""
    folder, wanted = root() / UPLOADS, safe_name(name)
    with refusing(wanted, "saved"):
        folder.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, prefix=".part-") as part:
            part.writelines(body)
            if part.tell() != size:
                raise Refusal(f"Only part of {wanted} arrived. Upload it again.")
            part.flush()
            os.fsync(part.fileno())
            given = _link(Path(part.name), wanted)
        sync_folder(folder)
    return given


def is_upload(path: Path) -> bool:
    return path.is_relative_to(root() / UPLOADS)


def safe_name(name: str) -> str:
    """It keeps all but what a terminal, a path or a shell within double quotes would act on."""
    base = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    kept = "".join(c if c.isprintable() and c not in _UNSAFE else "_" for c in base)
    stem, extension = _split(kept.rstrip(". "))
    room = MAX_NAME_LENGTH - len(extension.encode())
    return (stem.lstrip(".- ").encode()[:room].decode(errors="ignore") or "upload") + extension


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
