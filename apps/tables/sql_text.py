"""Reading SQL without running it: its tokens, by PostgreSQL's own rules, and what it refers to.

References go by the text and that of the views and functions that it names. A name in a string
counts too, since EXECUTE and query_to_xml take their SQL in one.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

from psycopg.rows import class_row

from apps.core.postgres import Connection
from apps.tables.catalog import Column, Table
from apps.tables.names import fold, quote_identifier

QUERY = Path(__file__).with_suffix(".sql").read_text()

_LETTER = r"A-Za-z_\x80-\U0010ffff"
#: Between two parts of one string. The second has escapes if the first does.
_CONTINUED = r"(?:[ \t\f\v]|--[^\n\r]*+)*+[\n\r](?:[ \t\n\r\f\v]|--[^\n\r]*+)*+"
_TOKEN = re.compile(
    rf"""
      (?P<comment> --[^\n\r]* | /\* )
    | (?P<string>  [eE]'(?:[^'\\]|\\.|''|'{_CONTINUED}')*+'? | '(?:[^']|'')*+'?
                 | (?P<tag>\$(?:[{_LETTER}][{_LETTER}0-9]*+)?\$) .*? (?:(?P=tag)|\Z) )
    | (?P<quoted>  "(?:[^"]|"")*+"? )
    | (?P<word>    [{_LETTER}][{_LETTER}0-9$]*+ )
    | (?P<number>  (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? )
    | (?P<symbol>  \$[0-9]+ | [^ \t\n\r\f\v] )
    """,
    re.X | re.S,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_QUOTED = re.compile(r'"((?:[^"]|"")+)"')
_WORD = re.compile(r"[^\W\d]\w*(?:\$\w+)*")
_STAR = re.compile(r"(\bselect|\bdistinct|\breturning|[,.])\s*\*|\btable\s|\btable_to_xml", re.I)
#: SQL that is put together as it runs, names in escapes, and what holds every table's values.
_READS_ANYTHING = re.compile(
    r"\bexecute\b(?!\s+(function|procedure)\b)|\bu&\"|_to_xml|\bts_(stat|rewrite)\b"
    r"|\bpg_stat(s|istic)|\bbulkhead\b\"?\s*\.|\bchunk\b",
    re.I,
)
#: Uses of a trigger's rows that show nothing of them.
_PASSES_ROW_ON = re.compile(
    r"\breturn\s+(new|old|coalesce\s*\(\s*(new|old)\s*,\s*(new|old)\s*\))\s*;"
    r"|\b(new|old)(\.\*)?\s+is\s+(not\s+)?distinct\s+from\s+(new|old)\b(\.\*|(?!\s*\.))",
    re.I,
)


class SqlToken(NamedTuple):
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


def scan(text: str) -> Iterator[SqlToken]:
    position = 0
    while found := _TOKEN.search(text, position):
        position = _comment_end(text, found.start()) if found[0] == "/*" else found.end()
        yield SqlToken(found.lastgroup or "", text[found.start() : position], found.start())


def tokens(text: str) -> list[SqlToken]:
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


def nested(tokens: list[SqlToken]) -> Iterator[tuple[SqlToken, int]]:
    """Each token, with the number of brackets around it."""
    depth = 0
    for token in tokens:
        depth -= token.text in (")", "]")
        yield token, depth
        depth += token.text in ("(", "[")


def split(tokens: list[SqlToken]) -> Iterator[list[SqlToken]]:
    """The items of a list."""
    item: list[SqlToken] = []
    for token, depth in nested(tokens):
        if token.text == "," and not depth:
            yield item
            item = []
        else:
            item.append(token)
    yield item


def qualifiers(text: str) -> set[str]:
    """The names that stand before a dot, as an app's does."""
    return {one.name for one, other in pairwise(tokens(text)) if one.name and other.text == "."}


def without_comments(text: str) -> str:
    return replaced(text, {token: " " for token in scan(text) if token.kind == "comment"})


def without_values(text: str) -> str:
    """The statement's shape, with nothing in it that could be a column's value."""
    kinds = {"comment": "", "string": "'…'", "number": "…"}
    return replaced(text, {each: kinds[each.kind] for each in scan(text) if each.kind in kinds})


def replaced(text: str, replacements: dict[SqlToken, str]) -> str:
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


@dataclass(frozen=True)
class QueryReferences:
    """A text, with the views and functions that it names, and those that they name."""

    text: str

    @cached_property
    def names(self) -> set[str]:
        return _names(self.text)

    @property
    def may_read_anything(self) -> bool:
        return bool(_READS_ANYTHING.search(self.text))

    def mentions(self, table: Table) -> bool:
        return {table.name.app, table.name.name} <= self.names

    def named_columns(self, table: Table) -> list[Column]:
        return [column for column in table.columns if column.name in self.names]

    def takes_whole_rows(self, table: Table) -> bool:
        """As `*`, `to_jsonb(alias)` and `alias::text` do. It is a guess, fit for a message."""
        name = re.escape(quote_identifier(table.name.name))
        aliases = [name, *re.findall(rf"{name}\s+(?:as\s+)?(\w+)", self.text, re.I)]
        alias = "|".join(dict.fromkeys(aliases))
        bare = rf"\(\s*({alias})\s*\)|(?<![\w.])({alias})\s*::|select\s+({alias})\s+from"
        return bool(_STAR.search(self.text) or re.search(bare, self.text, re.I))

    def may_read(self, table: Table, *, is_its_own: bool = False) -> list[Column]:
        """The columns that it cannot be shown to leave alone.

        Code that `is_its_own` table's, such as a trigger or a CHECK, has the row at hand, and may
        name single columns of it. So may an UPDATE that returns nothing. Any other code that names
        a table may read all of it.
        """
        if self.may_read_anything or table.name.name in self._bare_names(table):
            return table.columns
        if not is_its_own:
            return self.named_columns(table) if table.name.name in self.names else []
        return (
            table.columns if {"new", "old"} & self._bare_names(table) else self.named_columns(table)
        )

    def _bare_names(self, table: Table) -> set[str]:
        """Its names, less each NEW, OLD or table's name that is only the way to a column."""
        columns = (
            "|".join(re.escape(quote_identifier(column.name)) for column in table.columns) or "(?!)"
        )
        text = _PASSES_ROW_ON.sub(" ", self.text)
        name = re.escape(quote_identifier(table.name.name))
        if "returning" not in self.names:
            text = re.sub(rf"\bupdate\s+(\w+\.)?{name}\s+set\b", " ", text, flags=re.I)
        qualifier = rf"\b(new|old|{name})\s*\.\s*(?=({columns})(?![\w$]))"
        return _names(re.sub(qualifier, " ", text, flags=re.I))


class CodeDefinition(NamedTuple):
    #: A view or a function; or what runs by itself: a trigger, before trigger, rule, default,
    #: generated column, check, index, cast or operator.
    kind: str
    name: str
    #: The table whose writes run it, if there is one.
    table_oid: int | None
    text: str


class AppCode:
    """The views, functions, triggers and expressions of all apps."""

    def __init__(self, definitions: Iterable[CodeDefinition] = ()) -> None:
        self.by_name: dict[str, list[str]] = defaultdict(list)
        #: What runs without being named.
        self.automatic: list[CodeDefinition] = []
        self.functions: set[str] = set()
        for each in definitions:
            if each.kind == "function":
                self.functions.add(each.name)
            if each.kind in ("view", "function"):
                self.by_name[each.name].append(each.text)
            else:
                self.automatic.append(each)

    @classmethod
    def load(cls, connection: Connection) -> Self:
        return cls(connection.cursor(row_factory=class_row(CodeDefinition)).execute(QUERY))

    @classmethod
    def load_named(cls, connection: Connection) -> Self:
        """Only views and functions, which is enough for `references` and waits for fewer locks."""
        query = f"{QUERY} WHERE kind IN ('view', 'function')"
        return cls(connection.cursor(row_factory=class_row(CodeDefinition)).execute(query))

    def references(self, text: str) -> QueryReferences:
        texts, seen = [without_comments(text)], set[str]()
        for each in texts:
            for name in sorted((_names(each) & self.by_name.keys()) - seen):
                seen.add(name)
                texts.extend(map(without_comments, self.by_name[name]))
        return QueryReferences("\n".join(texts))

    def functions_in(self, text: str) -> str:
        """The names of the apps' functions that the text, or a view under it, calls."""
        return " ".join(map(quote_identifier, self.references(text).names & self.functions))


def _names(text: str) -> set[str]:
    names = set()
    for token in scan(text):
        if token.kind == "string":
            # It need not be SQL, so a stray quote in it must not hide a name.
            names |= {name.replace('""', '"') for name in _QUOTED.findall(token.text)}
            names |= {fold(word) for word in _WORD.findall(token.text)}
        elif token.name:
            names.add(token.name)
    return names
