"""Restoring the databases into a scratch cluster, and comparing them with what was saved."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psycopg
from psycopg import sql
from psycopg.rows import class_row

from apps.backups.archive import AppSchemas, ArchiveReader
from apps.backups.databases import clients
from apps.backups.databases.scratch import ScratchCluster
from apps.core import hints
from apps.core.errors import NotFound, Refusal
from apps.core.home import Home
from apps.core.postgres import Connection
from apps.core.progress import Progress
from apps.core.surfaces import Database, Role
from apps.stack import cluster, programs
from apps.stack.drift import repair
from apps.stack.privileges import roles
from apps.tables.names import TableName

_ENTRY = re.compile(r"^(\d+); (\d+ \d+) (.*)", re.MULTILINE)
# An error's first line and its statement's. The lines between them quote rows.
_ERROR = re.compile(
    r"^pg_restore: error: (?:could not execute query: ERROR: +)?(.*)"
    r"(?:\n(?!pg_restore|Command was).*)*"
    r"(?:\nCommand was: (.*))?",
    re.MULTILINE,
)
_SOME_FAILED = 1
_REBIND = Path(__file__).with_name("rebind.sql").read_text()
_PARTS = """
    SELECT part.name, part.nspname, part.relname
    FROM bulkhead.app_class named, bulkhead.app_class part
    WHERE (named.nspname, named.relname) = (%s, %s) AND part.relkind = 'r'
      AND (part.oid = named.oid OR part.oid IN (SELECT relid FROM pg_partition_tree(named.oid)))
"""
_CHECKS = Path(__file__).with_name("constraints.sql").read_text()
_IS_LIVE = """
    SELECT FROM bulkhead.app_class WHERE (nspname, relname) = (%s, %s) AND relkind IN ('r', 'p')
"""
_TRASHED = """
    SELECT c.nspname, c.relname
    FROM bulkhead.trash t JOIN bulkhead.relation r ON r.id = relation_id
    JOIN bulkhead.app_class c ON c.name = r.name
    WHERE (t.app, t.name) = (%s, %s) AND t.id = coalesce(%s::numeric, t.id)
    ORDER BY t.id DESC LIMIT 1
"""
# What a copy does without. By way of JSON, since the trash of 0.1.0 lacks these.
_DESIGN = """
    SELECT action FROM bulkhead.trash t, to_jsonb(t) AS entry, LATERAL (
        SELECT 1, format('ALTER %%1$I TYPE %%2$s USING %%1$I::%%2$s', key, value)
        FROM jsonb_each_text(entry -> 'types')
        UNION ALL
        SELECT 2, 'ADD ' || value FROM jsonb_each_text(entry -> 'constraints')) AS each (n, action)
    WHERE 'bulkhead_trash_' || id = %s AND entry ->> 'phase' IS NOT NULL ORDER BY n
"""


class AppDump:
    """The app schemas and the trash, which are restored through the apps' own login."""

    def __init__(self, scratch: ScratchCluster, archive: ArchiveReader) -> None:
        self._scratch, self._archive = scratch, archive
        command = (programs.postgres_folder(scratch) / "pg_restore", "--list")
        listing = archive.feed(clients.APPS_DUMP, command).stdout
        reserved = set(archive.manifest.apps.reserved)
        self._titles = {
            number: title
            for number, key, title in _ENTRY.findall(listing)
            if key not in reserved and not title.startswith("COMMENT - EXTENSION")
        }

    def restore(self, section: str, titles: Iterable[str] = ("",)) -> list[str]:
        """Restore the entries whose titles start so. Go on past what fails, and say what did."""
        starts = tuple(titles)
        with tempfile.NamedTemporaryFile("w") as chosen:
            chosen.writelines(
                f"{number};\n" for number, title in self._titles.items() if title.startswith(starts)
            )
            chosen.flush()
            options = (*clients.RESTORING, f"--use-list={chosen.name}", f"--section={section}")
            command = clients.command(
                self._scratch, "pg_restore", Database.CONSOLE, Role.STAFF, *options
            )
            said = self._archive.feed(clients.APPS_DUMP, command, fine=(0, _SOME_FAILED)).stderr
        return [", in ".join(filter(None, error)) for error in _ERROR.findall(said)]


