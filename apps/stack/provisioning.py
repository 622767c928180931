"""Bringing an installation to its declared state, from nothing or from drift."""

import os

from apps.core import postgres
from apps.core.home import Home
from apps.core.surfaces import Database, Role
from apps.stack import (
    cluster,
    generated,
    layout,
    parts,
    releases,
    runtime,
    runtime_copy,
    supervision,
)
from apps.stack.drift import repair
from apps.stack.privileges import grants, roles
from apps.stack.services import NGINX, POSTGRES


def provision(home: Home) -> list[str]:
    """Repair all that differs, and say what did. PostgreSQL is left running."""
    # The operator's own umask could close the installation to its services.
    os.umask(0o022)
    releases.refuse_newer_data(home)
    repaired = _provision_files(home)
    supervision.start(home, [POSTGRES])
    repaired += provision_databases(home)
    if releases.of_data(home) is None:
        releases.record(home)
    return repaired


def _provision_files(home: Home) -> list[str]:
    repaired = layout.provision_users() if home.isolated else []
    repaired += repair(parts.folder_drift(home)) + repair(layout.key_drift(home))
    if runtime.needs_copy(home):
        runtime_copy.refresh(home)
    cluster.initialise(home)
    return repaired + configure(home)


def configure(home: Home) -> list[str]:
    """Write the servers' files, and have those that run take them up."""
    repaired = repair(generated.drift(home))
    generated.write_launcher(home)
    supervision.update(home)
    # Always, because a server may still hold a file that has since been put right.
    supervision.reload(home, POSTGRES)
    supervision.reload(home, NGINX)
    return repaired


def provision_databases(home: Home) -> list[str]:
    # A crash can lose the last of these commits, and the next `up` repeats them.
    with postgres.connect(home, "postgres", Role.OWNER, synchronous_commit="off") as owner:
        repaired = repair(roles.drift(owner)) + repair(cluster.database_drift(owner))
        repaired += repair(roles.setting_drift(owner))
        with grants.connect(home, Database.CONSOLE) as connection:
            repaired += repair(cluster.extension_drift(connection))
        cluster.migrate(home)
        for database in ("postgres", *Database):
            with grants.connect(home, database) as connection, connection.transaction():
                repaired += repair(grants.drift(connection))
        return repaired + repair(roles.session_drift(owner))
