"""A folder of Markdown as documentation: ordered pages, navigation, and links that work."""

import html
import math
import posixpath
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote, unquote

from markdown_it.token import Token

from apps.core.errors import Refusal
from apps.documents import front_matter, markdown

SUFFIXES = (".md", ".markdown")
EXCLUDED = ("auditoria", "auditoría", "node_modules", ".*")


def is_excluded(name: str, exclude: Collection[str] = ()) -> bool:
    """Whether a pattern matches the relative path `name`, or a folder on it at any depth."""
    parts = composed(name).lower().split("/")
    candidates = {*parts, *("/".join(parts[:end]) for end in range(1, len(parts) + 1))}
    patterns = [posixpath.normpath(composed(p)).strip("/").lower() for p in (*EXCLUDED, *exclude)]
    return any(fnmatchcase(candidate, p) for candidate in candidates for p in patterns)


def paths(names: Collection[str]) -> dict[str, str]:
    """Each file's page: its name without the suffix, and `index` for a folder's front page."""
    owners: dict[str, str] = {}
    # A README is the front page only where no index is, so it has to come last.
    for name in sorted(names, key=lambda name: (_stem(name).lower() == "readme", name)):
        path = posixpath.splitext(name)[0]
        front = posixpath.join(posixpath.dirname(name), "index")
        if _stem(name).lower() in ("index", "readme") and front not in owners:
            path = front
        if path in owners:
            raise Refusal(f"{owners[path]} and {name} would be the same page. Rename one of them.")
        owners[path] = name
    return {name: path for path, name in owners.items()}


def label(path: str) -> str:
    name = posixpath.basename(path.removesuffix("/index"))
    words = re.sub(r"[-_]+", " ", re.sub(r"^\d{1,3}[-_. ]+(?=\D)", "", name))
    return "Home" if path == "index" else words[:1].upper() + words[1:]


def composed(text: str) -> str:
    """macOS stores an accent in a file's name apart from its letter, and links do not."""
    return unicodedata.normalize("NFC", text)


def _stem(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0]


# One Markdown file as a page, with the title and order from its front matter.

#: Documentation may begin with a horizontal rule, which a blank line or prose tells from settings.
_RULE = re.compile(r"\ufeff?\s*---[ \t]*(?:\r\n?+|\n)(?![\w#-])")


@dataclass(frozen=True)
class MarkdownFile:
    """A file's Markdown, and what its front matter said."""

    body: str
    title: str = ""
    order: float | None = None


@dataclass
class DocPage:
    source: str  #: Its key among the sources: `guide/README.md`.
    path: str  #: Without a suffix, and with a folder's front page as `index`: `guide/index`.
    title: str
    order: float | None
    tokens: list[Token]
    links: list[str] = field(default_factory=list)  #: The paths of the pages that it links to.

    @property
    def html(self) -> str:
        return markdown.render_tokens(self.tokens)

    @property
    def has_heading(self) -> bool:
        return any(token.tag == "h1" for token in self.tokens)


def read(name: str, text: str) -> MarkdownFile:
    if not _RULE.match(text):
        try:
            with suppress(front_matter.NoSettings):
                given, body = front_matter.split(text)
                return MarkdownFile(
                    body, given.get("title", prose=True), _order(given.get("order"))
                )
        except Refusal as refusal:
            raise Refusal(f"{name}: {refusal}") from None
    return MarkdownFile(text.removeprefix("\ufeff"))


def page_of(name: str, path: str, document: MarkdownFile) -> DocPage:
    tokens = markdown.parse(document.body)
    headings = (tokens[at + 1] for at, token in enumerate(tokens) if token.tag == "h1")
    heading = next(map(markdown.plain_text, headings), "").strip()
    return DocPage(name, path, document.title or heading or label(path), document.order, tokens)


