"""How closed the data is that a conversation reads, which limits what it can send out."""

from collections.abc import Iterable

from apps.agent import conversation
from apps.analytics import engines, events, inventory
from apps.store import taint
from apps.tables import catalog, masks, sessions
from apps.tables.catalog import Column, Label
from apps.tables.names import ColumnName
from apps.tables.references import AppCode


def mark_statements(statements: str, *, of_events: bool = False) -> None:
    """Call it first, since even an error can quote a value. A placeholder counts as internal."""
    by = conversation.actor()
    with sessions.reading() as connection:
        references = AppCode.load_named(connection).references(statements)
        tables = [each for each in catalog.tables(connection) if each.name.name in references.names]
        revealed = masks.Mask.load(connection, by).revealed
    read: list[Column | events.Column] = [
        column
        for table in tables
        for column in (
            table.columns if references.takes_whole_rows(table) else references.named_columns(table)
        )
    ]
    if of_events:
        engine = engines.current()
        for name in engine.tables().keys() & references.names:
            read += inventory.table(engine, name).columns
    shown = [ColumnName.parse(name) for name in revealed]
    # A whole row can be taken in more ways than the text tells, so naming the table is enough.
    if any(column.table.name in references.names for column in shown):
        conversation.mark_read("confidential")
    conversation.mark_read("public" if highest(read) == "public" else "internal")


def highest(columns: Iterable[Column | events.Column]) -> taint.Label:
    """A column that SQL made may be a copy of anything."""
    found = {"confidential" if c.label is Label.UNLABELLED else str(c.label) for c in columns}
    return next((label for label in reversed(taint.LABELS) if label in found), "public")
