"""Running SQL that a person or the agent typed, with masks under it.

ClickHouse 18.16 has no grants on columns, and nothing here relies on understanding the query. The
name of a table with closed columns never reaches the server: after FROM or JOIN it becomes a
subquery that gives placeholders, and anywhere else another name. What could read a table without
naming it is refused.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from django.conf import settings
from django.utils.crypto import salted_hmac

from apps.analytics import labels
from apps.analytics.clickhouse import connection, tables
from apps.analytics.clickhouse.connection import MAX_BYTES, identifier, literal
from apps.analytics.clickhouse.tables import NO_ZONE, StoredColumn, TableLayout
from apps.core import hints
from apps.core.actors import Actor
from apps.core.errors import NotAllowed, Refusal
from apps.core.surfaces import Account
from apps.tables import masks, queries
from apps.tables.connections import socket_timeout
from apps.tables.masks import PREFIX
from apps.tables.masks.views import describe, explain_misuse, takes_value

SUFFIX = "__masked"
#: Another would change every placeholder.
KEY_SALT = "apps.analytics.clickhouse.querying"

_TOKEN = re.compile(
    r"""
      (?P<space>  [ \t\r\n]+ | --[^\n]* | /\*.*?\*/ )
    | (?P<string> '(?:[^'\\]|\\.|'')*+' )
    | (?P<quoted> `[^`\\\r\n]+` | "[^"\\\r\n]+" )
    | (?P<word>   [A-Za-z0-9_]+ )
    | (?P<symbol> (?!/\*)[-+*/%=<>!|?:.,;()\[\]] )
    """,
    re.X | re.S,
)
_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "0": "\0"}
#: A load under way, which holds the same values as the table that it will become.
LOAD = re.compile(r"_(\d|old)_.+")
#: The others show what other people are running, or what the server has logged.
_SYSTEM_TABLES = {"columns", "functions", "numbers", "one", "tables"}
#: Words that may follow a table, and are not its alias.
_CLAUSES = {
    *("all", "anti", "any", "array", "asof", "cross", "except", "format", "full", "global"),
    *("group", "having", "inner", "intersect", "join", "left", "limit", "offset", "on", "order"),
    *("qualify", "right", "semi", "settings", "union", "using", "where", "window"),
}


class ClickHouseToken(NamedTuple):
    kind: str
    #: Without its quotes.
    text: str

    @property
    def key(self) -> str:
        return self.text.lower() if self.kind in ("word", "symbol") else ""

    @property
    def name(self) -> str:
        return self.text if self.kind in ("word", "quoted") else ""


_NOTHING = ClickHouseToken("space", " ")


@dataclass
class QueryMasker:
    database: str
    layouts: Mapping[str, TableLayout]
    #: By table, the columns that the reader may not see. One that is not Bulkhead's has none here.
    closed: Mapping[str, Collection[str]]
    has_loads: bool
    table_functions: Collection[str]
    #: The masked columns of the tables that the last query read.
    used: list[str] = field(default_factory=list, init=False)

    @property
    def is_needed(self) -> bool:
        return bool(self.closed) or self.has_loads

    def rewrite(self, query: str, key: str | None) -> str:
        """Without a `key`, every placeholder is the same, and no closed column is read."""
        tokens = list(_scan(query))
        places = [at for at, token in enumerate(tokens) if token.kind != "space"]
        words = [_NOTHING] * 3 + [tokens[at] for at in places] + [_NOTHING] * 2
        self._check(words)
        spelled, self.used = list(map(self._spell, tokens)), []
        for number, at in enumerate(places):
            third, second, before, token, after = words[number : number + 5]
            is_qualified = before.key == "." and second.name == self.database
            opening = third if is_qualified else before
            is_array = not is_qualified and second.key == "array"
            layout = self.layouts.get(token.name)
            if layout and opening.key in ("from", "join") and after.key != "." and not is_array:
                if not any(map(self._is_hidden, (layout.name, *layout.table.names))):
                    continue
                for skipped in places[number - 2 : number] if is_qualified else ():
                    spelled[skipped] = ""
                has_alias = after.name and after.key not in _CLAUSES
                alias = "" if has_alias else f" AS {self._name(layout.name)} "
                spelled[at] = f" ({self._subquery(layout, key)}){alias}"
        return "".join(spelled)

    def _check(self, words: list[ClickHouseToken]) -> None:
        if next((each.key for each in words[3:] if each.key != "("), "") not in ("select", "with"):
            raise Refusal(
                "SQL on the event tables only reads, and with SELECT alone while a column is "
                f"masked. {hints.command('analytics status')} lists the tables and columns."
            )
        for token, after, next_but_one in zip(words, words[1:], words[2:], strict=False):
            is_system = token.name.lower() == "system" and after.key == "."
            if token.key in ("with", "explain"):  # The names in a WITH reach into subqueries.
                what = token.text.upper()
            elif token.name.lower() in self.table_functions and after.key == "(":
                what = f"The function {token.name}"
            elif is_system and next_but_one.name not in _SYSTEM_TABLES:
                what = f"system.{next_but_one.text}"
            else:
                continue
            raise Refusal(f"{what} cannot be used while a column of an event table is masked.")

    def _is_hidden(self, name: str) -> bool:
        return name in self.closed or bool(LOAD.fullmatch(name))

    def _name(self, name: str) -> str:
        return identifier(name + SUFFIX * self._is_hidden(name))

    def _spell(self, token: ClickHouseToken) -> str:
        """On one line, and so that every version of the server cuts it into the same tokens."""
        if token.kind == "string":
            text = literal(token.text).replace("\n", r"\n").replace("\r", r"\r")
            # Later versions take a string for the name of a table.
            is_name = self._is_hidden(token.text.rpartition(".")[2])
            return f" concat({text}, '') " if is_name else f" {text} "
        if token.kind == "quoted" or self._is_hidden(token.name):
            return f" {self._name(token.name)} "
        return token.text

    def _subquery(self, layout: TableLayout, key: str | None) -> str:
        """In two steps, because ClickHouse confuses an alias with a column of the same name."""
        closed, shown = self.closed.get(layout.name, ()), {}
        for stored in layout.columns:
            if stored.column.name in closed:
                shown[self._name(stored.column.name)] = _placeholder(stored, key)
                self.used.append(f"{layout.name}.{stored.column.name}")
            else:
                shown[self._name(stored.column.name)] = stored.name
                shown |= {stored.fraction: stored.fraction} if stored.fraction else {}
        inner = ", ".join(f"{term} AS `mask {at}`" for at, term in enumerate(shown.values()))
        outer = ", ".join(f"`mask {at}` AS {name}" for at, name in enumerate(shown))
        return f"SELECT {outer} FROM (SELECT {inner} FROM {layout.sql})"


def _placeholder(stored: StoredColumn, key: str | None) -> str:
    if key is None:
        return f"toNullable(materialize('{PREFIX}{'0' * 16}'))"
    digest = f"sipHash128(concat({literal(key)}, {stored.as_text}))"
    return f"concat('{PREFIX}', lower(substring(hex({digest}), 1, 16)))"


def _scan(query: str) -> Iterator[ClickHouseToken]:
    position = 0
    while position < len(query):
        if not (found := _TOKEN.match(query, position)):
            raise Refusal(
                f"The query cannot be read from {query[position : position + 20]!r} on. Close "
                "each quote, and put a name with other than letters and digits in backticks."
            )
        kind, text, position = found.lastgroup or "", found[0], found.end()
        if kind == "string":
            yield ClickHouseToken(
                kind, re.sub(r"''|\\(x[0-7][0-9a-fA-F]|.)", _unescape, text[1:-1])
            )
        elif kind == "space":
            yield _NOTHING
        else:
            yield ClickHouseToken(kind, text[1:-1] if kind == "quoted" else text)


def _unescape(escape: re.Match[str]) -> str:
    """A backslash stays before what needs none, as in a pattern's \\d."""
    escaped = escape[1] or "'"
    if len(escaped) > 1:
        return chr(int(escaped[1:], 16))
    return escaped if escaped in "'\"\\`" else _ESCAPES.get(escaped, escape[0])


