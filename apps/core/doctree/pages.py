"""One Markdown file as a page, with the title and order from its front matter."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field

from markdown_it.token import Token

from apps.core import front_matter, markdown
from apps.core.doctree.names import label
from apps.core.errors import Refusal

#: Documentation may begin with a horizontal rule, which a blank line or prose tells from settings.
_RULE = re.compile(r"\ufeff?\s*---[ \t]*(?:\r\n?+|\n)(?![\w#-])")


@dataclass(frozen=True)
class Document:
    """A file's Markdown, and what its front matter said."""

    body: str
    title: str = ""
    order: float | None = None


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


def read(name: str, text: str) -> Document:
    if not _RULE.match(text):
        try:
            with suppress(front_matter.NoSettings):
                given, body = front_matter.split(text)
                return Document(body, given.get("title", prose=True), _order(given.get("order")))
        except Refusal as refusal:
            raise Refusal(f"{name}: {refusal}") from None
    return Document(text.removeprefix("\ufeff"))


def page_of(name: str, path: str, document: Document) -> Page:
    tokens = markdown.parse(document.body)
    headings = (tokens[at + 1] for at, token in enumerate(tokens) if token.tag == "h1")
    heading = next(map(markdown.plain_text, headings), "").strip()
    return Page(name, path, document.title or heading or label(path), document.order, tokens)


def _order(text: str) -> float | None:
    if not text:
        return None
    with suppress(ValueError):
        if math.isfinite(order := float(text)):
            return order
    raise Refusal("`order` in the front matter must be a number.")