@dataclass
class RestoreFindings:
    #: What was saved, and did not come back.
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def load_all(
    scratch: ScratchCluster, archive: ArchiveReader, progress: Progress
) -> RestoreFindings:
    found = RestoreFindings()
    apps = _load_platform(scratch, archive, list(Database), progress)
    progress("Restoring the app tables", 0, 3)
    found.problems += apps.restore("pre-data")
    with _checks_lifted(scratch, found.notes):
        progress("Restoring the app tables", 1, 3)
        found.problems += apps.restore("data")
    progress("Restoring the app tables", 2, 3)
    found.problems += apps.restore("post-data")
    for database, saved in archive.manifest.tables.items():
        with clients.connect(scratch, database, Role.BACKUP) as reader:
            found.problems += clients.differences(reader, saved, progress)
    _rebind(scratch)
    return found


def load_table(
    scratch: ScratchCluster,
    archive: ArchiveReader,
    name: TableName,
    trash_id: int | None,
    progress: Progress,
) -> TableName:
    """Every app's definitions and labels, and the rows and keys of this table alone.

    Returns its name in the scratch cluster, which is another if it was in the backup's trash.
    """
    apps = _load_platform(scratch, archive, [Database.CONSOLE], progress)
    progress(f"Restoring {name}", 0, 0)
    errors = apps.restore("pre-data")
    trashed = _find_in_trash(scratch, name, trash_id)
    held = trashed or name
    with clients.connect(scratch, Database.CONSOLE, Role.BACKUP) as reader:
        parts = reader.execute(_PARTS, [held.app, held.name]).fetchall()
        with _checks_lifted(scratch, []):
            errors += apps.restore("data", [f"TABLE DATA {app} {part} " for _, app, part in parts])
        errors += apps.restore("post-data", [f"CONSTRAINT {held.app} {held.name} "])
        saved = archive.manifest.tables[Database.CONSOLE]
        wanted = {quoted: saved[quoted] for quoted, *_ in parts if quoted in saved}
        if differences := list(clients.differences(reader, wanted, progress)):
            raise Refusal("\n".join([f"{name} did not come back as saved.", *differences, *errors]))
    _rebind(scratch)
    return _open_as_app(scratch, trashed) if trashed else name


def _load_platform(
    scratch: ScratchCluster, archive: ArchiveReader, databases: list[Database], progress: Progress
) -> AppDump:
    """All that a superuser restores. None of what the agent wrote is in the cluster yet."""
    with clients.connect(scratch, "postgres", Role.OWNER) as owner:
        if (saved := archive.manifest.postgres) > owner.info.server_version // 10_000:
            raise Refusal(f"This backup needs PostgreSQL {saved} or later. Install that first.")
        repair(roles.drift(owner))
        repair(cluster.database_drift(owner))
    options = (*clients.RESTORING, "--single-transaction", "--clean", "--if-exists")
    for done, database in enumerate(databases):
        progress(f"Restoring {database}", done, len(databases))
        restore = clients.command(scratch, "pg_restore", database, Role.OWNER, *options)
        archive.feed(clients.dump_of(database), restore)
    _prepare_for_apps(scratch, archive.manifest.apps)
    return AppDump(scratch, archive)


def _prepare_for_apps(scratch: ScratchCluster, apps: AppSchemas) -> None:
    """The guard is off, so the narrow login gets less than usual: it can make no schema."""
    with clients.connect(scratch, Database.CONSOLE, Role.OWNER) as owner:
        for schema in apps.schemas:
            names = map(sql.Identifier, (schema, Role.APPS))
            owner.execute(sql.SQL("CREATE SCHEMA {} AUTHORIZATION {}").format(*names))
        _create_extensions(owner, apps.extensions)
        owner.execute("REVOKE ALL ON ALL ROUTINES IN SCHEMA bulkhead FROM PUBLIC")
        owner.execute(f"GRANT USAGE ON SCHEMA bulkhead TO {Role.APPS}")


