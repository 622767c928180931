"""`analytics sql`, for the command and for the agent's tool."""

from apps.analytics import engines
from apps.core.actors import Actor
from apps.tables.connections import READ_SECONDS
from apps.tables.queries import DEFAULT_ROWS, QueryResult


def read(
    query: str, *, by: Actor, limit: int = DEFAULT_ROWS, seconds: float = READ_SECONDS
) -> QueryResult:
    """Run one statement that only reads, in the dialect of the engine that is in force."""
    return engines.current().read(query, by=by, limit=limit, seconds=seconds)