#: Read-only mode refuses every table function, but not this, which logs in to any host.
_REACHES_OUT = "hascolumnintable"
#: 18.16 makes some character of \x and any two others, and so could make a letter of that name.
_BROKEN_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*\\x(?![0-9a-fA-F]{2})")
_TABLES = "SELECT name FROM system.tables WHERE database = currentDatabase()"


def read_clickhouse(query: str, *, by: Actor, limit: int, seconds: float) -> queries.QueryResult:
    queries.check(query, limit, seconds)
    if _BROKEN_ESCAPE.search(query):
        raise Refusal(r"\x takes two hexadecimal digits. For a backslash and an x, write \\x.")
    if _REACHES_OUT in _unescaped(query).lower():
        raise Refusal("hasColumnInTable can reach the network. Read system.columns instead.")
    try:
        if masks.sees_everything(by):
            return _run(query, limit, seconds)
        return _run_masked(query, by, limit, seconds)
    except connection.ClickHouseError as failure:
        if failure.number == connection.READ_ONLY:
            raise Refusal(
                f"{failure} SQL on the event tables only reads. To add rows, use "
                f"{hints.command('analytics import')}."
            ) from failure
        raise


def _run_masked(query: str, by: Actor, limit: int, seconds: float) -> queries.QueryResult:
    before = _masks(by)
    try:
        return _through(before, query, limit, seconds)
    finally:
        after = _masks(by)
        if after.closed != before.closed or (after.has_loads and not before.is_needed):
            raise Refusal("The event tables changed while the query ran. Try again.") from None


