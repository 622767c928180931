"""Letting an INSERT or an UPDATE both give a masked column a value and use the masks.

A mask's columns are computed, so they take no values. The statement is pointed at a view that also
has the columns themselves, under other names. It gets those names only where no value is read.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

from psycopg import sql

from apps.core.postgres import Connection
from apps.tables import sql_text
from apps.tables.masks.views import MaskViews
from apps.tables.names import TableName
from apps.tables.sql_text import SqlToken

_BEGINS_QUERY = {"(", "select", "table", "values", "with"}
_COLUMNS = """
    SELECT attname::text FROM pg_catalog.pg_attribute
    WHERE attrelid = %s::pg_catalog.regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_KEY = """
    SELECT pg_catalog.string_agg(pg_catalog.quote_ident(attname), ', ')
    FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_attribute ON attrelid = conrelid
    WHERE conrelid = pg_catalog.to_regclass(%s) AND conname = %s AND contype IN ('p', 'u')
      AND attnum = ANY (conkey) GROUP BY conname
"""
_TABLE = """
    SELECT nspname::text, relname::text FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n
    ON n.oid = relnamespace WHERE c.oid = pg_catalog.to_regclass(%s)
"""


@dataclass(frozen=True)
class _Write:
    is_insert: bool
    name: list[SqlToken]
    alias: SqlToken | None
    #: What follows the name and the alias, up to RETURNING.
    body: list[SqlToken]
    returned: list[SqlToken]

    @property
    def called(self) -> SqlToken:
        return self.alias or self.name[-1]

    @property
    def spelled(self) -> str:
        return "".join(token.text for token in self.name)

    def pointed_at(self, view: str, masked: list[str]) -> dict[SqlToken, str]:
        alias = "" if self.alias else f" AS {self.called.text}"
        replacements = dict.fromkeys(self.name, "")
        replacements[self.name[0]] = sql.Identifier("pg_temp", view).as_string() + alias
        for token in self.stored_columns():
            if token.name in masked:
                replacements[token] = f'"{view}{masked.index(token.name) + 1}"'
        return replacements

    def stored_columns(self) -> Iterator[SqlToken]:
        """Each name of a column that is given a value, or that only finds a unique index."""
        assignments = self.body
        if self.is_insert:
            yield from _listed(self.body)
            conflict = _after(self.body, "on", "conflict")
            yield from _before(conflict, "do")
            assignments = _after(conflict, "do", "update")
        for item in sql_text.split(_before(assignments[1:], "where")):
            if item[1:] and item[1].text == "=":
                yield item[0]
                if self.is_insert and self._passes_on(item):
                    yield from (name for dot, name in pairwise(item) if dot.text == ".")
            else:
                yield from _listed(item)

    def _passes_on(self, assignment: list[SqlToken]) -> bool:
        """Whether it passes a value on, as `x = excluded.x` and `coalesce(excluded.x, t.x)` do."""
        column, _, *value = [token.name or token.text for token in assignment]
        new, old = ["excluded", ".", column], [self.called.name, ".", column]
        either = [["coalesce", "(", *a, ",", *b, ")"] for a, b in ((new, old), (old, new))]
        return value in (new, *either)


def redirected(statement: str, views: MaskViews) -> str:
    connection, replacements = views.connection, dict[SqlToken, str]()
    # Otherwise PostgreSQL would not end a string where we do.
    if connection.info.parameter_status("standard_conforming_strings") != "on":
        return statement
    statement = _in_plain_form(statement, connection)
    writes = list(_writes(views.notice(statement)))
    # All are looked up before the first mask takes a bare name.
    tables = [_table_of(write, connection) for write in writes]
    for write, table in zip(writes, tables, strict=True):
        if table:
            views.add([table])
            is_needed = write.is_insert or views.masks_any(table, list(write.stored_columns()))
            target = views.add_target(table) if is_needed else None
            if target:
                replacements |= write.pointed_at(*target) | _stars(write, table, connection)
    return sql_text.replaced(statement, replacements)


