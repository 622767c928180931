"""The engine for millions of rows."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import TYPE_CHECKING, Any

from clickhouse_driver import Client
from django.conf import settings

from apps.analytics.clickhouse import connection, deleting, querying, tables
from apps.analytics.engines.base import Engine
from apps.analytics.events import SIGNALS, EventTable
from apps.analytics.models import EngineName
from apps.analytics.rollups import statements
from apps.analytics.rollups.plans import Plan
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.tables.queries import QueryResult

if TYPE_CHECKING:
    from polars import DataFrame

#: The server runs one query of an id at a time. So nobody counts, or sends again, while it is
#: still writing the batch of a worker that died.
SIGNALS_QUERY_ID = "bulkhead-signals"


class ClickHouse(Engine):
    name = EngineName.CLICKHOUSE

    def connect(self) -> AbstractContextManager[Client]:
        return connection.connect(settings.HOME, settings.SURFACE)

    def tables(self) -> dict[str, EventTable]:
        with self.connect() as client:
            return {name: layout.table for name, layout in tables.layouts(client).items()}

    def count(self, name: str) -> int:
        with self.connect() as client:
            return tables.count(client, name)

    def read(self, query: str, *, by: Actor, limit: int, seconds: float) -> QueryResult:
        return querying.read(query, by=by, limit=limit, seconds=seconds)

    def aggregate(self, plan: Plan) -> list[Sequence[Any]]:
        with self.connect() as client:
            _require_native(client, plan)
            return list(client.execute(statements.for_clickhouse(plan)))

    def last_signal(self) -> int:
        with self.connect() as client:
            rows = client.execute("SELECT max(id) FROM signals", query_id=SIGNALS_QUERY_ID)
        return int(rows[0][0])

    def add_signals(self, frame: "DataFrame") -> None:
        from apps.analytics.clickhouse import loading  # It loads Polars.

        with self.connect() as client:
            layout, values = loading.encode(tables.Layout.narrowest(SIGNALS), frame)
            loading.insert(client, layout, values, query_id=SIGNALS_QUERY_ID)

    def delete_signals(self, before: datetime) -> None:
        layout = tables.Layout.narrowest(SIGNALS)
        old = deleting.before(layout.stored("occurred_at"), before.isoformat())
        with self.connect() as client:
            deleting.delete(client, layout, old)


def _require_native(client: Client, plan: Plan) -> None:
    name = plan.table.name
    layout = tables.layouts(client).get(name)
    for column in plan.columns:
        stored = layout.find(column.name) if layout else None
        if stored is None:
            raise Refusal(f"{name} has yet to get {column.name}. Try again in a minute.")
        if stored.form is not column.kind:
            raise Refusal(
                f"{name}.{column.name} has values that ClickHouse can hold only as text, so it "
                "cannot compute with them. Correct those values, and load the table again."
            )
