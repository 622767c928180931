"""Schema as code: planning and applying an app's `schema.sql`, and finding drift.

A plan is a real run that is rolled back, so it shows what PostgreSQL would do and not a guess. It
cannot show drift, since `IF NOT EXISTS` passes over whatever has the right name. For that, the file
is run once more on an empty schema of the app's name.
"""

import os
import secrets
import stat
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from difflib import unified_diff
from pathlib import Path
from typing import BinaryIO, NamedTuple

import psycopg
from psycopg import sql

from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Outdated, Refusal
from apps.core.home import Home
from apps.core.postgres import Connection
from apps.tables import catalog, connections, queries
from apps.tables.connections import QueryFailed, ScriptRunner
from apps.tables.masks import exposure
from apps.tables.masks.exposure import pinned

DEFINITION = Path(__file__).with_name("definition.sql").read_text()
#: Other changes of the app's schema wait for the build, so it may not take longer.
BUILD_SECONDS = 60
#: The `part` in definition.sql of a table or view itself. Its columns and so on come after it.
_RELATION = 1
_ROWS_WRITTEN = """
    SELECT lower(operation) || ' ' || sum(row_count) || ' row(s) in ' || name
    FROM bulkhead.chunk JOIN bulkhead.relation r ON r.id = relation_id
    WHERE change_id = %s AND (operation, side) <> ('UPDATE', 'new')
    GROUP BY name, operation ORDER BY name, operation
"""


class ScriptFailed(Refusal):
    """PostgreSQL would not run a statement of the file."""


@dataclass(frozen=True)
class SchemaPlan:
    app: str
    #: A unified diff of the schema.
    diff: str
    #: What it does to the rows of tables that exist already.
    writes: list[str]
    #: The tables that lose data, of which a copy goes to the trash.
    copied: list[str]
    #: How the app would still differ from what the script builds from nothing.
    drift: list[str] = field(default_factory=list, compare=False)

    @property
    def is_empty(self) -> bool:
        return not (self.diff or self.writes or self.copied)


class SchemaLine(NamedTuple):
    #: The table, view, function, type or sequence that it belongs to.
    owner: str
    part: int
    text: str


@action("change tables", role=StaffRole.MEMBER, limited=True)
def plan_schema(app: str, script: str, *, by: Actor) -> SchemaPlan:
    by.require_app(app)
    try:
        with queries.scripting(by, f"Plan {app}") as runner:
            # To build the app anew is to rename it first, which would take it past the limit.
            is_compared = catalog.app_exists(runner.connection, app) and not by.is_limited
            planned = _run(runner, app, script)
            after = _describe(runner.connection, app)
            raise psycopg.Rollback
    except ScriptFailed as failure:
        if is_compared and (differences := _drift_behind_failure(app, script, by)):
            raise Refusal(f"{failure}\n{differences}", code=failure.code, **failure.facts) from None
        raise
    # Afterwards, so that the plan's locks on live tables are not held meanwhile.
    try:
        drift = _compare(after, _build(app, script, by)) if is_compared else []
    except Refusal as refusal:
        drift = [f"not compared, because the file could not be run on an empty {app}: {refusal}"]
    return replace(planned, drift=drift)


@action("change tables", role=StaffRole.MEMBER, limited=True)
def apply_schema(approved: SchemaPlan, script: str, *, by: Actor) -> int | None:
    """Apply the script if it still does what was approved. None if someone else just has."""
    by.require_app(approved.app)
    with queries.scripting(by, f"Apply {approved.app}/schema.sql") as runner:
        done = _run(runner, approved.app, script)
        if done.is_empty:
            raise psycopg.Rollback
        if done != approved:
            raise Outdated(f"{approved.app} has changed since the plan was made. Run this again.")
        return runner.change.id
    return None


def open_for(home: Home, app: str) -> BinaryIO:
    """Follow no link on the way, or the agent could have the operator read any file for it."""
    home.require()
    if "/" in app or app in (".", ".."):
        raise Refusal(f"{app} cannot be a folder in apps/. Name the file with --file.")
    path = home.workspace / "apps" / app / "schema.sql"
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with ExitStack() as opened:
        descriptor = None
        try:
            for part in (str(home.workspace), *path.relative_to(home.workspace).parts):
                descriptor = os.open(part, flags, dir_fd=descriptor)
                opened.callback(os.close, descriptor)
        except FileNotFoundError:
            raise Refusal(f"{path} does not exist. Write it, or name a file with --file.") from None
        except OSError as error:
            raise Refusal(
                f"{path} cannot be read, or is behind a link: {error.strerror}."
            ) from None
        assert descriptor is not None
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise Refusal(f"{path} is not an ordinary file.")
        # The opener gives the file its name, for messages.
        return open(path, "rb", opener=lambda *_: os.dup(descriptor))