def _order(text: str) -> float | None:
    if not text:
        return None
    with suppress(ValueError):
        if math.isfinite(order := float(text)):
            return order
    raise Refusal("`order` in the front matter must be a number.")


# The order of the pages, as a tree of folders.


@dataclass(frozen=True)
class NavigationEntry:
    """A line of the navigation. A folder has children, and a page only if it has a front page."""

    title: str
    page: DocPage | None
    children: tuple["NavigationEntry", ...] = ()


def arrange(pages: list[DocPage]) -> tuple[NavigationEntry, ...]:
    """A front page's links order its folder, so they must have been rewritten first."""
    front, entries = _folder(pages, "")
    return (NavigationEntry(front.title, front), *entries) if front else entries


def reading_order(entries: tuple[NavigationEntry, ...]) -> Iterator[DocPage]:
    for entry in entries:
        if entry.page:
            yield entry.page
        yield from reading_order(entry.children)


def _folder(
    pages: list[DocPage], prefix: str
) -> tuple[DocPage | None, tuple[NavigationEntry, ...]]:
    """The front page and the entries of the folder `prefix`, which holds all of `pages`."""
    front = next((page for page in pages if page.path == f"{prefix}index"), None)
    entries: dict[str, NavigationEntry] = {}
    below: dict[str, list[DocPage]] = {}
    for page in pages:
        if (name := _first_step(page.path, prefix)).endswith("/"):
            below.setdefault(name, []).append(page)
        elif page is not front:
            entries[name] = NavigationEntry(page.title, page)
    for name, members in below.items():
        first, children = _folder(members, prefix + name)
        entries[name] = NavigationEntry(first.title if first else label(name[:-1]), first, children)
    linked = [
        _first_step(p, prefix) for p in (front.links if front else ()) if p.startswith(prefix)
    ]
    position = {name: at for at, name in enumerate(dict.fromkeys(linked))}

    def rank(name: str) -> tuple[Any, ...]:
        page = entries[name].page
        order = page.order if page else None
        natural = [int(p) if at % 2 else p for at, p in enumerate(re.split(r"(\d+)", name.lower()))]
        return order is None, order or 0, position.get(name, len(position)), natural

    return front, tuple(entries[name] for name in sorted(entries, key=rank))


def _first_step(path: str, prefix: str) -> str:
    return "".join(path.removeprefix(prefix).partition("/")[:2])


# Links between a folder's files, rewritten to work where the pages are served.

#: Gives the URL, as seen from the page at one path, of the page at another.
PageAddress = Callable[[str, str], str]

_ELSEWHERE = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//")
_HTML_ANCHOR = re.compile(r"""<a\s+(?:id|name)\s*=\s*["']([^"'<>]+)""", re.I)
_HTML_LINK = re.compile(
    r"""(<(?:a|img)(?=\s)[^<>]*?\s)(href|src)\s*=\s*("[^"]*"|'[^']*'|[^\s"'>]+)""", re.I
)


@dataclass(frozen=True)
class BrokenLink:
    source: str
    target: str
    reason: str


def relative_address(origin: str, target: str) -> str:
    """Pages as `.html` files that work from any folder, with or without a server."""
    return _relative(origin, f"{target}.html")


