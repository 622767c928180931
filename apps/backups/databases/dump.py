"""Saving the databases and the roles as of one moment, while the stack goes on serving."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from psycopg import errors
from psycopg.rows import class_row

from apps.backups.archive import AppSchemas, ArchiveWriter, BackupManifest
from apps.backups.databases import clients
from apps.core import lock_waits, postgres
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.postgres import Connection
from apps.core.progress import Progress, silent
from apps.core.surfaces import Database, Role

_APPS = Path(__file__).with_name("apps.sql").read_text()
_PLATFORM = """
    SELECT nspname FROM pg_namespace
    WHERE nspname !~ '^(pg_|information_schema$)'
      AND oid NOT IN (SELECT oid FROM bulkhead.app_schema)
"""
# The archive compresses. A lock can be stuck behind an ALTER that waits for our own snapshot.
_OPTIONS = ("--format=custom", "--compress=0", "--no-blobs", "--lock-wait-timeout=60s")
ATTEMPTS = 10
#: No attempt begins later than this.
PATIENCE_SECONDS = 60
#: What flows into console_db may be in both snapshots, and so is never in neither.
ORDER = (Database.BRIDGE, Database.SYSTEM, Database.CONSOLE, Database.SITE)


@dataclass(frozen=True)
class DatabaseSnapshot:
    connection: Connection
    name: str
    tables: list[str]


def save(home: Home, archive: ArchiveWriter, version: str, progress: Progress) -> BackupManifest:
    progress("Taking a snapshot", 0, 0)
    with snapshots_taken(home, progress) as taken:
        console = taken[Database.CONSOLE].connection
        platform = [name for (name,) in console.execute(_PLATFORM)]
        dumps = [
            ("the app tables", clients.APPS_DUMP, Database.CONSOLE, "--exclude-schema"),
            *((each, clients.dump_of(each), each, "--schema") for each in Database),
        ]
        for done, (title, member, database, option) in enumerate(dumps):
            progress(f"Saving {title}", done, len(dumps))
            schemas = [f"{option}={name}" for name in platform if database is Database.CONSOLE]
            _dump(home, archive, member, taken[database], schemas)
        roles = ("--roles-only", "--no-role-passwords", f"--database={Database.CONSOLE}")
        archive.capture(
            "roles.sql", clients.command(home, "pg_dumpall", Database.CONSOLE, Role.BACKUP, *roles)
        )
        return BackupManifest(
            version=version,
            postgres=console.info.server_version // 10_000,
            created_at=next(console.execute("SELECT now()"))[0],
            apps=next(console.cursor(row_factory=class_row(AppSchemas)).execute(_APPS)),
            database_bytes=_size(home),
            tables={
                database: clients.checksums(each.connection, each.tables, progress)
                for database, each in taken.items()
            },
        )


def _dump(
    home: Home, archive: ArchiveWriter, member: str, snapshot: DatabaseSnapshot, schemas: list[str]
) -> None:
    options = (*_OPTIONS, f"--snapshot={snapshot.name}", *schemas)
    database = snapshot.connection.info.dbname
    archive.capture(member, clients.command(home, "pg_dump", database, Role.BACKUP, *options))


def _size(home: Home) -> int:
    with clients.connect(home, "postgres", Role.OWNER) as owner:
        return int(next(owner.execute("SELECT sum(pg_database_size(oid)) FROM pg_database"))[0])


@contextmanager
def snapshots_taken(
    home: Home, progress: Progress = silent
) -> Iterator[dict[Database, DatabaseSnapshot]]:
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


def _attempt(
    home: Home, sessions: dict[Database, Connection]
) -> dict[Database, DatabaseSnapshot] | None:
    with suppress(errors.UndefinedTable, errors.InvalidSchemaName):
        locked = {database: _lock_tables(session) for database, session in sessions.items()}
        with _outbox_held_still(home):
            snapshots = {database: _export(session) for database, session in sessions.items()}
        if all(snapshots[database].tables == locked[database] for database in sessions):
            return snapshots
    return None


def _lock_tables(session: Connection) -> list[str]:
    """Before the snapshot, in which a table that was rewritten afterwards would look empty."""
    tables = clients.table_names(session)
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


def _export(session: Connection) -> DatabaseSnapshot:
    (name,) = next(session.execute("SELECT pg_export_snapshot()"))
    return DatabaseSnapshot(session, name, clients.table_names(session))
