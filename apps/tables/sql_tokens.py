"""SQL text cut into tokens, by PostgreSQL's own rules."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_TOKEN = re.compile(
    rf"""
      (?P<comment> --[^\n\r]* | /\* )
    | (?P<string>  [eE]'(?:[^'\\]|\\.|'')*+'? | '(?:[^']|'')*+'?
                 | (?P<tag>\$(?:[{_LETTER}][{_LETTER}0-9]*+)?\$) .*? (?:(?P=tag)|\Z) )
    | (?P<quoted>  "(?:[^"]|"")*+"? )
    | (?P<word>    [{_LETTER}][{_LETTER}0-9$]*+ )
    | (?P<number>  (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? )
    | (?P<symbol>  \$[0-9]+ | [^ \t\n\r\f\v] )
    """,
    re.X | re.S,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    #: comment, string, quoted, word, number or symbol
    kind: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def name(self) -> str | None:
        """The identifier that it spells. PostgreSQL lowers the case of ASCII letters only."""
        if self.kind == "quoted":
            return self.text[1:-1].replace('""', '"')
        return self.key if self.kind == "word" else None

    @property
    def key(self) -> str:
        """For comparing with a keyword or a symbol."""
        return self.text.encode(errors="replace").lower().decode()


def scan(text: str) -> Iterator[Token]:
    position = 0
    while found := _TOKEN.search(text, position):
        position = _comment_end(text, found.start()) if found[0] == "/*" else found.end()
        yield Token(found.lastgroup or "", text[found.start() : position], found.start())


def tokens(text: str) -> list[Token]:
    return [token for token in scan(text) if token.kind != "comment"]


def statements(script: str) -> Iterator[tuple[int, str]]:
    """Each statement, after its offset in the script."""
    start, depth, previous = None, 0, ""
    for token in scan(script):
        if token.kind == "comment":
            continue
        key = token.key if token.kind in ("word", "symbol") else ""
        # Rules and BEGIN ATOMIC bodies hold semicolons of their own.
        if key in ("(", "case") or (previous, key) == ("begin", "atomic"):
            depth += previous not in (".", "as") or key == "("
        elif key == ")" or (key == "end" and previous not in (".", "as")):
            depth = max(0, depth - 1)
        if key == ";" and not depth:
            if start is not None:
                yield start, script[start : token.start]
            start = None
        elif start is None:
            start = token.start
        previous = key
    if start is not None:
        yield start, script[start:]


def nested(tokens: list[Token]) -> Iterator[tuple[Token, int]]:
    """Each token, with the number of brackets around it."""
    depth = 0
    for token in tokens:
        depth -= token.text in (")", "]")
        yield token, depth
        depth += token.text in ("(", "[")


def split(tokens: list[Token]) -> Iterator[list[Token]]:
    """The items of a list."""
    item: list[Token] = []
    for token, depth in nested(tokens):
        if token.text == "," and not depth:
            yield item
            item = []
        else:
            item.append(token)
    yield item


def without_comments(text: str) -> str:
    return replaced(text, {token: " " for token in scan(text) if token.kind == "comment"})


def without_values(text: str) -> str:
    """The statement's shape, with nothing in it that could be a column's value."""
    kinds = {"comment": "", "string": "'…'", "number": "…"}
    return replaced(text, {each: kinds[each.kind] for each in scan(text) if each.kind in kinds})


def replaced(text: str, replacements: dict[Token, str]) -> str:
    parts, position = [], 0
    for token in sorted(replacements, key=lambda token: token.start):
        parts += [text[position : token.start], replacements[token]]
        position = token.end
    return "".join([*parts, text[position:]])


def _comment_end(text: str, start: int) -> int:
    """Block comments nest."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(text)
