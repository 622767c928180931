"""Tools that run the agent's SQL."""

from typing import Annotated, Literal

from pydantic import Field

from apps.agent import advice, conversation, exposure, outside
from apps.agent.tools.base import Rows
from apps.analytics.events import SIGNALS
from apps.core.actors import AGENT
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.tables import querying, sessions

Limit = Annotated[int, Field(ge=1, le=1_000, description="The most rows to return.")]


class Written(Rows):
    change: int


def query(
    sql: Annotated[str, Field(description="One SELECT.")],
    database: Literal["console_db", "site_db", "console_site_db", "analytics"] = "console_db",
    limit: Limit = 100,
) -> Rows:
    """Read with SQL. It changes nothing. Decimals and very large integers come as strings.

    console_db has the internal tables. site_db has what is published (site_page).
    console_site_db has what visitors sent (bridge_entry: slug, author, body, status, created_at).
    analytics has the event tables, in the dialect that `describe` names for "analytics".
    After reading a confidential column, this conversation can send less through connectors.
    """
    if database == "console_db":
        return Rows.of(exposure.read(sql, limit=limit))
    if database == "analytics":
        from_visitors = SIGNALS.name in sql.lower()
        return Rows.of(exposure.read_events(sql, limit=limit), untrusted=from_visitors)
    from_visitors = database == "console_site_db"
    conversation.mark_read("internal" if from_visitors else "public")
    return Rows.of(outside.read(Database(database), sql, limit=limit), untrusted=from_visitors)


def write(
    sql: Annotated[str, Field(description="Any number of statements, run as one transaction.")],
    database: Annotated[str, Field(description="Only console_db can be written.")] = "console_db",
    limit: Limit = 100,
) -> Written:
    """Change internal tables with SQL: INSERT, UPDATE, DELETE, CREATE TABLE and so on.

    Returns the last statement's rows, and a `change` that `undo` takes back.
    """
    if database != Database.CONSOLE:
        raise Refusal(f"The agent writes only to the internal tables. {advice.PUBLISHING}")
    seems = exposure.named_in(sql)
    try:
        done = querying.write(sql, by=AGENT, limit=limit)
    except sessions.QueryFailed:
        conversation.mark_read(seems)
        raise
    if done.rows:
        conversation.mark_read(seems)
    return Written.of(done, summary=f"{'; '.join(done.statuses[-20:])}.", change=done.change)
