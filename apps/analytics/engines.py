"""The two engines that can hold the event tables, and the locks that their writers take."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django import db
from django.conf import settings
from django.db.models import Max
from psycopg import errors, sql

from apps.analytics import labels, postgres, rollup_plans
from apps.analytics.clickhouse import connection, tables
from apps.analytics.clickhouse.queries import read_clickhouse
from apps.analytics.events import APP, SIGNALS, EventTable
from apps.analytics.models import Choice, EngineName, StoredSignal
from apps.analytics.rollup_plans import RollupPlan
from apps.core import hints
from apps.core.actors import Actor
from apps.core.errors import NotFound, Refusal
from apps.core.locks import try_lock
from apps.core.surfaces import Database
from apps.tables import catalog, connections, queries
from apps.tables.queries import QueryResult

if TYPE_CHECKING:
    from clickhouse_driver import Client
    from polars import DataFrame

SIGNALS_SCHEMA = "bulkhead_analytics"
DELETE_BATCH = 20_000
#: The server runs one query of an id at a time. So nobody counts, or sends again, while it is
#: still writing the batch of a worker that died.
SIGNALS_QUERY_ID = "bulkhead-signals"
LOCK_WAIT_SECONDS = 120


class Engine(ABC):
    name: EngineName

    @abstractmethod
    def tables(self) -> dict[str, EventTable]: ...

    @abstractmethod
    def count(self, name: str) -> int: ...

    @abstractmethod
    def read(self, query: str, *, by: Actor, limit: int, seconds: float) -> QueryResult:
        """Run SQL that a person or the agent typed."""

    @abstractmethod
    def aggregate(self, plan: RollupPlan) -> list[Sequence[Any]]:
        """Rows of the bucket, the dimensions and the plan's terms, in any order."""

    @abstractmethod
    def last_signal(self) -> int:
        """The highest id that has arrived, once no batch is still on its way."""

    @abstractmethod
    def add_signals(self, frame: "DataFrame") -> None:
        """All of them, or none."""

    @abstractmethod
    def delete_signals(self, before: datetime) -> None: ...

    def table(self, name: str) -> EventTable:
        tables = self.tables()
        if name not in tables:
            raise NotFound(f"There is no event table {name}. There are {', '.join(tables)}.")
        return tables[name]


def relation(name: str) -> sql.Identifier:
    return sql.Identifier(SIGNALS_SCHEMA if name == SIGNALS.name else APP, name)


class Postgres(Engine):
    """The default. Users' event tables are the app tables of the app `analytics`."""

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
                way_out = f"Change {APP}.NAME with {hints.command('sql', '--write')}."
                raise Refusal(f"SQL on the event tables only reads. {way_out}") from refusal
            raise

    def aggregate(self, plan: RollupPlan) -> list[Sequence[Any]]:
        with connections.reading(seconds=queries.MAX_SECONDS) as connection:
            # AT TIME ZONE would take a zone such as CET for the abbreviation, which has no summer.
            connection.execute("SELECT set_config('timezone', %s, true)", [plan.zone])
            query = rollup_plans.for_postgres(plan, relation(plan.table.name))
            return list(connection.execute(query))

    def last_signal(self) -> int:
        return StoredSignal.objects.aggregate(last=Max("id"))["last"] or 0

    def add_signals(self, frame: "DataFrame") -> None:
        with db.connections[Database.CONSOLE.alias].cursor() as cursor:
            postgres.copy_in(cursor.cursor, relation(SIGNALS.name), [frame])

    def delete_signals(self, before: datetime) -> None:
        old = StoredSignal.objects.filter(occurred_at__lt=before)
        while StoredSignal.objects.filter(pk__in=old[:DELETE_BATCH]).delete()[0]:
            pass


class ClickHouse(Engine):
    """The engine for millions of rows."""

    name = EngineName.CLICKHOUSE

    def connect(self) -> AbstractContextManager["Client"]:
        return connection.connect(settings.HOME, settings.SURFACE)

    def tables(self) -> dict[str, EventTable]:
        with self.connect() as client:
            return {name: layout.table for name, layout in tables.layouts(client).items()}

    def count(self, name: str) -> int:
        with self.connect() as client:
            return tables.count(client, name)

    def read(self, query: str, *, by: Actor, limit: int, seconds: float) -> QueryResult:
        return read_clickhouse(query, by=by, limit=limit, seconds=seconds)

    def aggregate(self, plan: RollupPlan) -> list[Sequence[Any]]:
        with self.connect() as client:
            _require_native(client, plan)
            return list(client.execute(rollup_plans.for_clickhouse(plan)))

    def last_signal(self) -> int:
        with self.connect() as client:
            rows = client.execute("SELECT max(id) FROM signals", query_id=SIGNALS_QUERY_ID)
        return int(rows[0][0])

    def add_signals(self, frame: "DataFrame") -> None:
        from apps.analytics.clickhouse import loading  # It loads Polars.

        with self.connect() as client:
            layout, values = loading.encode(tables.TableLayout.narrowest(SIGNALS), frame)
            loading.insert(client, layout, values, query_id=SIGNALS_QUERY_ID)

    def delete_signals(self, before: datetime) -> None:
        layout = tables.TableLayout.narrowest(SIGNALS)
        old = tables.older_than(layout.stored("occurred_at"), before.isoformat())
        with self.connect() as client:
            tables.delete(client, layout, old)


def _require_native(client: "Client", plan: RollupPlan) -> None:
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


class Busy(Refusal):
    """Someone else is writing."""

    code = "busy"


def choice() -> Choice | None:
    return Choice.objects.order_by("pk").last()


def current() -> Engine:
    """A writer asks once it holds its lock, since the answer can change until then."""
    chosen = choice()
    return ClickHouse() if chosen and chosen.engine == EngineName.CLICKHOUSE else Postgres()


def lock_table(name: str, *, wait: bool = True) -> AbstractContextManager[None]:
    """One writer for each event table."""
    return _lock(f"analytics:{name}", "analytics", LOCK_WAIT_SECONDS if wait else 0)


def lock_all_tables() -> AbstractContextManager[None]:
    """No writer while the engine changes."""
    return _lock("analytics", "", LOCK_WAIT_SECONDS)


@contextmanager
def _lock(name: str, within: str, seconds: int) -> Iterator[None]:
    with try_lock(name, within=within, seconds=seconds) as taken:
        if not taken:
            raise Busy("An import, a cleanup or a move is under way. Try again later.")
        yield


def judge_waiting() -> list[str]:
    """Run the detector on the columns in ClickHouse that it has not seen."""
    if not isinstance(engine := current(), ClickHouse):
        return []
    notes = []
    with engine.connect() as client:
        for layout in labels.waiting(client):
            with suppress(Busy), lock_table(layout.name, wait=False):
                notes += labels.judge(client, layout.name)
    return notes
