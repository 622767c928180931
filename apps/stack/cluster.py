"""The installation's own PostgreSQL cluster: making it, and migrating its databases."""

import shutil
import subprocess
from collections.abc import Iterator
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
_INITDB = ("--auth=peer", "--encoding=UTF8", "--locale=C.UTF-8", "--data-checksums")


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
        last_words = "\n".join(result.stderr.splitlines()[-8:])
        raise Refusal(f"{step} failed:\n{last_words}")
