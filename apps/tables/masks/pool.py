"""Keeping connections between reads of a table.

A connection is kept for one reader and one table, and only if no app's code can run in it. So it
must never be given SQL that someone typed. Each use begins by asking PostgreSQL whether anything
has changed, and a masked reader's view is made anew, so a label holds as soon as it has risen.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import psycopg
from psycopg import sql

from apps.core import postgres
from apps.core.actors import Actor
from apps.core.postgres import Connection
from apps.tables import catalog, connections, masks
from apps.tables.catalog import Table
from apps.tables.idle import IdlePool
from apps.tables.masks import reading
from apps.tables.masks.views import MaskViews
from apps.tables.names import TableName

_TIMED_OUT = f"The query was stopped at its limit of {connections.READ_SECONDS} s."
_STATE = "SELECT * FROM bulkhead.table_state({}, {}, {}, {})"
_BEGIN = f"""
    BEGIN ISOLATION LEVEL REPEATABLE READ, READ {{}};
    SET LOCAL statement_timeout = '{connections.READ_SECONDS}s';
"""


@dataclass(eq=False)
class _Kept:
    connection: Connection
    #: `bulkhead.table_state`, and the statements that begin a transaction and ask for it again.
    state: str
    beginning: bytes
    uses_masks: bool
    #: It is read after the state, in one snapshot with it.
    table: Table | None = None

    def close(self) -> None:
        self.connection.close()


_pool = IdlePool[_Kept]()
close = _pool.close


@contextmanager
def table(
    name: TableName, *, by: Actor, with_links: bool = False
) -> Iterator[tuple[Connection, Table]]:
    """As `reading.table`, for Bulkhead's own statements, which read only it and its links."""
    key = (name, by, masks.reader(by), with_links)
    kept = _pool.take(key)
    with ExitStack() as on_failure:
        if kept and _begin(kept):
            on_failure.callback(kept.connection.close)
            try:
                yield kept.connection, _as_seen(kept, name, by, with_links)
                kept.connection.execute("ROLLBACK")
            except psycopg.errors.QueryCanceled as error:
                raise connections.TimedOut(_TIMED_OUT) from error
            except psycopg.Error as error:
                raise connections.QueryFailed(error) from error
        else:
            with reading.table(name, by=by, with_links=with_links) as (connection, found):
                if kept := _keep(connection, found, by):
                    on_failure.callback(connection.close)
                yield connection, found
        on_failure.pop_all()
    if kept:
        _pool.put(key, kept)


def _keep(connection: Connection, table: Table, by: Actor) -> _Kept | None:
    for each in (*(link.target for link in table.links.values()), table):
        asking = sql.SQL(_STATE).format(each.name.app, each.name.name, *masks.reader(by))
        state, *_ = connection.execute(asking).fetchone() or [None]
        if state is None:
            return None
    postgres.keep_open(connection)
    connection.prepare_threshold = None  # Every rollback would discard what it had prepared.
    uses_masks = table.mask_view is not None
    beginning = sql.SQL(_BEGIN.format("WRITE" if uses_masks else "ONLY")) + asking
    return _Kept(connection, state, beginning.as_bytes(), uses_masks)


def _begin(kept: _Kept) -> bool:
    """False, with the connection closed, if it cannot serve. Screening is for a new one to do."""
    with suppress(psycopg.Error):
        answer = kept.connection.execute(kept.beginning).set_result(-1)
        for state, has_masks, awaits_screening in answer:
            if state == kept.state and has_masks <= kept.uses_masks and not awaits_screening:
                return True
    kept.connection.close()
    return False


def _as_seen(kept: _Kept, name: TableName, by: Actor, with_links: bool) -> Table:
    connection = kept.connection
    if kept.table is None:
        found = catalog.table(connection, name, by=by)
        # Making the view costs more than a page does, and the grants alone open such a table.
        is_open = found.key and not with_links and reading.is_open(found)
        if kept.uses_masks and not is_open:
            found = reading.through_masks(connection, found, by=by)
        kept.table = reading.linked(connection, found, by=by) if with_links else found
    else:
        read = (kept.table, *(link.target for link in kept.table.links.values()))
        if names := [each.name for each in read if each.mask_view]:
            MaskViews(connection, by, "browsing").add(dict.fromkeys(names))
    if kept.uses_masks:
        connection.execute("SET TRANSACTION READ ONLY")
    return kept.table
