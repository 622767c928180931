"""Opening an app's `schema.sql` in the agent's workspace."""

import os
import secrets
import stat
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from difflib import unified_diff
from functools import partial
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
from apps.tables.connections import ScriptRunner
from apps.tables.masks import exposure
from apps.tables.masks.exposure import pinned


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


@action("change tables", role=StaffRole.MEMBER)
def plan_schema(app: str, script: str, *, by: Actor) -> SchemaPlan:
    build = partial(_execute, app=app, script=script, by=by)
    try:
        with queries.scripting(by, f"Plan {app}") as runner:
            is_new = not catalog.app_exists(runner.connection, app)
            planned = _run(runner, app, script, by)
            after = describe(runner.connection, app)
            raise psycopg.Rollback
    except ScriptFailed as failure:
        if not is_new and (differences := behind_failure(app, build, by=by)):
            raise Refusal(f"{failure}\n{differences}") from None
        raise
    # Afterwards, so that the plan's locks on live tables are not held meanwhile.
    return planned if is_new else replace(planned, drift=_find_drift(app, after, build, by=by))


@action("change tables", role=StaffRole.MEMBER)
def apply_schema(approved: SchemaPlan, script: str, *, by: Actor) -> int | None:
    """Apply the script if it still does what was approved. None if someone else just has."""
    with queries.scripting(by, f"Apply {approved.app}/schema.sql") as runner:
        done = _run(runner, approved.app, script, by)
        if done.is_empty:
            raise psycopg.Rollback
        if done != approved:
            raise Outdated(f"{approved.app} has changed since the plan was made. Run this again.")
        return runner.change.id
    return None


def _run(runner: ScriptRunner, app: str, script: str, by: Actor) -> SchemaPlan:
    connection = runner.connection
    # One lock for all apps, since a script may reach into another and the diff covers them all.
    catalog.lock_app(connection, "*")
    before = _definition(connection)
    _execute(runner, app, script, by)
    diff = unified_diff(before, _definition(connection), "now", "schema.sql", n=0, lineterm="")
    lines = [line for line in diff if not line.startswith("@@")]
    writes = [write for (write,) in connection.execute(_ROWS_WRITTEN, [runner.change.id])]
    return SchemaPlan(app, "\n".join(lines), writes, queries.copied_in(runner.change))


def _execute(runner: ScriptRunner, app: str, script: str, by: Actor) -> None:
    connection = runner.connection
    catalog.ensure_app(connection, app, run=runner.run_as_owner)
    connection.execute(sql.SQL("SET LOCAL search_path = {}").format(sql.Identifier(app)))
    try:
        with connection.transaction():  # So that an error can still be worded for its reader.
            runner.run(script)
    except psycopg.Error as error:
        at = runner.position_of(error)
        line = f", line {script.count(chr(10), 0, at) + 1}" if at is not None else ""
        fault = exposure.explain(connection, error, by=by)
        raise ScriptFailed(f"schema.sql{line}: {fault}") from None


def _definition(connection: Connection) -> list[str]:
    connection.execute("SET LOCAL search_path = ''")
    return [line for text, *_ in connection.execute(DEFINITION) for line in text.splitlines()]


DEFINITION = Path(__file__).with_name("definition.sql").read_text()
#: Other changes of the app's schema wait for the build, so it may not take longer.
BUILD_SECONDS = 60
#: The `part` in definition.sql of a table or view itself. Its columns and so on come after it.
_RELATION = 1


class SchemaLine(NamedTuple):
    #: The table, view, function, type or sequence that it belongs to.
    owner: str
    part: int
    text: str


def describe(connection: Connection, app: str) -> set[SchemaLine]:
    """The app's schema as this transaction sees it, without the order of columns."""
    with pinned(connection):
        [schema] = next(connection.execute("SELECT quote_ident(%s)", [app]))
        return {
            SchemaLine(owner, part, text.strip())
            for text, owner, part in connection.execute(DEFINITION)
            if owner.startswith(f"{schema}.")
        }


def _build(app: str, run: Callable[[ScriptRunner], object], *, by: Actor) -> set[SchemaLine]:
    """What `run` makes of the app when it has no schema. Nothing is kept."""
    with queries.scripting(by, f"Check {app} for drift", seconds=BUILD_SECONDS) as runner:
        catalog.lock_app(runner.connection, "*")
        if catalog.app_exists(runner.connection, app):
            # This locks none of its tables, and other sessions go on seeing the old name.
            names = sql.Identifier(app), sql.Identifier(f"aside_{secrets.token_hex(8)}")
            runner.run_as_owner(sql.SQL("ALTER SCHEMA {} RENAME TO {}").format(*names).as_string())
        run(runner)
        built = describe(runner.connection, app)
        raise psycopg.Rollback
    return built


def _find_drift(
    app: str, live: set[SchemaLine], run: Callable[[ScriptRunner], object], *, by: Actor
) -> list[str]:
    """The differences. A file that cannot be built counts as one, since nothing is then known."""
    try:
        return compare(live, _build(app, run, by=by))
    except Refusal as refusal:
        return [f"not compared, because the file could not be run on an empty {app}: {refusal}"]


def behind_failure(app: str, run: Callable[[ScriptRunner], object], *, by: Actor) -> str:
    """For a file that fails on the live app: the differences, if it runs on an empty one."""
    try:
        built = _build(app, run, by=by)
    except Refusal:
        return ""
    with connections.reading() as connection:
        differences = compare(describe(connection, app), built)
    heading = f"The file does run on an empty {app}, and the database differs from what it builds:"
    return _listed(heading, differences) if differences else ""


def compare(live: set[SchemaLine], built: set[SchemaLine]) -> list[str]:
    """A table that only one side has is named once, without its columns."""
    in_both = {line.owner for line in live} & {line.owner for line in built}
    lone_tables = {line.owner for line in live ^ built if line.part == _RELATION} - in_both
    return [
        f"only in {'the database' if line in live else 'schema.sql'}: {_named(line)}"
        for line in sorted(live ^ built)
        if line.part == _RELATION or line.owner not in lone_tables
    ]


def drift_report(app: str, drift: list[str]) -> str:
    heading = f"{app} has drifted from schema.sql, in ways that applying the file does not mend:"
    way_out = "Change the file to match, or add the statements to it that put the database right."
    return f"{_listed(heading, drift)}\n{way_out}"


def _listed(heading: str, drift: list[str]) -> str:
    return "\n  ".join([heading, *(each.replace("\n", "\n      ") for each in drift)])


def _named(line: SchemaLine) -> str:
    return f"{line.text} on {line.owner}" if line.text.startswith("constraint ") else line.text