def _through(mask: QueryMasker, query: str, limit: int, seconds: float) -> queries.QueryResult:
    if not mask.is_needed:
        return _run(query, limit, seconds)
    key = salted_hmac(KEY_SALT, "placeholders", algorithm="sha256").hexdigest()
    try:
        result = _run(mask.rewrite(query, key), limit, seconds)
    except connection.ClickHouseError as failure:
        if not mask.used and failure.number != connection.UNKNOWN_TABLE:
            raise
        raise _explained(failure, mask, query, limit, seconds) from None
    columns = [name.replace(key, "").replace(SUFFIX, "") for name in result.columns]
    masked = sorted(set(mask.used))
    for column in masked:
        if takes_value(query, column.partition(".")[2]):
            raise NotAllowed(f"{explain_misuse('This', [column])} An admin sees the values.")
    return replace(result, columns=columns, masked=masked, note=describe(masked))


def _explained(
    failure: connection.ClickHouseError, mask: QueryMasker, query: str, limit: int, seconds: float
) -> Refusal:
    """An error can quote the key. So the one that is told is from a run that needs none."""
    said = f"ClickHouse refused the query, with code {failure.number}."
    try:
        _run(mask.rewrite(query, None), limit, seconds)
    except connection.ClickHouseError as harmless:
        said = str(harmless).replace(SUFFIX, "")
    how = "A table with masked columns can be named only right after FROM or JOIN."
    is_misplaced = failure.number == connection.UNKNOWN_TABLE and SUFFIX in str(failure)
    return Refusal(f"{said} {how if is_misplaced else describe(sorted(set(mask.used)))}".strip())


def _masks(by: Actor) -> QueryMasker:
    with connection.connect(settings.HOME, settings.SURFACE) as client:
        [(database,)] = client.execute("SELECT currentDatabase()")
        layouts = tables.layouts(client)
        names = [name for (name,) in client.execute(_TABLES)]
        functions = client.execute("SELECT lower(name) FROM system.table_functions")
    found = {name: labels.closed_to(by, labels.in_force(e.table)) for name, e in layouts.items()}
    closed = {name: columns for name, columns in found.items() if columns}
    # Someone may have made a view of an event table by hand.
    closed |= {name: [] for name in names if name not in layouts and not LOAD.fullmatch(name)}
    has_loads = any(map(LOAD.fullmatch, names))
    return QueryMasker(database, layouts, closed, has_loads, {name for (name,) in functions})


def _run(query: str, limit: int, seconds: float) -> queries.QueryResult:
    from clickhouse_driver.errors import UnknownTypeError  # Most installations never load it.

    # The agent's user has limits of its own, and may change no setting.
    limits = {"max_execution_time": int(seconds) + 1, "max_memory_usage": MAX_BYTES, "readonly": 1}
    chosen = {} if settings.SURFACE is Account.AGENT else limits
    with (
        connection.connect(settings.HOME, settings.SURFACE) as client,
        socket_timeout(client.connection.socket, seconds, EOFError, ConnectionError),
    ):
        try:
            stream = client.execute_iter(query, with_column_types=True, settings=chosen)
            names = [name for name, _ in next(stream, ())]
            rows, truncated = queries.take(map(_plain, stream), limit)
        except UnknownTypeError as error:
            raise Refusal(f"{error.message}. Turn that column into text or a number.") from error
    return queries.QueryResult(names, rows, truncated)


def _plain(row: Sequence[Any]) -> list[Any]:
    return [
        value.replace(tzinfo=None)
        if isinstance(value, datetime) and str(value.tzinfo) == NO_ZONE
        else value
        for value in row
    ]


def _unescaped(query: str) -> str:
    """A function's name may be quoted, and spelled with escapes. Some of them give nothing."""
    spelled = re.sub(r"\\x([0-9a-fA-F]{2})", lambda found: chr(int(found[1], 16)), query)
    return re.sub(r"\\N?", "", spelled)
