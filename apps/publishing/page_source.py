"""The Markdown that someone wants published: one page, or a folder of documentation."""

import os
import posixpath
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Self

from django.utils.text import Truncator, slugify
from markdown_it.token import Token
from pydantic import BaseModel, ConfigDict, model_validator

from apps.core import hints
from apps.core.errors import Refusal
from apps.core.terminal import read_text
from apps.documents import doctree, markdown
from apps.publishing import page_settings
from apps.publishing.page_settings import PageSettings
from apps.site.pages import NavigationItem
from apps.site.slugs import validate_slug

MAX_PAGE_SIZE = 1_000_000
MAX_FOLDER_SIZE = 10_000_000
MAX_PAGES = 500


class PageSource(BaseModel):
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


def read(path: Path, *, slug: str | None = None, exclude: Collection[str] = ()) -> PageSource:
    try:
        if not path.is_dir():
            return PageSource(texts={path.name: _read_file(path)}, slug=slug)
        names = sorted(_markdown_in(path, exclude))
        if not 0 < len(names) <= MAX_PAGES:
            raise Refusal(f"{path} has {len(names):,} Markdown files. Give 1 to {MAX_PAGES}.")
        texts = {name: _read_file(path / name) for name in names}
        return PageSource(texts=texts, folder=path.resolve().name, slug=slug)
    except OSError as error:
        raise Refusal(f"{error.filename} cannot be read: {error.strerror}.") from None


def _read_file(path: Path) -> str:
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
                f"place, or leave it out with {hints.option('exclude')}."
            )
        if entry.is_dir():
            yield from _markdown_in(root, exclude, f"{name}/")
        elif is_page and entry.is_file():
            yield name


# A page's source as pages with slugs, titles and navigation, before any report has run.


@dataclass(frozen=True)
class ParsedPage:
    #: The name of its file.
    name: str
    slug: str
    title: str
    settings: PageSettings
    tokens: list[Token]

    @property
    def description(self) -> str:
        """For the index and for social cards: the first paragraph, unless one is given."""
        opening = " ".join(_first(self.tokens, "p")[:1000].split())
        return self.settings.description or Truncator(opening).chars(200, truncate="…")


@dataclass(frozen=True)
class Outline:
    slug: str
    #: In reading order.
    pages: list[ParsedPage]
    navigation: list[NavigationItem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def outline(source: PageSource, *, for_staff: bool = False) -> Outline:
    parts = {}
    for name, text in sorted(source.texts.items()):
        with located(name):
            parts[name] = page_settings.split(text, for_staff=for_staff)
    if source.folder is not None:
        return _folder(parts, source.folder, source.slug)
    [(name, (settings, body))] = parts.items()
    with located(name):
        return _single(name, settings, body, source.slug)


@contextmanager
def located(*where: str) -> Iterator[None]:
    """Begin a refusal with where its cause is. The Console's editor has no file to name."""
    try:
        yield
    except Refusal as refusal:
        place = ", ".join(filter(None, where))
        message = f"{place}: {refusal}" if place else str(refusal)
        raise Refusal(message, code=refusal.code) from None


def _single(name: str, settings: PageSettings, body: str, slug: str | None) -> Outline:
    if settings.is_withheld:
        raise Refusal("Its front matter marks it as a draft. Remove that line to publish it.")
    tokens = markdown.parse(body)
    if not (title := settings.title or _first(tokens, "h1")):
        raise Refusal("The page has no title. Give it `title:` in its front matter, or a # line.")
    stem = PurePosixPath(name).stem
    named = title if stem.lower() in ("", "index", "readme", "stdin") else stem
    slug = validate_slug((slug or settings.slug).strip("/") or _slug_from(named))
    return Outline(slug, [ParsedPage(name, slug, title, settings, tokens)])


def _folder(parts: dict[str, tuple[PageSettings, str]], folder: str, slug: str | None) -> Outline:
    kept = {name: part for name, part in parts.items() if not part[0].is_withheld}
    chosen = {path: kept[name][0].slug.strip("/") for name, path in doctree.paths(kept).items()}
    root = validate_slug((slug or chosen.get("index", "")).strip("/") or _slug_from(folder))

    def slug_of(path: str) -> str:
        *folders, last = path.split("/")
        with located(path):
            own = [] if last == "index" else [chosen[path] or _slug_from(last)]
            return validate_slug("/".join([root, *map(_slug_from, folders), *own]))

    tree = doctree.build(
        {
            name: doctree.MarkdownFile(body, own.title, own.order)
            for name, (own, body) in kept.items()
        },
        # Relative, so that links keep the share link.
        address=lambda origin, to: (
            posixpath.relpath(f"/{slug_of(to)}", f"/{slug_of(origin)}") + "/"
        ),
    )
    pages = [
        ParsedPage(page.source, slug_of(page.path), page.title, kept[page.source][0], page.tokens)
        for page in tree.pages
    ]
    _require_distinct(pages)
    notes = [f"{name} is marked as a draft, and is left out." for name in parts if name not in kept]
    notes += [f"{each.source} links to {each.target}: {each.reason}." for each in tree.broken_links]
    slugs = {page.name: page.slug for page in pages}
    return Outline(root, pages, list(_navigation(tree.navigation, slugs)), notes)


def _require_distinct(pages: list[ParsedPage]) -> None:
    if not pages:
        raise Refusal("Every page of the folder is left out, so there is nothing to publish.")
    owners: dict[str, str] = {}
    for page in pages:
        if (owner := owners.setdefault(page.slug, page.name)) != page.name:
            raise Refusal(f"{owner} and {page.name} would both be {page.slug}. Rename one.")


def _navigation(
    entries: tuple[doctree.NavigationEntry, ...], slugs: dict[str, str], depth: int = 0
) -> Iterator[NavigationItem]:
    for entry in entries:
        slug = slugs[entry.page.source] if entry.page else None
        yield NavigationItem(title=entry.title, slug=slug, depth=depth)
        yield from _navigation(entry.children, slugs, depth + 1)


def _slug_from(name: str) -> str:
    if not (slug := slugify(name.replace(".", "-"))):
        raise Refusal(f"No slug can be made of {name!r}. Give one as `slug:` in the front matter.")
    return slug


def _first(tokens: list[Token], tag: str) -> str:
    """The words of the first such element. Raw HTML may hide words, so it counts for none."""
    for token, inline in pairwise(tokens):
        if (token.tag, token.nesting, token.level) == (tag, 1, 0):
            if tag == "p" and any(each.type == "html_inline" for each in inline.children or ()):
                return ""
            return markdown.plain_text(inline).strip()
    return ""
