"""Code that sees masked values whoever runs it, and keeping those values out of errors.

Grants bind a statement, but not what it sets off. A trigger, a CHECK or a generated column is given
the whole row, and a rule or a cascade runs as the table's owner.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import psycopg

from apps.core import postgres
from apps.core.actors import SCHEDULER, Actor
from apps.core.postgres import Connection
from apps.core.surfaces import Role
from apps.tables import catalog, masks, sql_text
from apps.tables.catalog import Table
from apps.tables.masks import Mask
from apps.tables.names import ColumnName
from apps.tables.sql_text import AppCode, CodeDefinition

#: Unless they call a function, these can pass a value on only in an error.
_EXPRESSIONS = ("check", "index", "generated column")
#: In an expression, one such as 'phone' names no column, and is too short to be SQL.
WORD_LITERAL = re.compile(r"'[\w-]*'")
_KEY = re.compile(r"Key \((.*?)\)=\(")
_QUOTED = re.compile(r':? ".*"|: .*| -?\d[\d.]*', re.S)
_APP_FUNCTION = re.compile(r"^\S+ function (?!bulkhead\.|pg_temp_\d+\.as_owner\(\))([^ (]*)", re.M)


@contextmanager
def pinned(connection: Connection) -> Iterator[None]:
    """For Bulkhead's own queries, which no setting or namesake of the session's may mislead."""
    with connection.transaction(force_rollback=True):
        connection.execute(
            "SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL client_encoding = utf8; "
            "SET LOCAL standard_conforming_strings = on"
        )
        yield


@dataclass(frozen=True)
class Exposure:
    """The apps' code, held against one reader's mask."""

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
    may_quote = isinstance(error, psycopg.DataError | psycopg.IntegrityError)
    if masks.sees_everything(by) or not (
        may_quote or _APP_FUNCTION.search(error.diag.context or "")
    ):
        return None
    if connection.closed:
        return "The connection to PostgreSQL was lost, so nothing was done."
    is_masked_role = connection.info.user.startswith(Role.MASKED)
    as_owner = not is_masked_role or "as_owner()" in (error.diag.context or "")
    # The scheduler's errors are kept where viewers and the agent read them.
    is_kept = by == SCHEDULER
    exposure = Exposure.load(connection, masks.ANY_VIEWER if is_kept else by)
    return exposure.explain(error, as_owner=as_owner, sees_more=is_kept)


def explain(connection: Connection, error: psycopg.Error, *, by: Actor) -> str:
    message = withholding(connection, error, by=by) or postgres.explain(error)
    return " ".join([message, *getattr(error, "__notes__", [])])
