"""Limits on the HTML that a page holds beside its Markdown."""

import re
from collections import defaultdict

from markdown_it.token import Token

from apps.core.errors import Refusal

#: The sanitiser's time grows with the square of the number of tags that are left open.
MAX_TAGS = 20_000
#: As a browser does, it repeats an open <b> or <a> in every later block. This is in characters.
MAX_REPEATED = 10_000_000

_FORMATTING = re.compile(
    r"""<(/?)(a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])
        (?:"[^"]*"|'[^']*'|[^>])*+""",
    re.I | re.X,
)
#: A comment, an element that holds plain text, and an attribute's value. No tag ends in these.
_INERT = re.compile(
    r"""<!--.*?(?:-->|\Z) | <(script|style|textarea|title)\b.*?(?:</\1|\Z)
      | (?<==)(?:"[^"]*"|'[^']*')""",
    re.I | re.S | re.X,
)


def require_modest(tokens: list[Token]) -> None:
    everything = (each for token in tokens for each in (token, *(token.children or ())))
    html = "".join(each.content for each in everything if each.type.startswith("html_"))
    if (tags := html.count("<")) > MAX_TAGS:
        raise Refusal(f"The page has more than {MAX_TAGS:,} HTML tags. Use Markdown.")
    unclosed = defaultdict[str, list[int]](list)
    for tag in _FORMATTING.finditer(_INERT.sub(lambda part: part[0].replace("</", "  "), html)):
        lengths = unclosed[tag[2].lower()]
        if not tag[1]:
            lengths.append(len(tag[0]))
        elif lengths:
            lengths.pop()
    if sum(map(sum, unclosed.values())) * (tags + len(tokens)) > MAX_REPEATED:
        raise Refusal("The page leaves too many HTML tags such as <b> open. Close them.")
