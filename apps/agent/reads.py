"""Marking an agent's conversation with the label of what it reads. A placeholder is internal.

For anyone but an agent, these do nothing.
"""

from collections.abc import Iterable

from apps.analytics import engines, events, followers
from apps.core.actors import Actor
from apps.store import installation, taint
from apps.store.records import SessionId
from apps.tables import catalog, connections, masks
from apps.tables.catalog import Column, Label, Table
from apps.tables.names import ColumnName
from apps.tables.sql_text import AppCode


def mark(label: Label, *, by: Actor) -> None:
    if by.is_agent:
        is_closed, is_public = label.is_above(Label.INTERNAL), label is Label.PUBLIC
        read: taint.Label = "confidential" if is_closed else "public" if is_public else "internal"
        taint.mark(installation.current(), SessionId(by.conversation), read)


def mark_tables(tables: Iterable[Table], *, by: Actor) -> None:
    """They are as `by` sees them, so only a view takes a query."""
    for table in tables if by.is_agent else ():
        if table.kind == "view":
            mark_statements(f"TABLE {table.name.sql.as_string()}", by=by)
            continue
        labels = (Label.INTERNAL if c.is_masked else c.label for c in table.columns)
        mark(catalog.highest(Label.PUBLIC, *filter(None, labels)), by=by)


def mark_statements(statements: str, *, by: Actor, of_events: bool = False) -> None:
    """Call it first, since even an error can quote a value."""
    if not by.is_agent:
        return
    with connections.reading() as connection:
        references = AppCode.load_named(connection).references(statements)
        tables = [each for each in catalog.tables(connection) if each.name.name in references.names]
        revealed = masks.Mask.load(connection, by).revealed
    read: list[Column | events.EventColumn] = [
        column
        for table in tables
        for column in (
            table.columns if references.takes_whole_rows(table) else references.named_columns(table)
        )
    ]
    if of_events:
        engine = engines.current()
        for name in engine.tables().keys() & references.names:
            read += followers.event_table(engine, name).columns
    shown = {ColumnName.parse(name).table.name for name in revealed}
    if is_cleared := not masks.sees_only_open(by):
        shown |= {table.name.name for table in tables if any(map(_is_confidential, table.columns))}
    # A whole row can be taken in more ways than the text tells, so naming the table is enough.
    may_reach = references.may_read_anything or any(map(_is_confidential, read))
    if shown & references.names or (is_cleared and may_reach):
        mark(Label.CONFIDENTIAL, by=by)
    is_public = all(column.label is Label.PUBLIC for column in read)
    mark(Label.PUBLIC if is_public else Label.INTERNAL, by=by)


def _is_confidential(column: Column | events.EventColumn) -> bool:
    return column.label in (Label.UNLABELLED, Label.CONFIDENTIAL)
