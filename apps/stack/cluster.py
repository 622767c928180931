"""The installation's own PostgreSQL cluster: its databases, their extensions and migrations."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from psycopg import sql

from apps.core import identity
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.postgres import Connection
from apps.core.surfaces import Account, Database, Role
from apps.stack import programs, runtime, services
from apps.stack.drift import Drift

# This collation's order is the same in every C library, so an OS upgrade breaks no index.
_INITDB = ("--auth=peer", "--encoding=UTF8", "--locale=C.UTF-8", "--data-checksums", "--no-sync")
#: In console_db. None reads a table, a file or the network. They are in pg_catalog, which is on
#: every search path and in which no app can make anything. Anywhere else, a session that left their
#: schema out would compare citext by case, and see no error.
EXTENSIONS = ("citext", "pg_trgm", "pgcrypto", "unaccent", "uuid-ossp")

# One in an app's schema stays there. Its functions are the agent's to rewrite, and in pg_catalog a
# superuser would run them.
_WANTING = """
    SELECT name, nspname FROM pg_available_extensions
    LEFT JOIN pg_extension ON extname = name LEFT JOIN pg_namespace n ON n.oid = extnamespace
    WHERE name = ANY (%s) AND (nspname IS NULL OR nspname = 'public') ORDER BY name
"""
_CLOSED_FUNCTIONS = """
    SELECT p.oid::regprocedure::text FROM pg_extension e
    JOIN pg_depend ON (refclassid, refobjid, deptype) = (e.tableoid, e.oid, 'e')
    JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid)
    WHERE extname = %s AND proacl IS NOT NULL
"""
_STAGING = "bulkhead_new_extension"


def initialise(home: Home) -> None:
    if home.pg_data.exists():
        return
    # Built beside its place, so that an interrupted run is not mistaken for a cluster.
    draft = home.pg_data.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    initdb = programs.postgres_folder(home) / "initdb"
    _run(
        home,
        "initdb",
        [*services.as_account(home, Account.DB), initdb, *_INITDB, "-U", Role.OWNER, draft],
    )
    # One flush of the filesystem is much quicker than initdb's, of a thousand files in turn.
    _run(home, "sync", ["sync", "--file-system", draft])
    draft.rename(home.pg_data)


def database_drift(owner: Connection) -> Iterator[Drift]:
    present = {name for (name,) in owner.execute("SELECT datname FROM pg_database")}
    for database in Database:
        if database not in present:
            create = sql.SQL("CREATE DATABASE {}").format(sql.Identifier(database))
            yield Drift(f"{database} is missing.", partial(owner.execute, create))


def migrate(home: Home) -> None:
    """Runs in a process of its own, since it needs every app and this one has only the stack."""
    _run(home, "Migrating", [runtime.of(home).python, "-m", "apps.stack.migrate"])


def _run(home: Home, step: str, command: list[str | Path]) -> None:
    variables = runtime.of(home).environment | identity.environment(home, Account.OPERATOR)
    result = subprocess.run(command, env=variables, cwd="/", capture_output=True, text=True)
    if result.returncode:
        output = "\n".join(result.stderr.splitlines()[-8:])
        raise Refusal(f"{step} failed:\n{output}")


def extension_drift(owner: Connection, names: Sequence[str] = EXTENSIONS) -> Iterator[Drift]:
    """Those that the server lacks are passed over, as where contrib is a package of its own."""
    for name, schema in owner.execute(_WANTING, [list(names)]).fetchall():
        state = "is in public, where apps cannot use it" if schema else "is missing"
        yield Drift(f"The extension {name} {state}.", partial(_install, owner, name, schema))


def _install(owner: Connection, name: str, schema: str | None) -> None:
    """Move it from `schema`, or from a new one: pgcrypto cannot be made in pg_catalog directly."""
    names = {"name": sql.Identifier(name), "schema": sql.Identifier(schema or _STAGING)}

    def run(statement: str) -> None:
        owner.execute(sql.SQL(statement).format(**names))

    with owner.transaction():
        run("SET LOCAL session_replication_role = replica")  # No event trigger takes it for an app.
        if schema is None:
            run("CREATE SCHEMA {schema}; CREATE EXTENSION {name} SCHEMA {schema}")
        if name == "pgcrypto":  # PostgreSQL has this function itself.
            run("ALTER FUNCTION {schema}.gen_random_uuid() RENAME TO pgcrypto_random_uuid")
        run("ALTER EXTENSION {name} SET SCHEMA pg_catalog")
        if schema is None:
            run("DROP SCHEMA {schema}")
        # Provisioning closes whatever it finds in public.
        for (function,) in owner.execute(_CLOSED_FUNCTIONS, [name]).fetchall():
            owner.execute(f"GRANT EXECUTE ON ROUTINE {function} TO PUBLIC")
