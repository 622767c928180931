"""Restoring the databases into a scratch cluster, and comparing them with what was saved."""

from dataclasses import dataclass, field
from pathlib import Path

from psycopg import sql

from apps.backups.archive import Reader
from apps.backups.databases import clients, constraints, tallies, trash
from apps.backups.databases.app_dump import AppDump
from apps.backups.databases.scratch import Scratch
from apps.backups.manifest import Apps
from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.core.progress import Progress
from apps.core.surfaces import Database, Role
from apps.stack import cluster
from apps.stack.drift import repair
from apps.stack.privileges import roles
from apps.tables.names import TableName

_REBIND = Path(__file__).with_name("rebind.sql").read_text()
_PARTS = """
    SELECT part.name, part.nspname, part.relname
    FROM bulkhead.app_class named, bulkhead.app_class part
    WHERE (named.nspname, named.relname) = (%s, %s) AND part.relkind = 'r'
      AND (part.oid = named.oid OR part.oid IN (SELECT relid FROM pg_partition_tree(named.oid)))
"""


@dataclass
class Findings:
    #: What was saved, and did not come back.
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def load_all(scratch: Scratch, archive: Reader, progress: Progress) -> Findings:
    found = Findings()
    apps = _load_platform(scratch, archive, list(Database), progress)
    progress("Restoring the app tables", 0, 3)
    found.problems += apps.restore("pre-data")
    with constraints.lifted(scratch, found.notes):
        progress("Restoring the app tables", 1, 3)
        found.problems += apps.restore("data")
    progress("Restoring the app tables", 2, 3)
    found.problems += apps.restore("post-data")
    for database, saved in archive.manifest.tables.items():
        with clients.connect(scratch, database, Role.BACKUP) as reader:
            found.problems += tallies.differences(reader, saved, progress)
    _rebind(scratch)
    return found


def load_table(
    scratch: Scratch, archive: Reader, name: TableName, trash_id: int | None, progress: Progress
) -> TableName:
    """Every app's definitions and labels, and the rows and keys of this table alone.

    Returns its name in the scratch cluster, which is another if it was in the backup's trash.
    """
    apps = _load_platform(scratch, archive, [Database.CONSOLE], progress)
    progress(f"Restoring {name}", 0, 0)
    errors = apps.restore("pre-data")
    trashed = trash.find(scratch, name, trash_id)
    held = trashed or name
    with clients.connect(scratch, Database.CONSOLE, Role.BACKUP) as reader:
        parts = reader.execute(_PARTS, [held.app, held.name]).fetchall()
        with constraints.lifted(scratch, []):
            errors += apps.restore("data", [f"TABLE DATA {app} {part} " for _, app, part in parts])
        errors += apps.restore("post-data", [f"CONSTRAINT {held.app} {held.name} "])
        saved = archive.manifest.tables[Database.CONSOLE]
        wanted = {quoted: saved[quoted] for quoted, *_ in parts if quoted in saved}
        if differences := list(tallies.differences(reader, wanted, progress)):
            raise Refusal("\n".join([f"{name} did not come back as saved.", *differences, *errors]))
    _rebind(scratch)
    return trash.open_as_app(scratch, trashed) if trashed else name


def _load_platform(
    scratch: Scratch, archive: Reader, databases: list[Database], progress: Progress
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


def _prepare_for_apps(scratch: Scratch, apps: Apps) -> None:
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


def _rebind(scratch: Scratch) -> None:
    with clients.connect(scratch, Database.CONSOLE, Role.OWNER) as owner, owner.transaction():
        owner.execute(_REBIND)
