"""GROUP BY a primary key lets a query name the table's other columns. A mask has no key."""

import re
from itertools import pairwise

import psycopg
from psycopg import errors, pq, sql

from apps.core.postgres import Connection
from apps.tables import sql_text

_UNGROUPED = re.compile(r'column "(.+?)\.(.+)"')


def completed(connection: Connection, statement: str, *, original: str) -> str:
    """The statement, grouped also by the columns that the key stood for in the original."""
    if not re.search(r"\bgroup\b", statement, re.I) or fault(connection, original):
        return statement
    added = set()
    while isinstance(error := fault(connection, statement), errors.GroupingError):
        found = _UNGROUPED.search(error.diag.message_primary or "")
        place = _group_by(statement, int(error.diag.statement_position or 0))
        if not (found and place) or (place, found[0]) in added:
            break
        added.add((place, found[0]))
        column = sql.Identifier(*found.groups()).as_string()
        statement = f"{statement[:place]} {column}, {statement[place:]}"
    return statement


def fault(connection: Connection, statement: str) -> psycopg.Error | None:
    """PostgreSQL only parses it, which takes no right to its columns."""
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
