"""The workspace's files. Only the agent's own processes can open them."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from django.conf import settings
from pydantic import BaseModel

from apps.core.errors import NotFound, Refusal
from apps.core.files import write_atomically
from apps.core.terminal import read_text
from apps.workspace.service import as_agent

MAX_LISTED = 500


class Entry(BaseModel, frozen=True):
    name: str
    is_folder: bool
    size: int
    changed_at: datetime


def root() -> Path:
    workspace: Path = settings.HOME.workspace
    return workspace


@contextmanager
def refusing(name: str | Path, verb: str = "read") -> Iterator[None]:
    """Word what the operating system says about a file."""
    try:
        yield
    except FileNotFoundError:
        raise NotFound(f"{name} does not exist. Paths start at {root()}.") from None
    except ValueError as error:
        raise Refusal(f"{name!a} cannot be {verb}: {error}.") from None
    except OSError as error:
        raise Refusal(f"{name} cannot be {verb}: {error.strerror}.") from None


def inside(name: str) -> Path:
    """Where `name` leads, which must be in the workspace."""
    if "\0" in name:
        raise Refusal("A file's name cannot hold a NUL character.")
    path = Path(os.path.realpath(root() / name))
    if not (path.is_relative_to(root()) or path.is_relative_to(settings.HOME.downloads)):
        raise Refusal(f"{name} is outside the workspace. Give a path such as drafts/report.md.")
    return path


def writable(name: str) -> Path:
    """As `inside`, for a tool that replaces files. What staff uploaded may be their only copy."""
    path = inside(name)
    if path.is_relative_to(root() / "uploads") and path.exists():
        raise Refusal(f"{name} is what staff uploaded. Write your version in scratch/.")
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
        raise Refusal(f"{path.name} is not UTF-8 text. If it is data, use `import_file`.") from None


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


@as_agent
def listing(folder: str) -> list[Entry]:
    """The newest first, without hidden files."""
    with refusing(folder), os.scandir(inside(folder)) as found:
        entries = [_entry(each) for each in found if not each.name.startswith(".")]
    return sorted(entries, key=lambda entry: entry.changed_at, reverse=True)[:MAX_LISTED]


def _entry(found: os.DirEntry[str]) -> Entry:
    facts = found.stat(follow_symlinks=False)
    return Entry(
        name=found.name.encode(errors="replace").decode(),
        is_folder=found.is_dir(),
        size=facts.st_size,
        changed_at=datetime.fromtimestamp(facts.st_mtime, UTC),
    )
