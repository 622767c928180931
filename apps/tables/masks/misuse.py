"""Noticing SQL that takes a placeholder for a value, where PostgreSQL would find no fault in it.

`WHERE name LIKE '%a%'` and `ORDER BY salary LIMIT 1` run on placeholders, and pick the wrong rows.
This guards the answer. The masks do not depend on it.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from apps.core.postgres import Connection
from apps.tables import masks, sql_text
from apps.tables.names import ColumnName, TableName
from apps.tables.sql_text import SqlToken

# These match a statement's outline, in which @ is the column and ' is a literal.
_FOLDS = "lower|upper|trim|unaccent"
_OPERAND = rf"(?:(?:{_FOLDS}|[(=]|where|and|or) \( @ (?:\) )+|@ )(?:: : \w+ (?:\) )*)?"
_LITERAL = r"(?:date |(?:any|all) \( (?:\( )?array \[ )?'"
_TESTED = (
    rf"{_OPERAND}(?:not )?(?:i?like|similar|between|in \( '|(?:! )?~|(?:[<>=!%-] )+{_LITERAL})"
    r"|' (?:[<>=!%-] )+@ (?!is )"
)
_TAKEN_APART = (
    r"(?<!\w)(?:min|max|(?:char_)?length|left|right|substr|substring|split_part|strpos"
    r"|starts_with|regexp_\w+|replace|\w*similarity|show_trgm) \( "
    rf"(?:(?:{_FOLDS}) \( )*@ [,)f]"
    r"|similarity \( ' , @"
)
_RANKED = r"order by @ (?:asc |desc |nulls \w+ )*(?:, [^()]*)?(?:limit|fetch|\))"
#: In a write, no other use of the text gets past the placeholder's type.
_AS_TEXT = (
    r"@ (?:: :|\| \|)|\| \| @|(?:cast|concat|concat_ws|format) \( (?:[^()]* , )?@ (?:,|\)|as)"
)
_OPEN_NAMES = """
    SELECT attname::text, app, name FROM unnest(%s::text[], %s::text[]) named (app, name)
    JOIN pg_catalog.pg_namespace n ON nspname = app
    JOIN pg_catalog.pg_class c ON (relnamespace, relname) = (n.oid, name)
    JOIN pg_catalog.pg_attribute ON attrelid = c.oid WHERE attname = %s AND relkind <> 'v'
"""

_tokens = lru_cache(maxsize=1)(sql_text.tokens)


def find(
    connection: Connection,
    statement: str,
    tables: list[TableName],
    masked: list[ColumnName],
    is_write: bool,
) -> ColumnName | None:
    """A name that is also an open column's, or an alias, is given the benefit of the doubt."""
    for column in (each for each in masked if takes_value(statement, each.name, is_write)):
        arguments = [[t.app for t in tables], [t.name for t in tables], column.name]
        namesakes = connection.execute(_OPEN_NAMES, arguments)
        if all(ColumnName(TableName(app, name), own) in masked for own, app, name in namesakes):
            return column
    return None


def takes_value(statement: str, column: str, is_write: bool = False) -> bool:
    # DISTINCT ON has to be ordered by its columns, which only groups them.
    ranks = not re.search(r"\bdistinct\s+on\b", statement, re.I)
    misuse = "|".join([_TESTED, _TAKEN_APART, *[_RANKED] * ranks, *[_AS_TEXT] * is_write])
    outline = " ".join(_outline(_tokens(statement), column)) + " "
    return "as @ " not in outline and bool(re.search(misuse, outline))


def explain(what: str, masked: list[str]) -> str:
    return (
        f"{what} needs the values of {' or '.join(masked[:8])}, and you get only placeholders. "
        "Those can be counted, grouped, joined, and tested for NULL or against each other."
    )


def _outline(tokens: list[SqlToken], column: str) -> Iterator[str]:
    keys = ["", *(token.key for token in tokens), "", ""]
    clauses, takes_rows = {0: ""}, {"row_to_json", "to_json", "to_jsonb"}.intersection(keys)
    for at, (token, depth) in enumerate(sql_text.nested(tokens), 1):
        if token.key in ("set", "where", "returning") or token.text == "(":
            clauses[depth + (token.text == "(")] = token.key
        is_assigned = clauses.get(depth) == "set" and keys[at - 1] in ("set", ",")
        if "." in (token.text, keys[at + 1]):
            continue
        if token.text == f"'{column}'" and keys[at - 1] == ">" and takes_rows:
            yield "@"
        elif token.kind == "string":
            # An empty one is mostly a test for a missing value, and those are NULL.
            yield "placeholder" if masks.PREFIX in token.text or token.text == "''" else "'"
        elif token.name == column and not is_assigned and keys[at + 1] != "(":
            yield "@"
        else:
            yield "other" if token.text == "@" else token.key.strip('"')
