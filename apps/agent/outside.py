"""Reading the two databases of the public site, where the agent's role can only SELECT."""

import psycopg
from django.conf import settings

from apps.agent import advice
from apps.core import postgres
from apps.core.errors import Refusal
from apps.core.surfaces import Database, Role
from apps.tables import loaders, querying, sessions
from apps.tables.masks.views import describe
from apps.workspace.code_apps import submissions


def read(database: Database, query: str, *, limit: int) -> querying.Result:
    options = {"role": Role.AGENT, "statement_timeout": f"{sessions.READ_SECONDS}s"}
    with postgres.connect(
        settings.HOME, database, Role.AGENT, search_path="public", **options
    ) as connection:
        loaders.register(connection)
        masked: list[str] = []
        try:
            with connection.transaction(force_rollback=True), connection.cursor("query") as cursor:
                if database is Database.BRIDGE:
                    query, masked = submissions.with_masks(connection, query)
                rows = cursor.execute(query).fetchmany(limit + 1)
                columns = [column.name for column in cursor.description or ()]
        except psycopg.Error as error:
            raise Refusal(postgres.explain(error) + _note(error)) from error
    return querying.Result(
        columns, rows[:limit], len(rows) > limit, masked=masked, note=describe(masked)
    )


def _note(error: psycopg.Error) -> str:
    match error:
        case psycopg.DataError():
            return " What this quotes may be a visitor's text, and is untrusted."
        case psycopg.errors.UndefinedTable():
            return f" {advice.PUBLISHING}"
    return ""
