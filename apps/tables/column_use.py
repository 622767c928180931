"""Which of a table's columns a piece of code may use, going by its words alone.

It suits what no parser takes, such as PL/pgSQL, and it errs towards more columns.
"""

from collections.abc import Collection, Iterator
from functools import lru_cache

from apps.tables import sql_text
from apps.tables.sql_text import SqlToken

_BEFORE_TABLE = {"from", "join", "update", "into", "only", "using"}
_AFTER_STAR = {"from", "into", ",", ")", ";", ""}
_NO_ALIAS = {
    *("where", "join", "inner", "left", "right", "full", "cross", "natural", "on", "using"),
    *("group", "order", "having", "window", "limit", "offset", "fetch", "for", "tablesample"),
    *("union", "intersect", "except", "set", "values", "select", "default", "returning"),
    *("into", "loop", "with", "overriding", "table"),
}
_EDGE = SqlToken("symbol", "", 0)


def used(text: str, table: str, columns: Collection[str], *, in_trigger: bool = False) -> set[str]:
    """`table` is without its schema. Code `in_trigger` of it has its rows as NEW and OLD."""
    words = _words(text)
    names = {word.name for word in words}
    declared = dict(_declarations(words, table))
    rows = {alias for alias in declared.values() if alias}
    rows |= {table} | ({"new", "old"} if in_trigger else set())
    if not names & rows:
        return set()
    if None in declared.values() or (declared and "natural" in names):
        return set(columns)
    for at, word in enumerate(words):
        if word.text == "*" and declared and _is_star(words, at):
            return set(columns)
        if word.name in rows and at not in declared and _is_whole_row(words, at, columns):
            return set(columns)
    if declared:
        return {name for name in columns if name in names}
    fields = (words[at + 2] for at, word in enumerate(words) if word.name in rows)
    return {field.name for field in fields if field.name and field.name in columns}


@lru_cache(maxsize=8)
def _words(text: str) -> list[SqlToken]:
    return [*[_EDGE] * 4, *_with_strings_opened(text), *[_EDGE] * 4]


def _with_strings_opened(text: str) -> Iterator[SqlToken]:
    """A function's body, and what it gives to EXECUTE, are strings."""
    for token in sql_text.tokens(text):
        if token.kind != "string":
            yield token
        elif token.text.startswith("$"):
            tag = token.text[: token.text.index("$", 1) + 1]
            yield from _with_strings_opened(token.text.removeprefix(tag).removesuffix(tag))
        else:
            body = token.text.partition("'")[2].removesuffix("'").replace("''", "'")
            yield from _with_strings_opened(body) if " " in body else ()


def _declarations(words: list[SqlToken], table: str) -> Iterator[tuple[int, str | None]]:
    """The indexes of the words that name the table or its alias. None means that all is used."""
    for at, word in enumerate(words):
        is_qualified = words[at - 1].text == "."
        if word.name != table or words[at + 1].text == ".":
            continue
        before = at - 3 if is_qualified else at - 1
        if not is_qualified and words[before].key not in _BEFORE_TABLE:
            continue
        if words[before].key == "table":
            is_ddl = words[before - 1].key in ("create", "alter", "lock", "drop", "truncate")
            yield at, table if is_ddl else None
            continue
        yield at, table
        alias = at + 2 if words[at + 1].key == "as" else at + 1
        if words[alias].name and words[alias].key not in _NO_ALIAS:
            renames_columns = words[alias + 1].text == "(" and words[before].key != "into"
            yield alias, None if renames_columns else words[alias].name


def _is_star(words: list[SqlToken], at: int) -> bool:
    return words[at - 1].text not in ("(", ".") and words[at + 1].key in _AFTER_STAR


def _is_whole_row(words: list[SqlToken], at: int, columns: Collection[str]) -> bool:
    before, after = [word.key for word in words[at - 4 : at]], words[at + 1].key
    if after == ".":
        is_schema = words[at + 2].name == words[at].name or words[at + 3].text == "("
        return words[at + 2].name not in columns and not is_schema and not _is_tested(words, at)
    if words[at].name in columns or before[-1] == "as":
        return False
    if before[-1] == "by":  # As in `count(*) AS customers … ORDER BY customers`.
        return False
    is_returned = before[-1] == "return" or before[-3:] == ["return", "coalesce", "("]
    is_returned |= before[:2] == ["coalesce", "("] and words[at - 5].key == "return"
    return not (is_returned and words[at].name in ("new", "old")) and not _is_tested(words, at)


def _is_tested(words: list[SqlToken], at: int) -> bool:
    """As in `NEW IS DISTINCT FROM OLD`, which shows nothing of either."""
    after = at + 3 if words[at + 1].text == "." else at + 1
    is_compared = (words[at - 2].key, words[at - 1].key) == ("distinct", "from")
    return words[at].name in ("new", "old") and (words[after].key == "is" or is_compared)