def drift_report(app: str, drift: list[str]) -> str:
    heading = f"{app} has drifted from schema.sql, in ways that applying the file does not mend:"
    way_out = "Change the file to match, or add the statements to it that put the database right."
    return f"{_listed(heading, drift)}\n{way_out}"


def _run(runner: ScriptRunner, app: str, script: str) -> SchemaPlan:
    connection = runner.connection
    # One lock for all apps, since a script may reach into another and the diff covers them all.
    catalog.lock_app(connection, "*")
    before = _definition(connection)
    _execute(runner, app, script)
    diff = unified_diff(before, _definition(connection), "now", "schema.sql", n=0, lineterm="")
    lines = [line for line in diff if not line.startswith("@@")]
    writes = [write for (write,) in connection.execute(_ROWS_WRITTEN, [runner.change.id])]
    return SchemaPlan(app, "\n".join(lines), writes, queries.copied_in(runner.change))


def _execute(runner: ScriptRunner, app: str, script: str) -> None:
    connection = runner.connection
    catalog.ensure_app(connection, app, run=runner.run_as_owner)
    connection.execute(sql.SQL("SET LOCAL search_path = {}").format(sql.Identifier(app)))
    try:
        with connection.transaction():  # So that an error can still be worded for its reader.
            runner.run(script)
    except psycopg.Error as error:
        at = runner.position_of(error)
        line = f", line {script.count(chr(10), 0, at) + 1}" if at is not None else ""
        fault = QueryFailed(error, exposure.withholding(connection, error, by=runner.change.by))
        raise ScriptFailed(f"schema.sql{line}: {fault}", code=fault.code, **fault.facts) from None


def _definition(connection: Connection) -> list[str]:
    connection.execute("SET LOCAL search_path = ''")
    return [line for text, *_ in connection.execute(DEFINITION) for line in text.splitlines()]


def _describe(connection: Connection, app: str) -> set[SchemaLine]:
    """The app's schema as this transaction sees it, without the order of columns."""
    with pinned(connection):
        [schema] = next(connection.execute("SELECT quote_ident(%s)", [app]))
        return {
            SchemaLine(owner, part, text.strip())
            for text, owner, part in connection.execute(DEFINITION)
            if owner.startswith(f"{schema}.")
        }


def _build(app: str, script: str, by: Actor) -> set[SchemaLine]:
    """What the script makes of the app when it has no schema. Nothing is kept."""
    with queries.scripting(by, f"Check {app} for drift", seconds=BUILD_SECONDS) as runner:
        catalog.lock_app(runner.connection, "*")
        if catalog.app_exists(runner.connection, app):
            # This locks none of its tables, and other sessions go on seeing the old name.
            names = sql.Identifier(app), sql.Identifier(f"aside_{secrets.token_hex(8)}")
            runner.run_as_owner(sql.SQL("ALTER SCHEMA {} RENAME TO {}").format(*names).as_string())
        _execute(runner, app, script)
        built = _describe(runner.connection, app)
        raise psycopg.Rollback
    return built


def _drift_behind_failure(app: str, script: str, by: Actor) -> str:
    """For a file that fails on the live app: the differences, if it runs on an empty one."""
    try:
        built = _build(app, script, by)
    except Refusal:
        return ""
    with connections.reading() as connection:
        differences = _compare(_describe(connection, app), built)
    heading = f"The file does run on an empty {app}, and the database differs from what it builds:"
    return _listed(heading, differences) if differences else ""


def _compare(live: set[SchemaLine], built: set[SchemaLine]) -> list[str]:
    """A table that only one side has is named once, without its columns."""
    in_both = {line.owner for line in live} & {line.owner for line in built}
    lone_tables = {line.owner for line in live ^ built if line.part == _RELATION} - in_both
    return [
        f"only in {'the database' if line in live else 'schema.sql'}: {_named(line)}"
        for line in sorted(live ^ built)
        if line.part == _RELATION or line.owner not in lone_tables
    ]


def _listed(heading: str, drift: list[str]) -> str:
    return "\n  ".join([heading, *(each.replace("\n", "\n      ") for each in drift)])


def _named(line: SchemaLine) -> str:
    return f"{line.text} on {line.owner}" if line.text.startswith("constraint ") else line.text
