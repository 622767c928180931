"""Remembering where a search of a large table found its rows, until the table changes.

The places only narrow the next query, which still tests each row. So they can show no row that
does not match, and none that the reader may not see.
"""

import threading
from collections import OrderedDict
from typing import NamedTuple

from psycopg import sql

from apps.core.actors import Actor
from apps.core.postgres import Connection
from apps.tables.catalog import Table
from apps.tables.rows import search
from apps.tables.rows.selection import RowSelection

#: A smaller table is searched quickly enough.
MIN_ROWS = 20_000
#: Past this many, a page's worth of matches is soon found without help.
MAX_PLACES = 20_000
MAX_SEARCHES = 16


class _Search(NamedTuple):
    table: int
    version: str
    reader: Actor
    words: frozenset[str]


_lock = threading.Lock()
#: The places as an array's text, or None where there were too many.
_found = OrderedDict[_Search, str | None]()


def narrowed(
    connection: Connection, table: Table, selection: RowSelection, version: str, *, by: Actor
) -> RowSelection:
    """`version` is the table's, from before the connection's snapshot."""
    words = frozenset(search.words_of(selection.search))
    if not words or table.kind == "view" or (table.estimated_rows or 0) < MIN_ROWS:
        return selection
    wanted = _Search(table.oid, version, by, words)
    with _lock:
        known = dict(_found)
    if wanted not in known:
        # A search that has gained a word finds only what it found without it.
        wider = (at for each, at in known.items() if each[:3] == wanted[:3] and each.words < words)
        start = RowSelection(search=selection.search, places=next(filter(None, wider), None))
        known[wanted] = _places(connection, table, start)
    with _lock:
        _found[wanted] = known[wanted]
        _found.move_to_end(wanted)
        if len(_found) > MAX_SEARCHES:
            _found.popitem(last=False)
    return selection.model_copy(update={"places": known[wanted]})


def _places(connection: Connection, table: Table, selection: RowSelection) -> str | None:
    query = sql.SQL(
        "SELECT count(*), coalesce(array_agg(ctid), '{{}}')::text "
        "FROM (SELECT t.ctid FROM {} t WHERE {} LIMIT {}) found"
    )
    # With a LIMIT the planner expects to stop early, and would not share the scan out.
    connection.execute("SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0")
    found = connection.execute(query.format(table.source, selection.where(table), MAX_PLACES + 1))
    count, places = next(found)
    connection.execute("RESET parallel_setup_cost; RESET parallel_tuple_cost")
    return str(places) if count <= MAX_PLACES else None
