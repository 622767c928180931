"""One moment of all four databases, held open while the stack goes on serving."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from psycopg import errors

from apps.backups.databases import clients, tallies
from apps.core import lock_waits, postgres
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.postgres import Connection
from apps.core.progress import Progress, silent
from apps.core.surfaces import Database, Role

ATTEMPTS = 10
#: No attempt begins later than this.
PATIENCE_SECONDS = 60
#: What flows into console_db may be in both snapshots, and so is never in neither.
ORDER = (Database.BRIDGE, Database.SYSTEM, Database.CONSOLE, Database.SITE)


@dataclass(frozen=True)
class Snapshot:
    connection: Connection
    name: str
    tables: list[str]


@contextmanager
def taken(home: Home, progress: Progress = silent) -> Iterator[dict[Database, Snapshot]]:
    deadline, cause = time.monotonic() + PATIENCE_SECONDS, "Tables kept being altered."
    for _ in range(ATTEMPTS):
        with ExitStack() as held:
            sessions = {
                each: held.enter_context(clients.connect(home, each, Role.BACKUP)) for each in ORDER
            }
            try:
                snapshots = _attempt(home, sessions)
            except errors.LockNotAvailable as error:
                snapshots, cause = None, postgres.explain(error)
                progress(f"Still trying. {cause}", 0, 0)
            if snapshots:
                yield snapshots
                return
        if time.monotonic() > deadline:
            break
    raise Refusal(f"No backup was made. {cause} Try again later.")


def _attempt(home: Home, sessions: dict[Database, Connection]) -> dict[Database, Snapshot] | None:
    with suppress(errors.UndefinedTable, errors.InvalidSchemaName):
        locked = {database: _lock_tables(session) for database, session in sessions.items()}
        with _outbox_held_still(home):
            snapshots = {database: _export(session) for database, session in sessions.items()}
        if all(snapshots[database].tables == locked[database] for database in sessions):
            return snapshots
    return None


def _lock_tables(session: Connection) -> list[str]:
    """Before the snapshot, in which a table that was rewritten afterwards would look empty."""
    tables = tallies.tables(session)
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    session.execute(f"SET lock_timeout = '{lock_waits.TIMEOUT_SECONDS}s'")
    if tables:
        session.execute(f"LOCK TABLE {', '.join(tables)} IN ACCESS SHARE MODE")
    return tables


@contextmanager
def _outbox_held_still(home: Home) -> Iterator[None]:
    """Or else a page that went out between two snapshots would be in only one of them.

    This way, whatever site_db lacks is still in the outbox, and is delivered after a restore.
    """
    with clients.connect(home, Database.CONSOLE, Role.OWNER) as owner, owner.transaction():
        owner.execute("SET lock_timeout = '2s'; LOCK public.publishing_delivery IN SHARE MODE")
        yield


def _export(session: Connection) -> Snapshot:
    (name,) = next(session.execute("SELECT pg_export_snapshot()"))
    return Snapshot(session, name, tallies.tables(session))