class LinkRewriter:
    def __init__(self, pages: list[DocPage], assets: set[str], address: PageAddress) -> None:
        self.pages = {composed(name): page for page in pages for name in (page.path, page.source)}
        self.anchors = {page.path: _anchors(page.tokens) for page in pages}
        self.assets = {composed(name): name for name in assets}
        self.address = address
        self.used: set[str] = set()
        self.broken: list[BrokenLink] = []

    def rewrite(self, page: DocPage) -> None:
        for token in (t for block in page.tokens for t in (block, *(block.children or ()))):
            if token.type.startswith("html_"):
                token.content = _HTML_LINK.sub(lambda m: self._in_html(page, m), token.content)
            for attribute in {"href", "src"} & token.attrs.keys():
                if (url := self._resolve(page, str(token.attrs.pop(attribute)))) is not None:
                    token.attrSet(attribute, url)

    def _in_html(self, page: DocPage, match: re.Match[str]) -> str:
        written = match[3][1:-1] if match[3][0] in "\"'" else match[3]
        url = self._resolve(page, html.unescape(written))
        return match[1] if url is None else f'{match[1]}{match[2]}="{html.escape(url)}"'

    def _resolve(self, page: DocPage, url: str) -> str | None:
        if _ELSEWHERE.match(url):
            return url
        location, mark, fragment = url.partition("#")
        written = composed(unquote(location.partition("?")[0]))
        folder = composed(posixpath.dirname(page.source))
        name = posixpath.normpath(posixpath.join(folder, written).lstrip("/"))
        if written and name in self.assets:
            self.used.add(self.assets[name])
            return _relative(page.path, self.assets[name]) + mark + fragment
        target = self._page(name) if written else page
        if target is None:
            self.broken.append(BrokenLink(page.source, unquote(url), "not in the documentation"))
            return None
        page.links.append(target.path)
        base = self.address(page.path, target.path) if written else ""
        return base + self._anchor(page, target, url) if fragment else base or "#"

    def _page(self, name: str) -> DocPage | None:
        names = (name, name.removesuffix(".html"), posixpath.normpath(f"{name}/index"))
        return next((self.pages[name] for name in names if name in self.pages), None)

    def _anchor(self, page: DocPage, target: DocPage, url: str) -> str:
        anchor = composed(unquote(url.partition("#")[2])).lower()
        if anchor not in self.anchors[target.path]:
            self.broken.append(BrokenLink(page.source, unquote(url), "no such heading"))
        return f"#{quote(self.anchors[target.path].get(anchor, anchor))}"


def _anchors(tokens: list[Token]) -> dict[str, str]:
    """The renderer drops `<a id="…">`, so a link to one leads to its section's heading."""
    anchors, section = {}, ""
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            section = str(token.attrs["id"])
            anchors[section] = section
        if token.type in ("inline", "html_block"):
            following = (t for t in tokens[position + 1 : position + 3] if t.nesting >= 0)
            alone = not re.sub(r"<[^<>]*>", "", token.content).strip()
            heading = next((t.attrs.get("id") for t in following), None) if alone else None
            for name in _HTML_ANCHOR.findall(token.content):
                anchors.setdefault(composed(name).lower(), str(heading or section))
    return anchors


def _relative(origin: str, name: str) -> str:
    return quote(posixpath.relpath(f"/{name}", posixpath.dirname(f"/{origin}")))


@dataclass(frozen=True)
class DocTree:
    pages: list[DocPage]  #: In reading order.
    navigation: tuple[NavigationEntry, ...]
    assets: set[str]  #: The offered assets that some page refers to.
    broken_links: list[BrokenLink]


def build(
    sources: Mapping[str, str | MarkdownFile],
    *,
    assets: Collection[str] = (),
    exclude: Collection[str] = (),
    address: PageAddress = relative_address,
) -> DocTree:
    """Turn `sources`, Markdown by relative path, into a tree.

    A caller with front matter of its own reads that itself, and gives a `MarkdownFile`.
    `assets` are the other files that pages may refer to. A link to anything else in the folder
    loses its address and is reported, so that no page leads to one that was left out.
    """
    documents = {
        name: source if isinstance(source, MarkdownFile) else read(name, source)
        for name, source in sources.items()
        if not is_excluded(name, exclude)
    }
    pages = [page_of(name, path, documents[name]) for name, path in paths(documents).items()]
    links = LinkRewriter(
        pages, {name for name in assets if not is_excluded(name, exclude)}, address
    )
    for page in pages:
        links.rewrite(page)
    navigation = arrange(pages)
    return DocTree(list(reading_order(navigation)), navigation, links.used, links.broken)
