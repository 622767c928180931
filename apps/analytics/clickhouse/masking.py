"""Putting masks under a query. ClickHouse 18.16 has no grants on columns to do it with.

Nothing here relies on understanding the query. The name of a table with closed columns never
reaches the server: after FROM or JOIN it becomes a subquery that gives placeholders, and anywhere
else another name. What could read a table without naming it is refused.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from apps.analytics.clickhouse.connection import identifier, literal
from apps.analytics.clickhouse.storage import Stored
from apps.analytics.clickhouse.tables import Layout
from apps.core.errors import Refusal
from apps.tables.masks import PREFIX

SUFFIX = "__masked"

_TOKEN = re.compile(
    r"""
      (?P<space>  [ \t\r\n]+ | --[^\n]* | /\*.*?\*/ )
    | (?P<string> '(?:[^'\\]|\\.|'')*+' )
    | (?P<quoted> `[^`\\\r\n]+` | "[^"\\\r\n]+" )
    | (?P<word>   [A-Za-z0-9_]+ )
    | (?P<symbol> (?!/\*)[-+*/%=<>!|?:.,;()\[\]] )
    """,
    re.X | re.S,
)
_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "0": "\0"}
#: A load under way, which holds the same values as the table that it will become.
LOAD = re.compile(r"_(\d|old)_.+")
#: The others show what other people are running, or what the server has logged.
_SYSTEM_TABLES = {"columns", "functions", "numbers", "one", "tables"}
#: Words that may follow a table, and are not its alias.
_CLAUSES = {
    *("all", "anti", "any", "array", "asof", "cross", "except", "format", "full", "global"),
    *("group", "having", "inner", "intersect", "join", "left", "limit", "offset", "on", "order"),
    *("qualify", "right", "semi", "settings", "union", "using", "where", "window"),
}


class Token(NamedTuple):
    kind: str
    #: Without its quotes.
    text: str

    @property
    def key(self) -> str:
        return self.text.lower() if self.kind in ("word", "symbol") else ""

    @property
    def name(self) -> str:
        return self.text if self.kind in ("word", "quoted") else ""


_NOTHING = Token("space", " ")


@dataclass
class Masks:
    database: str
    layouts: Mapping[str, Layout]
    #: By table, the columns that the reader may not see. One that is not Bulkhead's has none here.
    closed: Mapping[str, Collection[str]]
    has_loads: bool
    table_functions: Collection[str]
    #: The masked columns of the tables that the last query read.
    used: list[str] = field(default_factory=list, init=False)

    @property
    def is_needed(self) -> bool:
        return bool(self.closed) or self.has_loads

    def rewrite(self, query: str, key: str | None) -> str:
        """Without a `key`, every placeholder is the same, and no closed column is read."""
        tokens = list(_scan(query))
        places = [at for at, token in enumerate(tokens) if token.kind != "space"]
        words = [_NOTHING] * 3 + [tokens[at] for at in places] + [_NOTHING] * 2
        self._check(words)
        spelled, self.used = list(map(self._spell, tokens)), []
        for number, at in enumerate(places):
            third, second, before, token, after = words[number : number + 5]
            is_qualified = before.key == "." and second.name == self.database
            opening = third if is_qualified else before
            is_array = not is_qualified and second.key == "array"
            layout = self.layouts.get(token.name)
            if layout and opening.key in ("from", "join") and after.key != "." and not is_array:
                if not any(map(self._is_hidden, (layout.name, *layout.table.names))):
                    continue
                for skipped in places[number - 2 : number] if is_qualified else ():
                    spelled[skipped] = ""
                has_alias = after.name and after.key not in _CLAUSES
                alias = "" if has_alias else f" AS {self._name(layout.name)} "
                spelled[at] = f" ({self._subquery(layout, key)}){alias}"
        return "".join(spelled)

    def _check(self, words: list[Token]) -> None:
        if next((each.key for each in words[3:] if each.key != "("), "") not in ("select", "with"):
            raise Refusal(
                "`analytics sql` only reads, and with SELECT alone while a column is masked. "
                "`bulkhead analytics status` lists the tables and their columns."
            )
        for token, after, next_but_one in zip(words, words[1:], words[2:], strict=False):
            is_system = token.name.lower() == "system" and after.key == "."
            if token.key in ("with", "explain"):  # The names in a WITH reach into subqueries.
                what = token.text.upper()
            elif token.name.lower() in self.table_functions and after.key == "(":
                what = f"The function {token.name}"
            elif is_system and next_but_one.name not in _SYSTEM_TABLES:
                what = f"system.{next_but_one.text}"
            else:
                continue
            raise Refusal(f"{what} cannot be used while a column of an event table is masked.")

    def _is_hidden(self, name: str) -> bool:
        return name in self.closed or bool(LOAD.fullmatch(name))

    def _name(self, name: str) -> str:
        return identifier(name + SUFFIX * self._is_hidden(name))

    def _spell(self, token: Token) -> str:
        """On one line, and so that every version of the server cuts it into the same tokens."""
        if token.kind == "string":
            text = literal(token.text).replace("\n", r"\n").replace("\r", r"\r")
            # Later versions take a string for the name of a table.
            is_name = self._is_hidden(token.text.rpartition(".")[2])
            return f" concat({text}, '') " if is_name else f" {text} "
        if token.kind == "quoted" or self._is_hidden(token.name):
            return f" {self._name(token.name)} "
        return token.text

    def _subquery(self, layout: Layout, key: str | None) -> str:
        """In two steps, because ClickHouse confuses an alias with a column of the same name."""
        closed, shown = self.closed.get(layout.name, ()), {}
        for stored in layout.columns:
            if stored.column.name in closed:
                shown[self._name(stored.column.name)] = _placeholder(stored, key)
                self.used.append(f"{layout.name}.{stored.column.name}")
            else:
                shown[self._name(stored.column.name)] = stored.name
                shown |= {stored.fraction: stored.fraction} if stored.fraction else {}
        inner = ", ".join(f"{term} AS `mask {at}`" for at, term in enumerate(shown.values()))
        outer = ", ".join(f"`mask {at}` AS {name}" for at, name in enumerate(shown))
        return f"SELECT {outer} FROM (SELECT {inner} FROM {layout.sql})"


def _placeholder(stored: Stored, key: str | None) -> str:
    if key is None:
        return f"toNullable(materialize('{PREFIX}{'0' * 16}'))"
    digest = f"sipHash128(concat({literal(key)}, {stored.as_text}))"
    return f"concat('{PREFIX}', lower(substring(hex({digest}), 1, 16)))"


def _scan(query: str) -> Iterator[Token]:
    position = 0
    while position < len(query):
        if not (found := _TOKEN.match(query, position)):
            raise Refusal(
                f"The query cannot be read from {query[position : position + 20]!r} on. Close "
                "each quote, and put a name with other than letters and digits in backticks."
            )
        kind, text, position = found.lastgroup or "", found[0], found.end()
        if kind == "string":
            yield Token(kind, re.sub(r"''|\\(x[0-7][0-9a-fA-F]|.)", _unescaped, text[1:-1]))
        elif kind == "space":
            yield _NOTHING
        else:
            yield Token(kind, text[1:-1] if kind == "quoted" else text)


def _unescaped(escape: re.Match[str]) -> str:
    """A backslash stays before what needs none, as in a pattern's \\d."""
    escaped = escape[1] or "'"
    if len(escaped) > 1:
        return chr(int(escaped[1:], 16))
    return escaped if escaped in "'\"\\`" else _ESCAPES.get(escaped, escape[0])
