"""The safeguard against large losses: what counts as one, its switch, and its notices.

An agent's becomes a proposal over MCP and the API. A shell's or a program's goes through, and
staff are told.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import psycopg
from django import db
from django.db import transaction
from django.utils import timezone
from psycopg import errors, sql

from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.postgres import Connection
from apps.core.surfaces import Database, Role
from apps.core.text import counted
from apps.store import notifications, switches
from apps.store.switches import Switch
from apps.tables import connections, sql_text
from apps.tables.masks.exposure import pinned
from apps.tables.models import Safeguard
from apps.tables.names import respell

logger = logging.getLogger(__name__)

MIN_ROWS = 100
#: More large changes than this at one look share a notice.
MAX_NOTICES = 3
MEANINGS = {
    True: "The safeguard is on. A change that drops a table of 100 rows or more, or deletes or "
    "overwrites more than half of one, waits for approval if an agent sends it over MCP or the "
    "API. From a shell, a job or a program's token it goes through, and admins get a notice.",
    False: "The safeguard is off. The agent's changes go through at once, however large, and "
    "nobody gets a notice. They can still be undone.",
}

_POSSIBLE = "SELECT * FROM bulkhead.possible_losses(%s, %s)"
_LOST = "SELECT * FROM bulkhead.rows_lost(%s, %s)"
_COUNT = "SELECT count(*) FROM (SELECT FROM {} LIMIT {}) AS counted"
# Those that have committed between two snapshots. In a restored cluster the ids have begun again,
# which is what the time is for.
_UNATTENDED = """
    SELECT id, actor, summary,
           (SELECT max(change_id) FROM bulkhead.undone JOIN bulkhead.change o ON o.id = change_id
            WHERE o.summary = c.summary AND o.id < c.id)
    FROM bulkhead.change c
    WHERE xid >= pg_snapshot_xmin(%(then)s::pg_snapshot)
      AND NOT pg_visible_in_snapshot(xid, %(then)s::pg_snapshot)
      AND pg_visible_in_snapshot(xid, %(now)s::pg_snapshot)
      AND began_at > %(at)s::timestamptz - interval '1 day'
      AND conversation = ''
      AND (by_agent OR NOT is_opened OR actor IN (SELECT name FROM public.tokens_token))
      AND NOT EXISTS (SELECT FROM bulkhead.approval WHERE change_id = c.id)
      AND (EXISTS (SELECT FROM bulkhead.chunk WHERE change_id = c.id AND side = 'old'
                   HAVING sum(row_count) > %(least)s)
           OR EXISTS (SELECT FROM bulkhead.step
                      WHERE change_id = c.id AND action IN ('trashed', 'copied')))
    ORDER BY id
"""
_SNAPSHOTS = """
    SELECT CASE WHEN pg_snapshot_xmax(earlier) <= pg_snapshot_xmax(now) THEN earlier::text
                ELSE '3:3:' END, now::text
    FROM pg_current_snapshot() AS now, CAST(nullif(%s, '') AS pg_snapshot) AS earlier
