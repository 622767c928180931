"""Putting masks under a query, by naming a temporary view wherever it names a table.

The renaming only makes the query work. What it misses, such as a table inside a function, the
grants refuse.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal

import psycopg
from psycopg import errors, pq, sql

from apps.core import hints
from apps.core.actors import Actor
from apps.core.errors import NotAllowed, Refusal
from apps.core.postgres import Connection
from apps.tables import column_use, masks, sql_text
from apps.tables.names import ColumnName, TableName
from apps.tables.sql_text import QueryReferences, SqlToken

PLACEHOLDER = re.compile(rf"{masks.PREFIX}([0-9a-f]{{4}})([0-9a-f]{{12}})")
#: A placeholder in a write, where it is a uuid. It begins with "masked" in hexadecimal.
OPAQUE = re.compile(r"6d61736b-6564-0000-([0-9a-f]{4})-([0-9a-f]{12})")
_MISMATCH = re.compile(r"does not exist: (uuid (=|<>)|.* (=|<>) uuid)|USING types .*\buuid")
_SYSTEM_COLUMNS = {"ctid", "tableoid", "xmax", "xmin"}
_AS_OPAQUE = r"6d61736b-6564-0000-\1-\2"
#: How a query fails when it takes a placeholder for a value.
_MISUSES = (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError)

_UNGROUPED = re.compile(r'column "(.+?)\.(.+)"')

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
        return with_key_grouping(self.connection, rewritten, original=statement)

    def notice(self, statement: str) -> list[sql_text.SqlToken]:
        """Note the statement's text and the system columns that it names, and return its tokens."""
        self._texts.append(statement)
        tokens = sql_text.tokens(statement)
        self._system_columns = sorted(_SYSTEM_COLUMNS.intersection(each.name for each in tokens))
        return tokens

    def refuse_misuse(self, statement: str, what: str = "This") -> None:
        """Refuse a rewritten statement to which placeholders would give a wrong answer."""
        tables = [name for name in self.views if self._masked]
        is_write = self.purpose == "writing"
        if column := _misused_column(self.connection, statement, tables, self._masked, is_write):
            raise self._refusal(what, [str(column)])

    def refuse_mismatch(self, query: str, schemas: Sequence[str]) -> None:
        """Refuse a query, not yet rewritten, that joins a masked column to a plain one."""
        if not re.search(r"\b(join|in|exists)\b", query, re.I):
            return
        strict, error = MaskViews(self.connection, self.by, "writing"), None
        with suppress(Refusal, *_MISUSES), self.connection.transaction(force_rollback=True):
            error = parse_error(self.connection, strict.rewrite(query, schemas))
        masked = strict.masked() if _MISMATCH.search(str(error)) else []
        if masked and not parse_error(self.connection, query):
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
        """The way out of an error from where no mask can be put, such as inside a function."""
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
        return NotAllowed(f"{explain_misuse(what, masked)} {self._way_out(masked[0])}")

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
    """The literal with its placeholders as uuids, cast for where it has no type, as in VALUES."""
    cast = "::pg_catalog.uuid" if PLACEHOLDER.fullmatch(literal[1:-1]) else ""
    return PLACEHOLDER.sub(_AS_OPAQUE, literal) + cast


def _dotted(
    tokens: list[sql_text.SqlToken],
) -> Iterable[tuple[sql_text.SqlToken, sql_text.SqlToken]]:
    """Each APP.NAME, but for what follows INTO: new rows go to the table itself."""
    for place in range(len(tokens) - 2):
        if tokens[place + 1].text == "." and not (place and tokens[place - 1].key == "into"):
            yield tokens[place], tokens[place + 2]


def with_key_grouping(connection: Connection, statement: str, *, original: str) -> str:
    """The statement, grouped also by the columns that the key stood for in the original.

    GROUP BY a primary key lets a query name the table's other columns, but a mask has no key.
    """
    if not re.search(r"\bgroup\b", statement, re.I) or parse_error(connection, original):
        return statement
    added = set()
    while isinstance(error := parse_error(connection, statement), errors.GroupingError):
        found = _UNGROUPED.search(error.diag.message_primary or "")
        place = _group_by(statement, int(error.diag.statement_position or 0))
        if not (found and place) or (place, found[0]) in added:
            break
        added.add((place, found[0]))
        column = sql.Identifier(*found.groups()).as_string()
        statement = f"{statement[:place]} {column}, {statement[place:]}"
    return statement


def parse_error(connection: Connection, statement: str) -> psycopg.Error | None:
    """PostgreSQL's error on parsing the statement, which takes no right to its columns."""
    with connection.transaction(force_rollback=True):
        connection.execute("SET TRANSACTION READ ONLY")
        parsed = connection.pgconn.prepare(b"", statement.encode())
    return None if parsed.status == pq.ExecStatus.COMMAND_OK else errors.error_from_result(parsed)


def _group_by(statement: str, position: int) -> int | None:
    """Where the list begins, in the innermost SELECT around the position that has one."""
    selects: list[tuple[int, int]] = []
    around, lists = selects, {}
    for (token, depth), (following, _) in pairwise(sql_text.nested(sql_text.tokens(statement))):
        begins = token.key == "select"
        selects = [each for each in selects if each[0] <= depth - begins]
        selects += [(depth, token.start)] * begins
        if selects and (token.key, following.key) == ("group", "by"):
            lists[selects[-1]] = following.end
        if token.start < position:
            around = selects
    return next((lists[each] for each in reversed(around) if each in lists), None)


def _misused_column(
    connection: Connection,
    statement: str,
    tables: list[TableName],
    masked: list[ColumnName],
    is_write: bool,
) -> ColumnName | None:
    """The masked column whose placeholders the statement takes for values, if there is one.

    `WHERE name LIKE '%a%'` and `ORDER BY salary LIMIT 1` would run, and pick the wrong rows. This
    guards the answer, and the masks do not depend on it. So a name that is also an open column's,
    or an alias, is let through.
    """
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


def explain_misuse(what: str, masked: list[str]) -> str:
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