def _create_extensions(owner: Connection, saved: dict[str, str]) -> None:
    """Each where it was, since the dump names its types and functions by that schema."""
    provided = [name for name in cluster.EXTENSIONS if saved.get(name) == "pg_catalog"]
    repair(cluster.extension_drift(owner, provided))
    if "public" in saved.values():
        owner.execute("REVOKE ALL ON ALL ROUTINES IN SCHEMA public FROM PUBLIC")
        owner.execute(f"GRANT USAGE ON SCHEMA public TO {Role.APPS}")
    statement = sql.SQL("CREATE EXTENSION IF NOT EXISTS {} SCHEMA {} CASCADE")
    for name, schema in saved.items():
        if name not in provided:
            owner.execute(statement.format(sql.Identifier(name), sql.Identifier(schema)))


def _rebind(scratch: ScratchCluster) -> None:
    with clients.connect(scratch, Database.CONSOLE, Role.OWNER) as owner, owner.transaction():
        owner.execute(_REBIND)


class CheckDefinition(NamedTuple):
    title: str
    remove: str
    add: str
    comment: str


@contextmanager
def _checks_lifted(home: Home, notes: list[str]) -> Iterator[None]:
    """Let in rows that a CHECK would now refuse, such as `CHECK (due > now())`.

    Afterwards, a check that its rows fail is NOT VALID: it binds new and changed rows only.
    """
    with clients.connect(home, Database.CONSOLE, Role.STAFF) as staff:
        checks = staff.cursor(row_factory=class_row(CheckDefinition)).execute(_CHECKS).fetchall()
        for check in checks:
            staff.execute(check.remove)
        yield
        for check in checks:
            try:
                staff.execute(check.add)
            except psycopg.Error as error:
                staff.execute(f"{check.add} NOT VALID")
                notes.append(
                    f"The check {check.title} binds only new and changed rows now: "
                    f"{error.diag.message_primary}."
                )
            staff.execute(check.comment)


def _find_in_trash(
    scratch: ScratchCluster, name: TableName, entry_id: int | None
) -> TableName | None:
    """Where that entry lies. Without one, the last of this name, unless a live table has it."""
    with clients.connect(scratch, Database.CONSOLE, Role.BACKUP) as reader:
        if entry_id is None and reader.execute(_IS_LIVE, [name.app, name.name]).rowcount:
            return None
        found = reader.execute(_TRASHED, [name.app, name.name, entry_id]).fetchone()
    if found is None and entry_id is not None:
        raise NotFound(
            f"This backup's trash has no {name} with the id {entry_id}. "
            f"See what each backup holds with {hints.command('backup list', '--table', name)}."
        )
    return TableName(*found) if found else None


def _open_as_app(scratch: ScratchCluster, trashed: TableName) -> TableName:
    """Make its schema an app like any other, which the narrow login can read."""
    opened = TableName(f"restored from {trashed.app}", trashed.name)
    names = map(sql.Identifier, (trashed.app, opened.app, Role.APPS))
    statement = "ALTER SCHEMA {0} OWNER TO {2}; ALTER SCHEMA {0} RENAME TO {1}"
    with clients.connect(scratch, Database.CONSOLE, Role.OWNER) as owner:
        owner.execute(sql.SQL(statement).format(*names))
        design = owner.execute(_DESIGN, [trashed.app]).fetchall()
    with clients.connect(scratch, Database.CONSOLE, Role.STAFF) as staff:
        for (action,) in design:
            # A type that was dropped with the table leaves its values as text.
            with suppress(psycopg.ProgrammingError, psycopg.DataError):
                staff.execute(sql.SQL("ALTER TABLE {} {}").format(opened.sql, sql.SQL(action)))
    return opened
