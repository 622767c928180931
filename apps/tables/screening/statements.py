"""Picking out of a script the statements that may have written a table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from apps.tables import sql_text

#: In place of an attribute's id: a source that could be any column, or a target that could.
UNKNOWN = 0
MAX_PARSED_LENGTH = 100_000

#: The first words of the statements that can do each operation.
VERBS = {
    "insert": {"insert", "merge", "with", "copy", "execute", "explain"},
    "update": {"insert", "update", "merge", "with", "execute", "explain"},
    "query": {"create", "select", "with"},
    "rewrite": {"alter"},
    "create": {"create"},
    "add": {"alter"},
    "refresh": {"create", "refresh"},
}
_QUERY_WORDS = {"select", "table", "update", "with"}
_HOLDS_ANY_VALUE = re.compile(r"chunk|pg_stat(s|istic).*")
_HIDES_ITS_SOURCE = re.compile(r".*_to_xml.*|ts_stat|ts_rewrite|current_setting")


class Unresolved(Exception):
    """Where the statement's values come from cannot be told column by column."""


@dataclass(frozen=True)
class ScriptStatement:
    text: str

    @cached_property
    def tokens(self) -> list[sql_text.SqlToken]:
        return sql_text.tokens(self.text)

    @cached_property
    def verb(self) -> str:
        return next((token.key for token in self.tokens if token.kind == "word"), "")

    @cached_property
    def names(self) -> set[str]:
        return {token.name for token in self.tokens if token.name}

    @cached_property
    def calls(self) -> set[str]:
        return {one.name for one, other in pairwise(self.tokens) if one.name and other.text == "("}

    @property
    def has_only_constants(self) -> bool:
        """As COPY FROM and INSERT … VALUES have. However long it is, it needs no parsing."""
        words = {token.key for token in self.tokens if token.kind == "word"}
        return self.verb == "copy" or (self.verb == "insert" and not words & _QUERY_WORDS)

    @property
    def hides_its_source(self) -> bool:
        return any(map(_HIDES_ITS_SOURCE.fullmatch, self.calls))


@lru_cache(maxsize=8)
def split(script: str) -> list[ScriptStatement]:
    return [ScriptStatement(text) for _, text in sql_text.statements(script)]


def holds_any_value(table: str) -> bool:
    """Whether it can hold any column's values, as the undo records and pg_stats do."""
    return bool(_HOLDS_ANY_VALUE.fullmatch(table))


def shape(statement: str) -> str:
    """The statement without its values, and with what sqlglot would misread put another way."""
    text = sql_text.replaced(statement, dict(_respellings(list(sql_text.scan(statement)))))
    if len(text) > MAX_PARSED_LENGTH or re.search(r'\bu&"', text, re.I):
        raise Unresolved
    return text


def _respellings(tokens: list[sql_text.SqlToken]) -> Iterator[tuple[sql_text.SqlToken, str]]:
    keys = ["", "", *(token.key for token in tokens), ""]
    for at, token in enumerate(tokens, 2):
        if token.kind in ("comment", "string"):
            yield token, " " if token.kind == "comment" else "'1'"
        elif token.kind == "number" or token.text.startswith("$"):
            yield token, "1"
        elif token.name and len(token.name.encode()) > 63:
            raise Unresolved
        elif keys[at : at + 2] == ["-", ">"] or keys[at - 1 : at + 1] == ["-", ">"]:
            yield token, "|"  # It takes `->` in a call for a lambda.
        elif keys[at - 2 : at + 1] == ["-", ">", ">"] or "overriding" in keys[at - 2 : at + 1]:
            yield token, ""
        elif keys[at] == "table" and not {"create", "alter", "into"} & set(keys[at - 1 : at]):
            yield token, "SELECT * FROM"
