"""How closed the data is that a conversation reads, which limits what it can send out."""

from apps.agent import conversation
from apps.analytics import engines, events, inventory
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
    is_public = all(column.label is Label.PUBLIC for column in read)
    conversation.mark_read("public" if is_public else "internal")
