"""Code that sees masked values whoever runs it: finding it, refusing more, and muting its errors.

Grants bind a statement, but not what it sets off. A trigger, a CHECK or a generated column is given
the whole row, and a rule, a cascade or a schema change runs as the table's owner.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from typing import Self

import psycopg

from apps.core import postgres
from apps.core.actors import SCHEDULER, Actor
from apps.core.errors import NotAllowed
from apps.core.postgres import Connection
from apps.core.surfaces import Role
from apps.tables import catalog, limits, masks, sql_text
from apps.tables.catalog import Table
from apps.tables.masks import Mask
from apps.tables.names import ColumnName
from apps.tables.sql_text import AppCode, CodeDefinition, SqlToken

#: Unless they call a function, these can pass a value on only in an error.
_EXPRESSIONS = ("check", "index", "generated column")
#: In an expression, one such as 'phone' names no column, and is too short to be SQL.
WORD_LITERAL = re.compile(r"'[\w-]*'")
_KEY = re.compile(r"Key \((.*?)\)=\(")
_QUOTED = re.compile(r':? ".*"|: .*| -?\d[\d.]*', re.S)
_APP_FUNCTION = re.compile(r"^\S+ function (?!bulkhead\.|pg_temp_\d+\.as_owner\(\))([^ (]*)", re.M)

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


@contextmanager
def pinned(connection: Connection) -> Iterator[None]:
    """A savepoint for Bulkhead's own queries, safe from the session's settings and search path."""
    with connection.transaction(force_rollback=True):
        connection.execute(
            "SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL client_encoding = utf8; "
            "SET LOCAL standard_conforming_strings = on"
        )
        yield


def written_tables(connection: Connection) -> set[int]:
    """The oids of those that the open transaction has written to."""
    query = "SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND mode = %s"
    return {oid for (oid,) in connection.execute(query, ["RowExclusiveLock"])}


@dataclass(frozen=True)
class Exposure:
    """The apps' code, and what it can see of the columns that are masked from one reader."""

    mask: Mask
    code: AppCode
    tables: list[Table]

    @classmethod
    def load(cls, connection: Connection, by: Actor) -> Self:
        with pinned(connection):
            if not (mask := Mask.load(connection, by)):
                return cls(mask, AppCode(), [])
            masked = mask.columns.keys() - mask.empty
            tables = [table for table in catalog.tables(connection) if table.oid in masked]
            return cls(mask, AppCode.load(connection), tables)

    def seen_by(self, text: str, *, own: set[int | None]) -> list[str]:
        """The masked columns that code may read, if it has the rows of the `own` tables at hand."""
        references = self.code.references(text)
        if self.mask and references.may_read_anything:
            return ["any masked column"]
        return [
            str(ColumnName(table.name, column.name))
            for table in self.tables
            for column in references.may_read(table, is_its_own=table.oid in own)
            if self.mask.hides(table, [column.name])
        ]

    def seen_by_definition(self, definition: CodeDefinition) -> list[str]:
        text = definition.text
        if definition.kind in (*_EXPRESSIONS, "default"):
            words = (t for t in sql_text.scan(text) if WORD_LITERAL.fullmatch(t.text))
            text = sql_text.replaced(text, dict.fromkeys(words, "''"))
        return self.seen_by(text, own={definition.table_oid})

    def exposed(self) -> list[CodeDefinition]:
        return [each for each in self.code.automatic if self.seen_by_definition(each)]

    def acting(self) -> list[CodeDefinition]:
        """The code that sees masked values and could leave them somewhere."""
        return list(filter(self.can_act, self.exposed()))

    def can_act(self, definition: CodeDefinition) -> bool:
        """Whether it can write what it sees, or put it in a message of its own."""
        return definition.kind not in _EXPRESSIONS or bool(self.code.functions_in(definition.text))

    def explain(self, error: psycopg.Error, *, as_owner: bool, sees_more: bool) -> str | None:
        """The error without what may be a masked value, or None if it can be shown as it is.

        The session `sees_more` than the reader if its own SQL can read masked columns.
        """
        found = error.diag
        if not self.mask or found.statement_position:
            return None
        message, exposed = found.message_primary or "", self.exposed()
        raised = _APP_FUNCTION.search(found.context or "")
        if raised and (sees_more or any(map(self.can_act, exposed))):
            return (
                f"The function {raised[1]} raised an error. Its words are withheld, because they "
                "may quote a masked value. An admin who does the same is shown them."
            )
        if isinstance(error, psycopg.IntegrityError) and self._quotes_masked(error):
            return f"{message}. The row is not shown, since it has masked columns."
        if isinstance(error, psycopg.DataError) and (exposed or as_owner or sees_more):
            return f"{_QUOTED.sub(' …', message)}. The value is not shown, since it may be masked."
        return None

    def _quotes_masked(self, error: psycopg.Error) -> bool:
        detail = error.diag.message_detail or ""
        if key := _KEY.match(detail):
            names = self.code.references(key[1]).names
            return any(names.intersection(columns) for columns in self.mask.columns.values())
        return bool(detail) and any(t.name.name == error.diag.table_name for t in self.tables)


