"""The one Markdown renderer: CommonMark with tables, sanitised."""

import re
import unicodedata
from collections.abc import Sequence

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_CLEANER = nh3.Cleaner(
    attributes={
        **nh3.ALLOWED_ATTRIBUTES,
        **{heading: {"id"} for heading in _HEADINGS},
        "a": {"href", "title"},
        "img": {"src", "alt", "title", "width", "height"},
    },
    allowed_classes={cell: {"left", "center", "right"} for cell in ("th", "td")},
    url_schemes={"http", "https", "mailto", "tel"},
)


def parse(source: str) -> list[Token]:
    """Split `source` into tokens, which a caller may change before `render_tokens`."""
    tokens = _PARSER.parse(source)
    _name_headings(tokens)
    _align_by_class(tokens)
    return tokens


def render_tokens(tokens: Sequence[Token]) -> str:
    return _CLEANER.clean(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def render(source: str) -> str:
    return render_tokens(parse(source))


def plain_text(inline: Token) -> str:
    """The words of an inline token, without their markup."""
    return "".join(
        " " if child.type.endswith("break") else child.content
        for child in inline.children or ()
        if child.type != "html_inline"
    )


def _name_headings(tokens: list[Token]) -> None:
    """Give headings the anchors that GitHub gives them, so that links written there work."""
    repeats: dict[str, int] = {}
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            words = unicodedata.normalize("NFC", plain_text(tokens[position + 1])).lower()
            anchor = stem = re.sub(r"[^\w\- ]", "", words).replace(" ", "-")
            while anchor in repeats:
                repeats[stem] += 1
                anchor = f"{stem}-{repeats[stem]}"
            repeats[anchor] = 0
            token.attrSet("id", anchor)


def _align_by_class(tokens: list[Token]) -> None:
    """The site's content security policy forbids the inline styles that tables come with."""
    for token in tokens:
        if style := token.attrs.pop("style", None):
            token.attrSet("class", str(style).removeprefix("text-align:"))
