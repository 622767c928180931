"""Vetting a masked writer's change of a schema, which only the apps' owner can carry out.

PostgreSQL has no right to alter a table that does not also let a CHECK, a USING or a generated
column read all of it. So whatever such a statement would compute must be shown to leave the masked
columns alone, and so must the code that it leaves behind.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from apps.core.errors import NotAllowed
from apps.tables import sql_text
from apps.tables.catalog import Table
from apps.tables.masks.exposure import WORD_LITERAL, Exposure
from apps.tables.sql_text import CodeDefinition, SqlToken

_COMPUTES_NOTHING = re.compile(
    r"drop |comment |grant |revoke |truncate "
    r"|create (or replace )?(recursive |constraint )?"
    r"(function|procedure|view|trigger|rule|schema|sequence|type|domain|cast|operator|aggregate) "
    r"|alter (function|procedure|routine|view|index|sequence|type|schema|trigger|materialized) "
)
_BEGINS_EXPRESSION = {
    "check",
    "default",
    "exclude",
    "expression",
    "generated",
    "partition",
    "using",
}
_OWNERS_VERBS = {"alter", "comment", "create", "drop", "grant", "refresh", "revoke", "truncate"}
_OPTIONAL = {"column", "concurrently", "exists", "if", "not", "only"}


def needs_owner(statement: str) -> bool:
    """Whether it is DDL, other than a table or materialized view that a query fills."""
    keys = [token.key for token, depth in sql_text.nested(sql_text.tokens(statement)) if not depth]
    if keys[:1] == ["create"] and {"table", "materialized"}.intersection(keys[1:4]):
        return "as" not in keys
    return keys[0] in _OWNERS_VERBS


def require_blind(statement: str, exposure: Exposure) -> None:
    """Refuse a statement that could compute anything from a masked column as it runs."""
    for part, own in _computed_parts(statement, exposure):
        if seen := exposure.seen_by(" ".join(token.text for token in part), own=own):
            raise refusal("This statement", seen)


def fingerprints(exposure: Exposure) -> dict[tuple[object, ...], CodeDefinition]:
    """A plain expression stays the same when a column in it is renamed."""
    return {
        (*each[:3], exposure.can_act(each) and exposure.code.references(each.text).text): each
        for each in exposure.code.automatic
    }


def refusal(what: str, seen: list[str]) -> NotAllowed:
    listed = ", ".join(seen[:5])
    return NotAllowed(
        f"{what} would run with the table's owner's rights, and could see {listed}, which you get "
        "only as placeholders. Leave that out, or ask an admin to run it."
    )


def _computed_parts(
    statement: str, exposure: Exposure
) -> Iterator[tuple[list[SqlToken], set[int | None]]]:
    """What it evaluates, each with the tables whose rows that is given."""
    tokens = sql_text.tokens(statement)
    keys = [token.key for token in tokens]
    head = " ".join(keys[:6]) + " "
    if _COMPUTES_NOTHING.match(head):
        return
    if head.startswith("create table "):
        yield tokens[keys.index("values") if "values" in keys else len(keys) :], set()
    elif head.startswith("alter table "):
        tables, actions = _target(tokens[2:], exposure)
        for action in sql_text.split(actions):
            yield _without_words(_expressions_of(action, tables)), {table.oid for table in tables}
    elif re.match("create (unique )?index ", head) and "on" in keys:
        tables, rest = _target(tokens[keys.index("on") + 1 :], exposure)
        own: set[int | None] = {table.oid for table in tables}
        known = {(e.name, e.table_oid) for e in exposure.code.automatic if e.kind == "index"}
        name = tokens[keys.index("on") - 1].name
        is_there = bool(own) and all((name, oid) in known for oid in own)
        if not is_there and (
            "where" in keys or any(depth > 1 for _, depth in sql_text.nested(rest))
        ):
            yield _without_words(list(_without_plain_keys(rest))), own
    else:
        # A domain's CHECK is given the values of every column of that type.
        names = {token.name for token in tokens}
        for table in exposure.tables:
            typed = [c.name for c in table.columns if _last_name(c.bare_type) in names]
            if head.startswith("alter domain ") and exposure.mask.hides(table, typed):
                raise refusal("This statement", [f"{table.name}.{name}" for name in typed])
        yield tokens, set()


def _target(tokens: list[SqlToken], exposure: Exposure) -> tuple[list[Table], list[SqlToken]]:
    """The tables with masked columns that may be meant, and what follows the name."""
    start = len(list(takewhile(lambda token: token.key in _OPTIONAL | {"("}, tokens)))
    end = start
    while end + 2 < len(tokens) and tokens[end + 1].text == ".":
        end += 2
    parts = [token.name for token in tokens[start : end + 1 : 2]]
    if not parts or None in parts or (tokens[end + 1 : end + 2] and tokens[end + 1].text == "&"):
        return exposure.tables, tokens
    # A table may itself be called "if" or "exists".
    names = {token.name for token in tokens[: end + 1]}
    meant = [
        table
        for table in exposure.tables
        if table.name.name in names and (len(parts) == 1 or table.name.app in names)
    ]
    return meant, tokens[end + 1 :]


def _expressions_of(action: list[SqlToken], tables: list[Table]) -> list[SqlToken]:
    keys = [token.key for token in action]
    if keys[:1] == ["add"] and "exists" in keys[3:5] and len(keys) > keys.index("exists") + 1:
        name = action[keys.index("exists") + 1].name
        if tables and all(name in {c.name for c in table.columns} for table in tables):
            return []  # The column is there, so PostgreSQL skips all of it.
    if "type" in keys and "add" not in keys[:1]:
        return action
    start = next((at for at, key in enumerate(keys) if key in _BEGINS_EXPRESSION), len(keys))
    return list(_without_foreign_key(action[start:]))


def _without_words(tokens: list[SqlToken]) -> list[SqlToken]:
    return [token for token in tokens if not WORD_LITERAL.fullmatch(token.text)]


def _without_plain_keys(index: list[SqlToken]) -> Iterator[SqlToken]:
    """A column that is a key by itself is only sorted."""
    keys, is_predicate = ["", *(token.key for token in index), ""], False
    for at, (token, depth) in enumerate(sql_text.nested(index), 1):
        is_predicate = is_predicate or token.key == "where"
        is_alone = keys[at - 1] in ("(", ",") and keys[at + 1] in (")", ",", "asc", "desc")
        if is_predicate or depth != 1 or not is_alone:
            yield token


def _without_foreign_key(tokens: list[SqlToken]) -> Iterator[SqlToken]:
    """REFERENCES names a table only to compare keys with it."""
    is_in_name = False
    for token in tokens:
        is_in_name = token.key == "references" or (
            is_in_name and token.text != "(" and token.key not in _BEGINS_EXPRESSION
        )
        if not is_in_name:
            yield token


def _last_name(type_name: str) -> str | None:
    return [token.name for token in sql_text.tokens(type_name) if token.name][-1]
