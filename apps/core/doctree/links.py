"""Links between a folder's files, rewritten to work where the pages are served."""

import html
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote, unquote

from markdown_it.token import Token

from apps.core.doctree.names import composed
from apps.core.doctree.pages import Page

#: Gives the URL, as seen from the page at one path, of the page at another.
Address = Callable[[str, str], str]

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


class Links:
    def __init__(self, pages: list[Page], assets: set[str], address: Address) -> None:
        self.pages = {composed(name): page for page in pages for name in (page.path, page.source)}
        self.anchors = {page.path: _anchors(page.tokens) for page in pages}
        self.assets = {composed(name): name for name in assets}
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
        written = match[3][1:-1] if match[3][0] in "\"'" else match[3]
        url = self._resolve(page, html.unescape(written))
        return match[1] if url is None else f'{match[1]}{match[2]}="{html.escape(url)}"'

    def _resolve(self, page: Page, url: str) -> str | None:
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

    def _page(self, name: str) -> Page | None:
        names = (name, name.removesuffix(".html"), posixpath.normpath(f"{name}/index"))
        return next((self.pages[name] for name in names if name in self.pages), None)

    def _anchor(self, page: Page, target: Page, url: str) -> str:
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
