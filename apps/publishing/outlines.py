"""A manuscript as pages with slugs, titles and navigation, before any report has run."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PurePosixPath

from django.utils.text import Truncator, slugify
from markdown_it.token import Token

from apps.core import doctree, markdown
from apps.core.errors import Refusal
from apps.publishing import page_settings
from apps.publishing.manuscripts import Manuscript
from apps.publishing.page_settings import PageSettings
from apps.site.pages import NavigationItem, validate_slug


@dataclass(frozen=True)
class Sheet:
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
    sheets: list[Sheet]
    navigation: list[NavigationItem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def of(manuscript: Manuscript) -> Outline:
    parts = {}
    for name, text in sorted(manuscript.texts.items()):
        with located(name):
            parts[name] = page_settings.split(text)
    if manuscript.folder is not None:
        return _folder(parts, manuscript.folder, manuscript.slug)
    [(name, (settings, body))] = parts.items()
    with located(name):
        return _single(name, settings, body, manuscript.slug)


@contextmanager
def located(*where: str) -> Iterator[None]:
    """Begin a refusal with where its cause is. The Console's editor has no file to name."""
    try:
        yield
    except Refusal as refusal:
        place = ", ".join(filter(None, where))
        raise Refusal(f"{place}: {refusal}" if place else str(refusal)) from None


def _single(name: str, settings: PageSettings, body: str, slug: str | None) -> Outline:
    if settings.is_withheld:
        raise Refusal("Its front matter marks it as a draft. Remove that line to publish it.")
    tokens = markdown.parse(body)
    if not (title := settings.title or _first(tokens, "h1")):
        raise Refusal("The page has no title. Give it `title:` in its front matter, or a # line.")
    stem = PurePosixPath(name).stem
    named = title if stem.lower() in ("", "index", "readme", "stdin") else stem
    slug = validate_slug((slug or settings.slug).strip("/") or _slug_from(named))
    return Outline(slug, [Sheet(name, slug, title, settings, tokens)])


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
        {name: doctree.Document(body, own.title, own.order) for name, (own, body) in kept.items()},
        # Relative, so that links keep the share link.
        address=lambda origin, to: (
            posixpath.relpath(f"/{slug_of(to)}", f"/{slug_of(origin)}") + "/"
        ),
    )
    sheets = [
        Sheet(page.source, slug_of(page.path), page.title, kept[page.source][0], page.tokens)
        for page in tree.pages
    ]
    _require_distinct(sheets)
    notes = [f"{name} is marked as a draft, and is left out." for name in parts if name not in kept]
    notes += [f"{each.source} links to {each.target}: {each.reason}." for each in tree.broken_links]
    slugs = {sheet.name: sheet.slug for sheet in sheets}
    return Outline(root, sheets, list(_navigation(tree.navigation, slugs)), notes)


def _require_distinct(sheets: list[Sheet]) -> None:
    if not sheets:
        raise Refusal("Every page of the folder is left out, so there is nothing to publish.")
    owners: dict[str, str] = {}
    for sheet in sheets:
        if (owner := owners.setdefault(sheet.slug, sheet.name)) != sheet.name:
            raise Refusal(f"{owner} and {sheet.name} would both be {sheet.slug}. Rename one.")


def _navigation(
    entries: tuple[doctree.Entry, ...], slugs: dict[str, str], depth: int = 0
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
