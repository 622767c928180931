"""Putting masks under a query, by naming a temporary view wherever it names a table.

The renaming only makes the query work. What it misses, such as a table inside a function, the
grants refuse.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

import psycopg
from psycopg import errors, sql

from apps.core.actors import Actor
from apps.core.postgres import Connection
from apps.tables import masks, sql_tokens
from apps.tables.names import ColumnName, TableName
from apps.tables.references import QueryReferences

PLACEHOLDER = re.compile(rf"{masks.PREFIX}([0-9a-f]{{4}})([0-9a-f]{{12}})")
#: A placeholder in a write, where it is a uuid. It begins with "masked" in hexadecimal.
OPAQUE = re.compile(r"6d61736b-6564-0000-([0-9a-f]{4})-([0-9a-f]{12})")
_AS_OPAQUE = r"6d61736b-6564-0000-\1-\2"
#: How a query fails when it takes a placeholder for a value.
_MISUSES = (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError)


class MaskViews:
    """The masks of one statement. They need a transaction that can write."""

    def __init__(
        self, connection: Connection, by: Actor, purpose: Literal["reading", "browsing", "writing"]
    ) -> None:
        self.connection, self.by, self.purpose = connection, by, purpose
        #: The temporary view that stands for each table or view, if it needs one.
        self.views: dict[TableName, str | None] = {}
        self._masked: list[ColumnName] = []
        self._texts: list[str] = []

    def rewrite(self, statement: str, schemas: Sequence[str] = ()) -> str:
        """`schemas` is the search path. A temporary view takes a bare name by itself."""
        self._texts.append(statement)
        tokens = sql_tokens.tokens(statement)
        named = {
            TableName(app.name, name.name): None
            for app, name in _dotted(tokens)
            if app.name and name.name
        }
        bare = {TableName(app, each.name): None for app in schemas for each in tokens if each.name}
        self.add(named | bare)
        replacements: dict[sql_tokens.Token, str] = {}
        for app, name in _dotted(tokens):
            if view := self.views.get(TableName(app.name or "", name.name or "")):
                replacements |= {app: "pg_temp", name: sql.Identifier(view).as_string()}
        if self.purpose == "writing":
            strings = (token for token in tokens if token.kind == "string")
            replacements |= {each: PLACEHOLDER.sub(_AS_OPAQUE, each.text) for each in strings}
        return sql_tokens.replaced(statement, replacements)

    def add(self, names: Iterable[TableName]) -> None:
        new = [name for name in names if name not in self.views]
        self.views |= dict.fromkeys(new)
        arguments = [[n.app for n in new], [n.name for n in new], *masks.reader(self.by)]
        found = self.connection.execute(
            "SELECT * FROM bulkhead.mask(%s, %s, %s, %s, %s)", [*arguments, self.purpose]
        ).fetchall()
        for app, name, view, masked, definition in found:
            if definition is None:
                self.views[TableName(app, name)] = view
                self._masked += [ColumnName(TableName(app, name), column) for column in masked]
        for app, name, _, _, definition in found:
            if definition is not None:
                self._add_over_view(TableName(app, name), definition)

    def masked(self) -> list[str]:
        """The masked columns that the statement names, or else all of those in its tables."""
        names = QueryReferences("\n".join(self._texts)).names
        takes_all = any(re.search(r"(?<!\()\*", text) for text in self._texts)
        named = [] if takes_all else [each for each in self._masked if each.name in names]
        return [str(column) for column in named or self._masked]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Say what is masked, in a note to an error that the masks may have caused."""
        try:
            yield
        except _MISUSES as error:
            if masked := self.masked():
                ask = f"`bulkhead table reveal {masked[0]}` asks an admin to show one."
                error.add_note(describe(masked))
                error.add_note(ask if self.by.is_agent else "An admin sees the values.")
            elif str(error).startswith("permission denied for table"):
                error.add_note(
                    "If it has masked columns, name it in the query itself. A function or a DO "
                    "block can read only its other columns."
                )
            raise

    def _add_over_view(self, name: TableName, definition: str) -> None:
        """An app's view reads with its caller's rights, so it gets a twin that reads the masks."""
        if self._can_read(name):
            return
        query = self.rewrite(definition)
        taken = "SELECT pg_catalog.to_regclass(%s) IS NOT NULL"
        wanted = sql.Identifier("pg_temp", name.name).as_string(self.connection)
        is_taken = next(self.connection.execute(taken, [wanted]))[0]
        view = f"view {list(self.views).index(name)}" if is_taken else name.name
        create = sql.SQL("CREATE TEMP VIEW {} AS ").format(sql.Identifier(view)).as_string()
        try:
            self.connection.execute(create + query, prepare=False)
        except _MISUSES as error:
            error.add_note(f"The view {name} cannot be computed from placeholders.")
            raise
        self.views[name] = view

    def _can_read(self, name: TableName) -> bool:
        try:
            with self.connection.transaction(force_rollback=True):
                self.connection.execute("SET TRANSACTION READ ONLY")
                self.connection.execute(sql.SQL("SELECT * FROM {} LIMIT 0").format(name.sql))
        except errors.InsufficientPrivilege:
            return False
        return True


def describe(masked: Sequence[str], most: int = 8) -> str:
    if not masked:
        return ""
    listed = ", ".join(masked[:most]) + (" and others" if len(masked) > most else "")
    return (
        f"Masked: {listed}. Their placeholders can be counted, grouped, joined and compared with "
        "each other. Any other test, sum or order of them says nothing of the values."
    )


def _dotted(
    tokens: list[sql_tokens.Token],
) -> Iterable[tuple[sql_tokens.Token, sql_tokens.Token]]:
    """Each APP.NAME, but for what follows INTO: new rows go to the table itself."""
    for place in range(len(tokens) - 2):
        if tokens[place + 1].text == "." and not (place and tokens[place - 1].key == "into"):
            yield tokens[place], tokens[place + 2]
