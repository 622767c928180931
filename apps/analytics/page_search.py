"""Event tables whose values are only in ClickHouse, for the gate's search of a page."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from django.conf import settings

from apps.analytics.clickhouse import connection
from apps.analytics.clickhouse.connection import ClickHouseError, literal
from apps.analytics.events import APP, NUMBERS, TIMES, ColumnKind, EventTable
from apps.core.errors import Refusal
from apps.publishing.gate import sources
from apps.publishing.gate.sources import Batches, SearchColumn, SearchSource

if TYPE_CHECKING:
    from apps.analytics.clickhouse.tables import TableLayout


#: A query's text may have 256 KB.
MAX_LISTED = 1000


class EventSource(SearchSource):
    def __init__(self, layout: "TableLayout", labelled: EventTable) -> None:
        self.layout, self.name = layout, f"{APP}.{layout.name}"
        self.columns = [
            SearchColumn(column.name, column.label, _form(column.kind))
            for column in labelled.columns
            if column.kind is not ColumnKind.BOOLEAN
        ]

    def read(
        self,
        column: SearchColumn,
        *,
        among: Collection[str] | None = None,
        beside: Sequence[SearchColumn] = (),
    ) -> Batches:
        value = self._text(column)
        conditions = [f"isNotNull({self.layout.stored(column.name).name})"]
        if among is not None:
            listed = list(map(literal, among))
            groups = (listed[n : n + MAX_LISTED] for n in range(0, len(listed), MAX_LISTED))
            conditions = [f"ifNull({value}, '') IN ({', '.join(group)})" for group in groups]
        texts = ", ".join([value, *map(self._text, beside)])
        rows = sources.BATCH // (1 + len(beside))
        try:
            with connection.connect(settings.HOME, settings.SURFACE) as client:
                for condition in conditions:
                    query = f"SELECT {texts} FROM {self.layout.sql} WHERE {condition}"
                    yield from client.execute_iter(query, chunk_size=rows)
        except ClickHouseError as failure:  # Its text could quote a value.
            raise Refusal(f"Reading {self.name} failed with code {failure.number}.") from failure

    def _text(self, column: SearchColumn) -> str:
        return f"substringUTF8({self.layout.stored(column.name).as_text}, 1, {column.length})"


def event_tables() -> Iterator[SearchSource]:
    """On PostgreSQL they are app tables, and so is the source of one that follows another."""
    if connection.find_address(settings.HOME) is None:
        return
    # Late, since most installations never get here.
    from apps.analytics import engines, labels
    from apps.analytics.clickhouse import tables
    from apps.analytics.models import Follower
    from apps.tables import catalog, connections

    if not isinstance(engine := engines.current(), engines.ClickHouse):
        return
    with engine.connect() as client:
        layouts = tables.layouts(client)
    with connections.reading() as reader:
        existing = [str(table.name) for table in catalog.tables(reader)]
    copies = set(Follower.objects.filter(source__in=existing).values_list("name", flat=True))
    own = (layout for name, layout in layouts.items() if name not in copies)
    yield from (EventSource(layout, labels.in_force(layout.table)) for layout in own)


def _form(kind: ColumnKind) -> Literal["text", "number", "date"]:
    return "number" if kind in NUMBERS else "date" if kind in TIMES else "text"


SOURCE = "ClickHouse", event_tables
