"""The default engine. Users' event tables are the app tables of the app `analytics`."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django import db
from django.db.models import Max
from psycopg import errors, sql

from apps.analytics import frames
from apps.analytics.engines.base import Engine
from apps.analytics.events import APP, SIGNALS, EventTable
from apps.analytics.models import EngineName, Signal
from apps.analytics.rollups import statements
from apps.analytics.rollups.plans import Plan
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.tables import catalog, connections, queries

if TYPE_CHECKING:
    from polars import DataFrame

SIGNALS_SCHEMA = "bulkhead_analytics"
DELETE_BATCH = 20_000


def relation(name: str) -> sql.Identifier:
    return sql.Identifier(SIGNALS_SCHEMA if name == SIGNALS.name else APP, name)


class Postgres(Engine):
    name = EngineName.POSTGRES

    def tables(self) -> dict[str, EventTable]:
        with connections.reading() as connection:
            own = [each for each in catalog.tables(connection) if each.name.app == APP]
        found = {each.name.name: EventTable.like(each.name.name, each) for each in own}
        return dict(sorted((found | {SIGNALS.name: SIGNALS}).items()))

    def count(self, name: str) -> int:
        with connections.reading(seconds=queries.MAX_SECONDS) as connection:
            query = sql.SQL("SELECT count(*) FROM {}").format(relation(name))
            return int(next(connection.execute(query))[0])

    def read(self, query: str, *, by: Actor, limit: int, seconds: float) -> queries.QueryResult:
        try:
            return queries.read_sql(
                query, by=by, limit=limit, seconds=seconds, schemas=[SIGNALS_SCHEMA, APP]
            )
        except Refusal as refusal:
            if isinstance(getattr(refusal.__cause__, "error", None), errors.ReadOnlySqlTransaction):
                raise Refusal(
                    f"`analytics sql` only reads. Change {APP}.NAME with `bulkhead sql --write`."
                ) from refusal
            raise

    def aggregate(self, plan: Plan) -> list[Sequence[Any]]:
        with connections.reading(seconds=queries.MAX_SECONDS) as connection:
            # AT TIME ZONE would take a zone such as CET for the abbreviation, which has no summer.
            connection.execute("SELECT set_config('timezone', %s, true)", [plan.zone])
            query = statements.for_postgres(plan, relation(plan.table.name))
            return list(connection.execute(query))

    def last_signal(self) -> int:
        return Signal.objects.aggregate(last=Max("id"))["last"] or 0

    def add_signals(self, frame: "DataFrame") -> None:
        with db.connections[Database.CONSOLE.alias].cursor() as cursor:
            frames.copy_in(cursor.cursor, relation(SIGNALS.name), [frame])

    def delete_signals(self, before: datetime) -> None:
        old = Signal.objects.filter(occurred_at__lt=before)
        while Signal.objects.filter(pk__in=old[:DELETE_BATCH]).delete()[0]:
            pass