"""


@dataclass(frozen=True)
class Loss:
    table: str
    #: How many rows it had.
    rows: int
    #: How many of them are deleted or overwritten.
    lost: int
    is_dropped: bool
    #: Those that are dropped or rewritten.
    columns: list[str]
    #: How many earlier changes of the conversation are counted in.
    earlier: int

    def __str__(self) -> str:
        if self.is_dropped:
            return f"drops {self.table}, a table of {self.rows:,} rows"
        if self.columns:
            return (
                f"drops or rewrites {', '.join(self.columns)} in {self.rows:,} rows of {self.table}"
            )
        too = f", with {counted(self.earlier, 'earlier change')}" * bool(self.earlier)
        return f"deletes or overwrites {self.lost:,} of the {self.rows:,} rows of {self.table}{too}"


def is_on() -> bool:
    return not Safeguard.objects.filter(is_on=False).exists()


@action("switch the safeguard", role=StaffRole.ADMIN)
def set_safeguard(on: bool, *, by: Actor) -> None:
    with transaction.atomic(using=Database.CONSOLE.alias):
        Safeguard.objects.update_or_create(pk=1, defaults={"is_on": on})
        switches.snapshot(by=by)


def losses(connection: Connection, change_id: int) -> list[Loss]:
    """The tables of `MIN_ROWS` or more that lose over half, but for the conversation's own.

    The change may be the connection's open one. The transaction must be able to write.
    """
    found: dict[int, Loss] = {}
    with pinned(connection):
        possible = connection.execute(_POSSIBLE, [change_id, MIN_ROWS // 2]).fetchall()
        for id, name, is_dropped, columns, changes, touched, grown, rows, counter in possible:
            if id in found:
                continue
            is_whole = is_dropped or bool(columns)
            if rows is None:
                # Past twice what was touched, the size no longer matters.
                most = None if is_whole else max(2 * touched + grown, 0)
                count = sql.SQL(_COUNT).format(sql.Identifier("pg_temp", counter), most)
                (rows,) = next(connection.execute(count))
            rows -= grown
            lost = rows if is_whole else touched
            if not is_whole and MIN_ROWS <= rows < 2 * touched:
                (lost,) = next(connection.execute(_LOST, [changes, id]))
            if MIN_ROWS <= rows < 2 * lost:
                found[id] = Loss(respell(name), rows, lost, is_dropped, columns, len(changes) - 1)
    return list(found.values())


def in_words(found: list[Loss]) -> str:
    more = [f"does the like to {counted(len(found) - 5, 'more table')}"] * (len(found) > 5)
    return "; ".join([*map(str, found[:5]), *more])


def announce() -> None:
    """Tell staff of the large losses that shells and programs have made since the last call."""
    Safeguard.objects.get_or_create(pk=1)
    with transaction.atomic(using=Database.CONSOLE.alias):
        state = Safeguard.objects.select_for_update(skip_locked=True).first()
        if state is None:
            return
        with db.connections[Database.CONSOLE.alias].cursor() as cursor:
            cursor.execute(_SNAPSHOTS, [state.snapshot])
            then, now = cursor.fetchone()
            wanted = {"then": then, "now": now, "at": state.looked_at, "least": MIN_ROWS // 2}
            cursor.execute(_UNATTENDED, wanted)
            changes = cursor.fetchall()
        if changes and state.is_on and not _notify(changes):
            return
        state.snapshot, state.looked_at = now, timezone.now()
        state.save(update_fields=["snapshot", "looked_at"])


def _notify(changes: list[tuple[int, str, str, int | None]]) -> bool:
    """False if a table is locked, so that all of them are to be looked at again.

    A job repeats itself, so one statement on the same tables is told once a week. Once someone has
    undone it, the next time is news again.
    """
    week, news = f"{timezone.localdate():%G-%V}", {}
    with connections.connected(Role.STAFF, Role.APPS, seconds=None) as connection:
        connection.execute("SET lock_timeout = '1s'")
        connection.read_only = False  # For temporary views.
        for change, actor, summary, undone in changes:
            try:
                lost = losses(connection, change)
            except errors.LockNotAvailable:
                return False
            except (psycopg.DataError, psycopg.ProgrammingError, psycopg.InternalError):
                # Counting a table plans its indexes' expressions, which may fail for good.
                logger.exception("The losses of change %s could not be measured", change)
                continue
            tables = [each.table for each in lost]
            key = f"loss:{week}:{tables}:{undone}:{sql_text.without_values(summary)}"
            if lost and key not in news and not notifications.is_known(key):
                news[key] = (change, f"Change {change}, by {actor}, {in_words(lost)}")
    way_back = "It can be undone from its page. Repeats of it this week are not announced."
    if len(news) > MAX_NOTICES:
        title = f"{len(news):,} changes from a shell or a program each took most of a table"
        body, (first, *others) = "\n".join(f"{text}." for _, text in news.values()), news
        notifications.notify(
            title,
            body,
            headline="Changes from a shell or a program each took most of a table",
            link="/changes/",
            key=first,
            other_keys=others,
        )
    else:
        for key, (change, text) in news.items():
            notifications.notify(
                text,
                way_back,
                headline=f"Change {change}, from a shell or a program, took most of a table",
                link=f"/changes/{change}/",
                key=key,
            )
    return True


def large_losses() -> Iterator[Switch]:
    yield Switch(
        "tables.safeguard",
        "The agent's large deletes wait for approval",
        read=is_on,
        write=lambda on, by: set_safeguard(on, by=by),
        initial=True,
    )
