"""Keeping connections between a program's reads, since a new one costs far more than a page does.

A connection is kept for one reader and one table, and only if no app's code can run in it. So it
must never be given SQL that someone typed. Each use begins by asking PostgreSQL whether anything
has changed, and a masked reader's view is made anew, so a label holds as soon as it has risen.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import psycopg
from psycopg import sql

from apps.core import postgres
from apps.core.actors import Actor
from apps.core.postgres import Connection
from apps.tables import catalog, connections, masks
from apps.tables.catalog import Label, Table
from apps.tables.masks import reading
from apps.tables.masks.views import MaskViews
from apps.tables.names import TableName

#: Few and briefly, since each is a process, and counts against its login's limit.
MAX_IDLE, IDLE_SECONDS = 5, 5

_TIMED_OUT = f"The query was stopped at its limit of {connections.READ_SECONDS} s."
_STATE = "SELECT * FROM bulkhead.table_state({}, {}, {}, {})"
_BEGIN = f"""
    BEGIN ISOLATION LEVEL REPEATABLE READ, READ {{}};
    SET LOCAL statement_timeout = '{connections.READ_SECONDS}s';
"""


@dataclass(eq=False)
class _Kept:
    key: object
    connection: Connection
    #: `bulkhead.table_state`, and the statements that begin a transaction and ask for it again.
    state: str
    beginning: bytes
    uses_masks: bool
    #: It is read after the state, in one snapshot with it.
    table: Table | None = None
    idle_since: float = 0


class _Pool:
    def __init__(self) -> None:
        self._lock, self._is_watched = threading.Lock(), False
        #: The longest idle first.
        self._idle: list[_Kept] = []

    def take(self, key: object) -> _Kept | None:
        with self._lock:
            if kept := next((each for each in reversed(self._idle) if each.key == key), None):
                self._idle.remove(kept)
            return kept

    def put(self, kept: _Kept) -> None:
        with self._lock:
            kept.idle_since = time.monotonic()
            self._idle.append(kept)
            if len(self._idle) > MAX_IDLE:
                self._idle.pop(0).connection.close()
            if not self._is_watched:
                self._is_watched = True
                threading.Thread(target=self._watch, daemon=True).start()

    def close(self, idle_for: float = 0) -> None:
        with self._lock:
            while self._idle and self._idle[0].idle_since <= time.monotonic() - idle_for:
                self._idle.pop(0).connection.close()

    def _watch(self) -> None:
        while True:
            time.sleep(1)
            self.close(IDLE_SECONDS)
            with self._lock:
                if not self._idle:
                    self._is_watched = False
                    return


_pool = _Pool()
close = _pool.close


@contextmanager
def table(name: TableName, *, by: Actor) -> Iterator[tuple[Connection, Table]]:
    """As `reading.table`, for Bulkhead's own statements, which read only this table."""
    key = (name, by, masks.reader(by))
    kept = _pool.take(key)
    with ExitStack() as on_failure:
        if kept and _begin(kept):
            on_failure.callback(kept.connection.close)
            try:
                yield kept.connection, _as_seen(kept, name, by)
                kept.connection.execute("ROLLBACK")
            except psycopg.errors.QueryCanceled as error:
                raise connections.TimedOut(_TIMED_OUT) from error
            except psycopg.Error as error:
                raise connections.QueryFailed(error) from error
        else:
            with reading.table(name, by=by) as (connection, found):
                if kept := _keep(key, connection, found, by):
                    on_failure.callback(connection.close)
                yield connection, found
        on_failure.pop_all()
    if kept:
        _pool.put(kept)


def _keep(key: object, connection: Connection, table: Table, by: Actor) -> _Kept | None:
    asking = sql.SQL(_STATE).format(table.name.app, table.name.name, *masks.reader(by))
    state, *_ = connection.execute(asking).fetchone() or [None]
    if state is None:
        return None
    postgres.keep_open(connection)
    connection.prepare_threshold = None  # Every rollback would discard what it had prepared.
    uses_masks = table.mask_view is not None
    beginning = sql.SQL(_BEGIN.format("WRITE" if uses_masks else "ONLY")) + asking
    return _Kept(key, connection, state, beginning.as_bytes(), uses_masks)


def _begin(kept: _Kept) -> bool:
    """False, with the connection closed, if it cannot serve. Screening is for a new one to do."""
    with suppress(psycopg.Error):
        answer = kept.connection.execute(kept.beginning).set_result(-1)
        for state, has_masks, awaits_screening in answer:
            if state == kept.state and has_masks <= kept.uses_masks and not awaits_screening:
                return True
    kept.connection.close()
    return False


def _as_seen(kept: _Kept, name: TableName, by: Actor) -> Table:
    connection = kept.connection
    if kept.table is None:
        found = catalog.table(connection, name, by=by)
        # Making the view costs more than a page does, and the grants alone open such a table.
        is_open = found.key and all(
            c.label in (Label.PUBLIC, Label.INTERNAL) for c in found.columns
        )
        needs_view = kept.uses_masks and not is_open
        kept.table = reading.through_masks(connection, found, by=by) if needs_view else found
    elif kept.table.mask_view:
        MaskViews(connection, by, "browsing").add([name])
    if kept.uses_masks:
        connection.execute("SET TRANSACTION READ ONLY")
    return kept.table
