"""A folder of Markdown as documentation: ordered pages, navigation, and links that work."""

import html
import posixpath
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote, unquote

import yaml
from markdown_it.token import Token

from apps.core import markdown
from apps.core.errors import Refusal

SUFFIXES = (".md", ".markdown")
EXCLUDED = ("auditoria", "auditoría", "node_modules", ".*")

#: Gives the URL, as seen from the page at one path, of the page at another.
Address = Callable[[str, str], str]

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(?=[\w#-])(.*?\n)?(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
_ELSEWHERE = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//")
_HTML_ANCHOR = re.compile(r"""<a\s+(?:id|name)\s*=\s*["']([^"'<>]+)""", re.I)
_HTML_LINK = re.compile(r"""(<(?:a|img)\s[^<>]*?)\b(href|src)\s*=\s*("[^"]*"|'[^']*')""", re.I)


@dataclass
class Page:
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


@dataclass(frozen=True)
class Entry:
    """A line of the navigation. A folder has children, and a page only if it has a front page."""

    title: str
    page: Page | None
    children: tuple["Entry", ...] = ()


@dataclass(frozen=True)
class BrokenLink:
    source: str
    target: str
    reason: str


@dataclass(frozen=True)
class DocTree:
    pages: list[Page]  #: In reading order.
    navigation: tuple[Entry, ...]
    assets: set[str]  #: The offered assets that some page refers to.
    broken_links: list[BrokenLink]


def relative_address(origin: str, target: str) -> str:
    """Pages as `.html` files that work from any folder, with or without a server."""
    return _relative(origin, f"{target}.html")


def build(
    sources: Mapping[str, str],
    *,
    assets: Collection[str] = (),
    exclude: Collection[str] = (),
    address: Address = relative_address,
) -> DocTree:
    """Turn `sources`, Markdown by relative path, into a tree.

    `assets` are the other files that pages may refer to. A link to anything else in the folder
    loses its address and is reported, so that no page leads to one that was left out.
    """
    texts = {name: text for name, text in sources.items() if not is_excluded(name, exclude)}
    pages = [_read(name, path, texts[name]) for name, path in _paths(texts).items()]
    links = _Links(pages, {name for name in assets if not is_excluded(name, exclude)}, address)
    for page in pages:
        links.rewrite(page)
    front, entries = _folder(pages, "")
    navigation = (Entry(front.title, front), *entries) if front else entries
    return DocTree(list(_reading_order(navigation)), navigation, links.used, links.broken)


def is_excluded(name: str, exclude: Collection[str] = ()) -> bool:
    """Whether a pattern matches the relative path `name`, or a folder on it at any depth."""
    parts = _composed(name).lower().split("/")
    candidates = {*parts, *("/".join(parts[:end]) for end in range(1, len(parts) + 1))}
    patterns = [posixpath.normpath(_composed(p)).strip("/").lower() for p in (*EXCLUDED, *exclude)]
    return any(fnmatchcase(candidate, p) for candidate in candidates for p in patterns)


def _paths(names: Collection[str]) -> dict[str, str]:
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


def _read(name: str, path: str, text: str) -> Page:
    settings, body = _split(name, re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
    tokens = markdown.parse(body)
    headings = (tokens[at + 1] for at, token in enumerate(tokens) if token.tag == "h1")
    heading = next(map(markdown.plain_text, headings), "")
    title = str(settings.get("title") or heading).strip() or _label(path)
    try:
        order = float(settings["order"]) if "order" in settings else None
    except (TypeError, ValueError):
        raise Refusal(f"{name}: `order` in the front matter must be a number.") from None
    return Page(name, path, title, order, tokens)


def _split(name: str, text: str) -> tuple[dict[str, Any], str]:
    if not (match := _FRONT_MATTER.match(text)):
        return {}, text
    try:
        # BaseLoader keeps `title: 1.10` and `title: No` as they were written.
        settings = yaml.load(match[1] or "", yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise Refusal(
            f"{name}: the front matter is not valid YAML ({getattr(error, 'problem', error)}). "
            "Put a value that contains a colon in quotes."
        ) from None
    if not isinstance(settings, dict):
        return {}, text
    if not isinstance(settings.get("title", ""), str):
        raise Refusal(f"{name}: `title` in the front matter must be text. Put it in quotes.")
    return settings, text[match.end() :]


class _Links:
    def __init__(self, pages: list[Page], assets: set[str], address: Address) -> None:
        self.pages = {_composed(name): page for page in pages for name in (page.path, page.source)}
        self.anchors = {page.path: _anchors(page.tokens) for page in pages}
        self.assets = {_composed(name): name for name in assets}
        self.address = address
        self.used: set[str] = set()
        self.broken: list[BrokenLink] = []

    def rewrite(self, page: Page) -> None:
        for token in (t for block in page.tokens for t in (block, *(block.children or ()))):
            if token.type.startswith("html_"):
                token.content = _HTML_LINK.sub(lambda m: self._in_html(page, m), token.content)
            for attribute in {"href", "src"} & token.attrs.keys():
                if (url := self._resolve(page, str(token.attrs.pop(attribute)))) is not None:
                    token.attrSet(attribute, url)

    def _in_html(self, page: Page, match: re.Match[str]) -> str:
        url = self._resolve(page, html.unescape(match[3][1:-1]))
        return match[1] if url is None else f'{match[1]}{match[2]}="{html.escape(url)}"'

    def _resolve(self, page: Page, url: str) -> str | None:
        if _ELSEWHERE.match(url):
            return url
        location, mark, fragment = url.partition("#")
        written = _composed(unquote(location.partition("?")[0]))
        folder = _composed(posixpath.dirname(page.source))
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

    def _page(self, name: str) -> Page | None:
        names = (name, name.removesuffix(".html"), posixpath.normpath(f"{name}/index"))
        return next((self.pages[name] for name in names if name in self.pages), None)

    def _anchor(self, page: Page, target: Page, url: str) -> str:
        anchor = _composed(unquote(url.partition("#")[2])).lower()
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
                anchors.setdefault(_composed(name).lower(), str(heading or section))
    return anchors


def _folder(pages: list[Page], prefix: str) -> tuple[Page | None, tuple[Entry, ...]]:
    """The front page and the entries of the folder `prefix`, which holds all of `pages`."""
    front = next((page for page in pages if page.path == f"{prefix}index"), None)
    entries: dict[str, Entry] = {}
    below: dict[str, list[Page]] = {}
    for page in pages:
        if (name := _first_step(page.path, prefix)).endswith("/"):
            below.setdefault(name, []).append(page)
        elif page is not front:
            entries[name] = Entry(page.title, page)
    for name, members in below.items():
        first, children = _folder(members, prefix + name)
        entries[name] = Entry(first.title if first else _label(name[:-1]), first, children)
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


def _reading_order(entries: tuple[Entry, ...]) -> Iterator[Page]:
    for entry in entries:
        if entry.page:
            yield entry.page
        yield from _reading_order(entry.children)


def _first_step(path: str, prefix: str) -> str:
    return "".join(path.removeprefix(prefix).partition("/")[:2])


def _label(path: str) -> str:
    name = posixpath.basename(path.removesuffix("/index"))
    words = re.sub(r"[-_]+", " ", re.sub(r"^\d{1,3}[-_. ]+(?=\D)", "", name))
    return "Home" if path == "index" else words[:1].upper() + words[1:]


def _stem(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0]


def _relative(origin: str, name: str) -> str:
    return quote(posixpath.relpath(f"/{name}", posixpath.dirname(f"/{origin}")))


def _composed(text: str) -> str:
    """macOS stores an accent in a file's name apart from its letter, and links do not."""
    return unicodedata.normalize("NFC", text)
