"""Parameters in a query, which are written `:name`."""

from collections.abc import Iterator, Mapping

from psycopg import sql

from apps.core.errors import InvalidInput
from apps.core.text import UNSTORABLE
from apps.tables import sql_text
from apps.tables.sql_text import SqlToken

MAX_PARAMETERS = 20


def names(query: str) -> list[str]:
    found = list(dict.fromkeys(name.key for _, name in _mentions(query)))
    if len(found) > MAX_PARAMETERS:
        raise InvalidInput(f"A query has at most {MAX_PARAMETERS} parameters.", field="query")
    return found


def bound(query: str, values: Mapping[str, str]) -> str:
    """Each as a quoted literal, which takes its type from its place. An empty one is NULL."""
    replacements: dict[SqlToken, str] = {}
    for colon, name in _mentions(query):
        if UNSTORABLE.search(value := values.get(name.key, "")):
            raise InvalidInput(f"{name.key} holds a NUL, or is not UTF-8.")
        # In brackets, it cannot become part of a string or a name beside it.
        replacements |= {colon: "", name: f"({sql.quote(value).strip()})" if value else "NULL"}
    return sql_text.replaced(query, replacements)


def _mentions(query: str) -> Iterator[tuple[SqlToken, SqlToken]]:
    """Not in a cast such as `x::date`, nor in a slice such as `x[a:b]` or `x[:b]`."""
    tokens = [SqlToken("symbol", "", -1)] * 2 + (sql_text.tokens(query) if ":" in query else [])
    for earlier, before, colon, name in zip(*(tokens[at:] for at in range(4)), strict=False):
        is_attached = before.end == colon.start and (
            before.kind != "symbol" or before.text in ":)]"
        )
        is_slice = before.text == "[" and earlier.key != "array"
        if (
            colon.text == ":"
            and name.kind == "word"
            and name.start == colon.end
            and not (is_attached or is_slice)
        ):
            yield colon, name
