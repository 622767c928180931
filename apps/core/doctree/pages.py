"""One Markdown file as a page, with the title and order from its front matter."""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml
from markdown_it.token import Token

from apps.core import markdown
from apps.core.doctree.names import label
from apps.core.errors import Refusal

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(?=[\w#-])(.*?\n)?(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.S)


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


def read(name: str, path: str, text: str) -> Page:
    settings, body = _split(name, re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
    tokens = markdown.parse(body)
    headings = (tokens[at + 1] for at, token in enumerate(tokens) if token.tag == "h1")
    heading = next(map(markdown.plain_text, headings), "")
    title = str(settings.get("title") or heading).strip() or label(path)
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
