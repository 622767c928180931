"""Saving the databases and the roles."""

from pathlib import Path

from psycopg.rows import class_row

from apps.backups.archive import Writer
from apps.backups.databases import clients, snapshots, tallies
from apps.backups.databases.snapshots import Snapshot
from apps.backups.manifest import Apps, Manifest
from apps.core.home import Home
from apps.core.progress import Progress
from apps.core.surfaces import Database, Role

_APPS = Path(__file__).with_name("apps.sql").read_text()
_PLATFORM = """
    SELECT nspname FROM pg_namespace
    WHERE nspname !~ '^(pg_|information_schema$)'
      AND oid NOT IN (SELECT oid FROM bulkhead.app_schema)
"""
# The archive compresses. A lock can be stuck behind an ALTER that waits for our own snapshot.
_OPTIONS = ("--format=custom", "--compress=0", "--no-blobs", "--lock-wait-timeout=60s")


def save(home: Home, archive: Writer, version: str, progress: Progress) -> Manifest:
    progress("Taking a snapshot", 0, 0)
    with snapshots.taken(home, progress) as taken:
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
        return Manifest(
            version=version,
            postgres=console.info.server_version // 10_000,
            created_at=next(console.execute("SELECT now()"))[0],
            apps=next(console.cursor(row_factory=class_row(Apps)).execute(_APPS)),
            database_bytes=_size(home),
            tables={
                database: tallies.take(each.connection, each.tables, progress)
                for database, each in taken.items()
            },
        )


def _dump(home: Home, archive: Writer, member: str, snapshot: Snapshot, schemas: list[str]) -> None:
    options = (*_OPTIONS, f"--snapshot={snapshot.name}", *schemas)
    database = snapshot.connection.info.dbname
    archive.capture(member, clients.command(home, "pg_dump", database, Role.BACKUP, *options))


def _size(home: Home) -> int:
    with clients.connect(home, "postgres", Role.OWNER) as owner:
        return int(next(owner.execute("SELECT sum(pg_database_size(oid)) FROM pg_database"))[0])
