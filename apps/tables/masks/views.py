"""Putting masks under a query, by naming a temporary view wherever it names a table.

The renaming only makes the query work. What it misses, such as a table inside a function, the
grants refuse.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any, Literal

import psycopg
from psycopg import errors, sql

from apps.core import hints
from apps.core.actors import Actor
from apps.core.errors import NotAllowed, Refusal
from apps.core.postgres import Connection
from apps.tables import column_use, masks, sql_text
from apps.tables.masks import grouping, misuse
from apps.tables.names import ColumnName, TableName
from apps.tables.sql_text import QueryReferences

PLACEHOLDER = re.compile(rf"{masks.PREFIX}([0-9a-f]{{4}})([0-9a-f]{{12}})")
#: A placeholder in a write, where it is a uuid. It begins with "masked" in hexadecimal.
OPAQUE = re.compile(r"6d61736b-6564-0000-([0-9a-f]{4})-([0-9a-f]{12})")
_MISMATCH = re.compile(r"does not exist: (uuid (=|<>)|.* (=|<>) uuid)|USING types .*\buuid")
_SYSTEM_COLUMNS = {"ctid", "tableoid", "xmax", "xmin"}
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
        self._system_columns: list[str] = []
        self._targets: list[str] = []

    def rewrite(self, statement: str, schemas: Sequence[str] = ()) -> str:
        """`schemas` is the search path. A temporary view takes a bare name by itself."""
        tokens = self.notice(statement)
        named = {
            TableName(app.name, name.name): None
            for app, name in _dotted(tokens)
            if app.name and name.name
        }
        bare = {TableName(app, each.name): None for app in schemas for each in tokens if each.name}
        self.add(named | bare)
        replacements: dict[sql_text.SqlToken, str] = {}
        for app, name in _dotted(tokens):
            if view := self.views.get(TableName(app.name or "", name.name or "")):
                replacements |= {app: "pg_temp", name: sql.Identifier(view).as_string()}
        if self.purpose == "writing":
            strings = (token for token in tokens if token.kind == "string")
            replacements |= {each: _as_opaque(each.text) for each in strings}
        rewritten = sql_text.replaced(statement, replacements)
        return grouping.completed(self.connection, rewritten, original=statement)

    def notice(self, statement: str) -> list[sql_text.SqlToken]:
        """A view has no system columns, so it is given those that the statement names."""
        self._texts.append(statement)
        tokens = sql_text.tokens(statement)
        self._system_columns = sorted(_SYSTEM_COLUMNS.intersection(each.name for each in tokens))
        return tokens

    def refuse_misuse(self, statement: str, what: str = "This") -> None:
        """Once it is rewritten. Placeholders would give it an answer, but a wrong one."""
        tables = [name for name in self.views if self._masked]
        is_write = self.purpose == "writing"
        if column := misuse.find(self.connection, statement, tables, self._masked, is_write):
            raise self._refusal(what, [str(column)])

    def refuse_mismatch(self, query: str, schemas: Sequence[str]) -> None:
        """Before it is rewritten. No placeholder equals a plain value, as a write's types show."""
        if not re.search(r"\b(join|in|exists)\b", query, re.I):
            return
        strict, error = MaskViews(self.connection, self.by, "writing"), None
        with suppress(Refusal, *_MISUSES), self.connection.transaction(force_rollback=True):
            error = grouping.fault(self.connection, strict.rewrite(query, schemas))
        masked = strict.masked() if _MISMATCH.search(str(error)) else []
        if masked and not grouping.fault(self.connection, query):
            raise self._refusal("This", masked)

    def masks_any(self, table: TableName, tokens: list[sql_text.SqlToken]) -> bool:
        return any(ColumnName(table, each.name or "") in self._masked for each in tokens)

    def add_target(self, name: TableName) -> tuple[str, list[str]] | None:
        """A view through which masked columns can be given values, and those columns."""
        for _, _, view, masked, definition in self._mask([name], "target"):
            if definition is None:
                self._targets.append(view)
                return view, masked
        return None

    def add(self, names: Iterable[TableName]) -> None:
        new = [name for name in names if name not in self.views]
        self.views |= dict.fromkeys(new)
        found = self._mask(new, self.purpose)
        for app, name, view, masked, definition in found:
            if definition is None:
                self.views[TableName(app, name)] = view
                self._masked += [ColumnName(TableName(app, name), column) for column in masked]
        for app, name, _, _, definition in found:
            if definition is not None:
                self._add_over_view(TableName(app, name), definition)

    def masked(self) -> list[str]:
        """The masked columns that the statement names, or takes as part of a whole row."""
        text = ";\n".join(self._texts)
        tokens, names = sql_text.tokens(text), QueryReferences(text).names
        fields = {name.name or "" for dot, name in pairwise(tokens) if dot.text == "."}

        def is_used(column: ColumnName) -> bool:
            columns = fields - {column.table.name} | {column.name}
            return column.name in names | column_use.used(text, column.table.name, columns)

        return [str(column) for column in self._masked if not text or is_used(column)]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Say what is masked, in a note to an error that the masks may have caused."""
        try:
            yield
        except _MISUSES as error:
            if advice := self._advice(error):
                error.add_note(advice)
            elif masked := self.masked():
                is_own = "uuid" in "".join(self._texts[:1]).lower()
                if re.search(r"\buuid\b", str(error)) and not is_own:
                    raise self._refusal("This", masked) from None
                error.add_note(describe(masked))
                error.add_note(self._way_out(masked[0]))
            raise

    def _advice(self, error: psycopg.Error) -> str:
        """For what no mask can be put under."""
        message, is_nested = str(error), bool(error.diag.context)
        if any(f"denied for view {view}" in message for view in self._targets):
            raise NotAllowed("This takes whole rows that have masked columns. Name the columns.")
        limit = "While any column is masked for you, {} can read only public and internal columns."
        if message.startswith("must be owner") and is_nested:
            return "While any column is masked for you, run this as a statement of its own."
        if message.startswith("materialized views must not use temporary"):
            return f"{limit.format('a materialized view')} Make a plain view."
        if not message.startswith("permission denied for table"):
            return ""
        if is_nested:
            return f"{limit.format('a function or a DO block')} Name the table in the query itself."
        if self._texts and self._texts[0][:5].lower() == "merge":
            return f"{limit.format('the target of MERGE')} Use INSERT … ON CONFLICT, or UPDATE."
        return f"{limit.format('a function, or a write through a view,')} Name the table itself."

    def _refusal(self, what: str, masked: list[str]) -> NotAllowed:
        return NotAllowed(f"{misuse.explain(what, masked)} {self._way_out(masked[0])}")

    def _way_out(self, column: str) -> str:
        ask = f"{hints.command('table reveal', column)} asks an admin to show one."
        return ask if self.by.is_agent else "An admin sees the values."

    def _mask(self, names: list[TableName], purpose: str) -> list[tuple[Any, ...]]:
        arguments = [[n.app for n in names], [n.name for n in names], *masks.reader(self.by)]
        call = "SELECT * FROM bulkhead.mask(%s, %s, %s, %s, %s, %s)"
        return self.connection.execute(call, [*arguments, purpose, self._system_columns]).fetchall()

    def _add_over_view(self, name: TableName, definition: str) -> None:
        """An app's view reads with its caller's rights, so it gets a twin that reads the masks."""
        if self._can_read(name):
            return
        query = self.rewrite(definition)
        self.refuse_misuse(definition, f"The view {name}")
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


def _as_opaque(literal: str) -> str:
    """It needs its type where nothing else gives it one, as in VALUES."""
    cast = "::pg_catalog.uuid" if PLACEHOLDER.fullmatch(literal[1:-1]) else ""
    return PLACEHOLDER.sub(_AS_OPAQUE, literal) + cast


def _dotted(
    tokens: list[sql_text.SqlToken],
) -> Iterable[tuple[sql_text.SqlToken, sql_text.SqlToken]]:
    """Each APP.NAME, but for what follows INTO: new rows go to the table itself."""
    for place in range(len(tokens) - 2):
        if tokens[place + 1].text == "." and not (place and tokens[place - 1].key == "into"):
            yield tokens[place], tokens[place + 2]