def _in_plain_form(statement: str, connection: Connection) -> str:
    """Without APP.NAME.COLUMN and ON CONSTRAINT, which hold only for the table itself."""
    replacements = dict[SqlToken, str]()
    for write in _writes(sql_text.tokens(statement)):
        tokens, path = write.body + write.returned, [token.name for token in write.name]
        for at in range(len(tokens) - 3):
            app, dot, name, second_dot = tokens[at : at + 4]
            if [app.name, None, name.name] == path and dot.text == second_dot.text == ".":
                replacements |= {app: "", dot: ""}
        named = _after(write.body, "on", "conflict")[:3]
        if named[2:] and [token.key for token in named[:2]] == ["on", "constraint"]:
            for (columns,) in connection.execute(_KEY, [write.spelled, named[2].name]):
                replacements |= dict(zip(named, ["", "", f"({columns})"], strict=True))
    return sql_text.replaced(statement, replacements)


def _table_of(write: _Write, connection: Connection) -> TableName | None:
    found = connection.execute(_TABLE, [write.spelled])
    return next((TableName(*names) for names in found), None)


def _stars(write: _Write, table: TableName, connection: Connection) -> dict[SqlToken, str]:
    """RETURNING * stands for the table's columns, and not for all of the view's."""
    columns = connection.execute(_COLUMNS, [table.sql.as_string()])
    prefix, stars = f"{write.called.text}.", {}
    listed = f", {prefix}".join(sql.Identifier(name).as_string() for (name,) in columns)
    for item in sql_text.split(write.returned):
        names = [token.name or token.text for token in item]
        if names == [write.called.name, ".", "*"]:
            stars[item[-1]] = listed
        elif names == ["*"] and (write.is_insert or not _after(write.body, "from")):
            stars[item[-1]] = prefix + listed
    return stars


def _writes(tokens: list[SqlToken]) -> Iterator[_Write]:
    """The statement itself, and those in its WITH."""
    keys = ["(", *(token.key for token in tokens)]
    for at, key in enumerate(keys[1:]):
        # Neither word is reserved, and as an alias one must not bring the view into a FROM.
        is_write = key == "update" or keys[at + 1 : at + 3] == ["insert", "into"]
        if not is_write or keys[at] not in ("(", ")"):
            continue
        rest = _inside(tokens[at + 1 + (key == "insert") :])
        size = 3 if rest[1:] and rest[1].text == "." else 1
        name, rest, alias = rest[:size], rest[size:], None
        if rest[1:] and (rest[0].key == "as" or (key == "update" and rest[0].key != "set")):
            alias, *rest = rest[rest[0].key == "as" :]
        if rest and name[0].name and name[-1].name and (key == "insert" or rest[0].key == "set"):
            body, returned = _before(rest, "returning"), _after(rest, "returning")
            yield _Write(key == "insert", name, alias, body, returned)


def _listed(tokens: list[SqlToken]) -> Iterator[SqlToken]:
    """The names in the brackets with which it begins."""
    if tokens[1:] and tokens[0].text == "(" and tokens[1].key not in _BEGINS_QUERY:
        yield from (item[0] for item in sql_text.split(_inside(tokens[1:])) if len(item) == 1)


def _inside(tokens: list[SqlToken]) -> list[SqlToken]:
    """Up to a bracket that closes what was opened before."""
    return [token for token, _ in takewhile(lambda at: at[1] >= 0, sql_text.nested(tokens))]


def _find(tokens: list[SqlToken], words: tuple[str, ...]) -> int:
    keys = tuple("" if depth else token.key for token, depth in sql_text.nested(tokens))
    return next((at for at in range(len(keys)) if keys[at : at + len(words)] == words), len(keys))


def _before(tokens: list[SqlToken], *words: str) -> list[SqlToken]:
    return tokens[: _find(tokens, words)]


def _after(tokens: list[SqlToken], *words: str) -> list[SqlToken]:
    return tokens[_find(tokens, words) + len(words) :]
