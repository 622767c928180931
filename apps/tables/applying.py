"""Schema as code: planning and applying an app's `schema.sql`.

A plan is a real run that is rolled back, so it shows what PostgreSQL would do and not a guess.
"""

from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path

import psycopg
from psycopg import sql

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import altering, querying, schemas
from apps.tables.masks import exposure
from apps.tables.scripts import ScriptRunner

DEFINITION = Path(__file__).with_name("definition.sql").read_text()

_ROWS_WRITTEN = """
    SELECT lower(operation) || ' ' || sum(row_count) || ' row(s) in ' || name
    FROM bulkhead.chunk JOIN bulkhead.relation r ON r.id = relation_id
    WHERE change_id = %s AND (operation, side) <> ('UPDATE', 'new')
    GROUP BY name, operation ORDER BY name, operation
"""


@dataclass(frozen=True)
class Plan:
    app: str
    #: A unified diff of the schema.
    diff: str
    #: What it does to the rows of tables that exist already.
    writes: list[str]
    #: The tables that lose data, of which a copy goes to the trash.
    copied: list[str]

    @property
    def is_empty(self) -> bool:
        return not (self.diff or self.writes or self.copied)


def plan(app: str, script: str, *, by: Actor) -> Plan:
    with querying.scripting(by, f"Plan {app}") as runner:
        planned = _run(runner, app, script, by)
        raise psycopg.Rollback
    return planned


def apply(approved: Plan, script: str, *, by: Actor) -> int | None:
    """Apply the script if it still does what was approved. None if someone else just has."""
    with querying.scripting(by, f"Apply {approved.app}/schema.sql") as runner:
        done = _run(runner, approved.app, script, by)
        if done.is_empty:
            raise psycopg.Rollback
        if done != approved:
            raise Refusal(f"{approved.app} has changed since the plan was made. Run this again.")
        return runner.change.id
    return None


def _run(runner: ScriptRunner, app: str, script: str, by: Actor) -> Plan:
    connection = runner.connection
    # One lock for all apps, since a script may reach into another and the diff covers them all.
    schemas.lock(connection, "*")
    before = _definition(connection)
    schemas.ensure(connection, app, run=runner.run_as_owner)
    connection.execute(sql.SQL("SET LOCAL search_path = {}").format(sql.Identifier(app)))
    try:
        copied = altering.run_keeping_copies(runner, script)
    except psycopg.Error as error:
        at = runner.position_of(error)
        line = f", line {script.count(chr(10), 0, at) + 1}" if at is not None else ""
        raise Refusal(f"schema.sql{line}: {exposure.explain(connection, error, by=by)}") from None
    diff = unified_diff(before, _definition(connection), "now", "schema.sql", n=0, lineterm="")
    lines = [line for line in diff if not line.startswith("@@")]
    writes = [write for (write,) in connection.execute(_ROWS_WRITTEN, [runner.change.id])]
    return Plan(app, "\n".join(lines), writes, copied)


def _definition(connection: Connection) -> list[str]:
    connection.execute("SET LOCAL search_path = ''")
    return [line for (text,) in connection.execute(DEFINITION) for line in text.splitlines()]
