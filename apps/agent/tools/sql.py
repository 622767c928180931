"""Tools that run the agent's SQL."""

from typing import Annotated, Literal

from pydantic import Field

from apps.agent import advice, conversation, exposure, outside
from apps.agent.tools.base import Rows
from apps.analytics import querying as analytics
from apps.analytics.events import SIGNALS
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.tables import querying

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
    A confidential, restricted or unlabelled column comes as placeholders, equal for equal values:
    count, group and join by it freely. If you need its values, use `ask_to_see`.
    """
    by = conversation.actor()
    if database == "console_db":
        exposure.mark_statements(sql)
        return Rows.of(querying.read(sql, by=by, limit=limit))
    if database == "analytics":
        from_visitors = SIGNALS.name in sql.lower()
        exposure.mark_statements(sql, of_events=True)
        return Rows.of(analytics.read(sql, by=by, limit=limit), untrusted=from_visitors)
    from_visitors = database == "console_site_db"
    conversation.mark_read("internal" if from_visitors else "public")
    return Rows.of(outside.read(Database(database), sql, limit=limit), untrusted=from_visitors)


def write(
    sql: Annotated[str, Field(description="Any number of statements, run as one transaction.")],
    database: Annotated[str, Field(description="Only console_db can be written.")] = "console_db",
    limit: Limit = 100,
) -> Written:
    """Change internal tables with SQL: INSERT, UPDATE, DELETE, CREATE TABLE and so on.

    Returns the last statement's rows, and a `change` that `undo` takes back. Masked columns can
    be given new values, and compared with a placeholder, but not copied.
    """
    if database != Database.CONSOLE:
        raise Refusal(f"The agent writes only to the internal tables. {advice.PUBLISHING}")
    exposure.mark_statements(sql)
    done = querying.write(sql, by=conversation.actor(), limit=limit)
    return Written.of(done, summary=f"{'; '.join(done.statuses[-20:])}.", change=done.change)
