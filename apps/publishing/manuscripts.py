"""The Markdown that someone wants published: one page, or a folder of documentation."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from apps.core import doctree
from apps.core.errors import Refusal
from apps.core.terminal import read_text

MAX_PAGE_SIZE = 1_000_000
MAX_FOLDER_SIZE = 10_000_000
MAX_PAGES = 500


class Manuscript(BaseModel):
    """All that a request to publish holds. The Console makes everything else from it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    #: Markdown by the file's name, or by its path in the folder.
    texts: dict[str, str]
    #: The folder's name, if it is one.
    folder: str | None = None
    #: It takes the place of the slug that the front matter or the name would give.
    slug: str | None = None

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if not 0 < len(self.texts) <= (1 if self.folder is None else MAX_PAGES):
            raise Refusal(f"Give one page, or a folder of 1 to {MAX_PAGES} Markdown files.")
        if sum(map(len, self.texts.values())) > MAX_FOLDER_SIZE:
            raise Refusal(f"A folder holds at most {MAX_FOLDER_SIZE:,} characters. Split it.")
        for name, text in self.texts.items():
            if len(text) > MAX_PAGE_SIZE:
                raise Refusal(f"{name} has more than {MAX_PAGE_SIZE:,} characters. Split it.")
            if "\0" in text:
                raise Refusal(f"{name} holds NUL characters, so it is not text. Save it as UTF-8.")
        for name in (*self.texts, self.folder or ""):
            if len(name) > 1000 or "\0" in name or name != name.encode(errors="replace").decode():
                raise Refusal(f"{name[:80]!a} cannot be the name of a page's file. Rename it.")
        return self

    @property
    def text(self) -> str:
        """The Markdown of a single page."""
        return next(iter(self.texts.values()))


def read(path: Path, *, slug: str | None = None, exclude: Collection[str] = ()) -> Manuscript:
    try:
        if not path.is_dir():
            return Manuscript(texts={path.name: _read(path)}, slug=slug)
        names = sorted(_markdown_in(path, exclude))
        if not 0 < len(names) <= MAX_PAGES:
            raise Refusal(f"{path} has {len(names):,} Markdown files. Give 1 to {MAX_PAGES}.")
        texts = {name: _read(path / name) for name in names}
        return Manuscript(texts=texts, folder=path.resolve().name, slug=slug)
    except OSError as error:
        raise Refusal(f"{error.filename} cannot be read: {error.strerror}.") from None


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return read_text(file, max_bytes=MAX_PAGE_SIZE)


def _markdown_in(root: Path, exclude: Collection[str], prefix: str = "") -> Iterator[str]:
    with os.scandir(root / prefix) as found:
        entries = [each for each in found if not doctree.is_excluded(prefix + each.name, exclude)]
    for entry in entries:
        name = prefix + entry.name
        is_page = name.lower().endswith(doctree.SUFFIXES)
        # The operator reads the folder, and the agent may have written it.
        if entry.is_symlink() and (is_page or entry.is_dir()):
            raise Refusal(
                f"{name} is a symbolic link, which could lead to anything. Put a copy in its "
                "place, or leave it out with --exclude."
            )
        if entry.is_dir():
            yield from _markdown_in(root, exclude, f"{name}/")
        elif is_page and entry.is_file():
            yield name