def withholding(connection: Connection, error: psycopg.Error, *, by: Actor) -> str | None:
    """What to tell `by` of a write's error, if not all of it. Its transaction must be over."""
    limits.refuse_if_outside(error, by=by)
    may_quote = isinstance(error, psycopg.DataError | psycopg.IntegrityError)
    if (masks.sees_everything(by) and not by.is_limited) or not (
        may_quote or _APP_FUNCTION.search(error.diag.context or "")
    ):
        return None
    if connection.closed:
        return "The connection to PostgreSQL was lost, so nothing was done."
    if by.is_limited and (code := _reading_other_apps(connection, error, by)):
        return (
            f"The write failed. The reason is withheld, because the {code.kind} {code.name} may "
            "read another app. Ask someone who has every app."
        )
    is_masked_role = connection.info.user.startswith(Role.MASKED)
    as_owner = not is_masked_role or "as_owner()" in (error.diag.context or "")
    # The scheduler's errors are kept where viewers and the agent read them.
    is_kept = by == SCHEDULER
    exposure = Exposure.load(connection, masks.ANY_VIEWER if is_kept else by)
    return exposure.explain(error, as_owner=as_owner, sees_more=is_kept)


def _reading_other_apps(
    connection: Connection, error: psycopg.Error, by: Actor
) -> CodeDefinition | None:
    """Code that `by` may have set off, and that could put another app's value in this error."""
    found = error.diag
    if found.statement_position:
        return None
    with pinned(connection):
        code, tables = AppCode.load(connection), catalog.tables(connection)
    others = {table.name.name for table in tables if not by.may_use(table.name.app)}
    # With no context, a constraint refused the very row that was being written.
    only = None if found.context else found.table_name
    own = {t.oid for t in tables if by.may_use(t.name.app) and only in (None, t.name.name)}
    for each in code.automatic:
        if each.table_oid in (*own, None) and (each.kind == "rule" or code.functions_in(each.text)):
            references = code.references(each.text)
            if references.may_read_anything or references.names & others:
                return each
    return None


def explain(connection: Connection, error: psycopg.Error, *, by: Actor) -> str:
    message = withholding(connection, error, by=by) or postgres.explain(error)
    return " ".join([message, *getattr(error, "__notes__", [])])


def needs_owner(statement: str) -> bool:
    """Whether it is DDL, other than a table or materialized view that a query fills."""
    keys = [token.key for token, depth in sql_text.nested(sql_text.tokens(statement)) if not depth]
    if keys[:1] == ["create"] and {"table", "materialized"}.intersection(keys[1:4]):
        return "as" not in keys
    return keys[0] in _OWNERS_VERBS


def require_no_masked_reads(statement: str, exposure: Exposure) -> None:
    """Refuse a schema change that could compute anything from a masked column as it runs.

    Only the apps' owner can alter a table, and that lets a CHECK, a USING or a generated column
    read all of it.
    """
    for part, own in _computed_parts(statement, exposure):
        if seen := exposure.seen_by(" ".join(token.text for token in part), own=own):
            raise would_expose("This statement", seen)


def fingerprints(exposure: Exposure) -> dict[tuple[object, ...], CodeDefinition]:
    """The code that runs by itself, by keys that change with it, but not with a column's name."""
    return {
        (*each[:3], exposure.can_act(each) and exposure.code.references(each.text).text): each
        for each in exposure.code.automatic
    }


def would_expose(what: str, seen: list[str]) -> NotAllowed:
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
                raise would_expose("This statement", [f"{table.name}.{name}" for name in typed])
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
    """An index's tokens without the columns that are keys by themselves, which are only sorted."""
    keys, is_predicate = ["", *(token.key for token in index), ""], False
    for at, (token, depth) in enumerate(sql_text.nested(index), 1):
        is_predicate = is_predicate or token.key == "where"
        is_alone = keys[at - 1] in ("(", ",") and keys[at + 1] in (")", ",", "asc", "desc")
        if is_predicate or depth != 1 or not is_alone:
            yield token


def _without_foreign_key(tokens: list[SqlToken]) -> Iterator[SqlToken]:
    """The tokens without REFERENCES and its table, which is named only to compare keys."""
    is_in_name = False
    for token in tokens:
        is_in_name = token.key == "references" or (
            is_in_name and token.text != "(" and token.key not in _BEGINS_EXPRESSION
        )
        if not is_in_name:
            yield token


def _last_name(type_name: str) -> str | None:
    return [token.name for token in sql_text.tokens(type_name) if token.name][-1]
