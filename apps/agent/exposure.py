"""How closed the data is that SQL reads. It guards against accidents, not against a shell."""

import re
from collections.abc import Iterable

from psycopg import errors

from apps.agent import conversation
from apps.analytics import engines, events, inventory
from apps.analytics import querying as analytics
from apps.core.surfaces import Role
from apps.publishing.gate.survey import Survey
from apps.store import taint
from apps.tables import querying, sessions
from apps.tables.catalog import Column, Label
from apps.tables.references import QueryReferences

_COUNT = re.compile(r"\(\s*\*\s*\)")
_RETURNING = re.compile(r"\breturning\b", re.IGNORECASE)


def read(query: str, *, limit: int) -> querying.Result:
    """The reporter's grants say whether it is confidential. Its names only refine that."""
    seems = named_in(query)
    conversation.mark_read("public" if seems == "public" else "internal")
    try:
        return querying.read(query, limit=limit, role=Role.REPORTER)
    except sessions.QueryFailed as failure:
        if not isinstance(failure.error, errors.InsufficientPrivilege):
            raise
    conversation.mark_read("restricted" if seems == "restricted" else "confidential")
    return querying.read(query, limit=limit)


def read_events(query: str, *, limit: int) -> querying.Result:
    """ClickHouse has no column grants, so the names alone must tell."""
    reach, engine = QueryReferences(query), engines.current()
    columns = [
        column
        for name in engine.tables().keys() & reach.names
        for column in inventory.table(engine, name).columns
        if column.name in reach.names or "*" in _COUNT.sub("", query)
    ]
    conversation.mark_read(highest(columns))
    conversation.mark_read(named_in(query))
    return analytics.read(query, limit=limit)


def named_in(statements: str) -> taint.Label:
    """The highest label of the columns that the text names, or takes with a whole row."""
    survey = Survey.take()
    reach = survey.reach(_RETURNING.sub("SELECT", statements))
    return highest(
        column
        for table in survey.tables
        if reach.mentions(table)
        for column in (
            table.columns if reach.takes_whole_rows(table) else reach.named_columns(table)
        )
    )


def highest(columns: Iterable[Column | events.Column]) -> taint.Label:
    """A column that SQL made may be a copy of anything."""
    found = {"confidential" if c.label is Label.UNLABELLED else str(c.label) for c in columns}
    return next((label for label in reversed(taint.LABELS) if label in found), "public")
