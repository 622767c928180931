"""What people and the agent can ask of the event tables and their roll-ups."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace

from psycopg import sql

from apps.analytics import engines, followers, labels, postgres
from apps.analytics.clickhouse import tables
from apps.analytics.engines import ClickHouse, Engine, relation
from apps.analytics.events import (
    APP,
    SIGNALS,
    TIMES,
    ColumnKind,
    EventColumn,
    EventTable,
    parse_name,
)
from apps.analytics.models import EngineName, Follower, Rollup
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.retention import binding
from apps.store import lineage
from apps.tables import catalog, connections, screening, trash
from apps.tables import labels as table_labels
from apps.tables.catalog import Label
from apps.tables.connections import READ_SECONDS
from apps.tables.names import ColumnName, TableName
from apps.tables.queries import DEFAULT_ROWS, QueryResult


@dataclass(frozen=True)
class EventTableSummary:
    name: str
    rows: int
    follows: str | None
    columns: tuple[EventColumn, ...]


def listing() -> list[EventTableSummary]:
    screening.screen()
    engine, sources = engines.current(), dict(Follower.objects.values_list("name", "source"))
    return [
        EventTableSummary(
            name, engine.count(name), sources.get(name), _as_read(engine, found).columns
        )
        for name, found in engine.tables().items()
    ]


def _as_read(engine: Engine, found: EventTable) -> EventTable:
    """On PostgreSQL a followed table is a view, which has no labels of its own."""
    follower = Follower.objects.filter(name=found.name).first()
    if follower and not isinstance(engine, ClickHouse):
        with suppress(NotFound):
            return EventTable.like(found.name, followers.source_of(follower))
    return labels.in_force(found)


def label(name: str, column: str, level: Label, *, by: Actor) -> None:
    by.require(StaffRole.ADMIN, "label an event table")
    with engines.lock_table(name):
        followers.require_own(name)
        engine = engines.current()
        found = engine.table(name).column(column)
        if not isinstance(engine, ClickHouse):
            table_labels.label_column(ColumnName(TableName(APP, name), column), level, by=by)
            return
        with engine.connect() as client:
            # Only a verdict that a person has overruled is not held against later files.
            overrules = found.label.is_above(Label.INTERNAL) or not found.judged_by
            judged = replace(
                found, label=level, judged_by="person" if overrules else found.judged_by
            )
            labels.store(client, tables.layouts(client)[name], judged)


def has_no_other_copy(name: str) -> bool:
    """Whether dropping or replacing it would be for good."""
    engine = engines.current()
    if follower := Follower.objects.filter(name=name).first():
        with suppress(NotFound):
            followers.source_of(follower)
            return False
    return isinstance(engine, ClickHouse) and name != SIGNALS.name and name in engine.tables()


def drop(name: str, *, by: Actor) -> None:
    by.require(StaffRole.ADMIN, "drop an event table")
    with engines.lock_table(name):
        if rollup := Rollup.objects.filter(definition__table=name).first():
            raise Refusal(f"The roll-up {rollup} reads {name}. Remove it first.")
        engine = engines.current()
        if follower := Follower.objects.filter(name=name).first():
            followers.stop(engine, follower, by=by)
            return
        followers.require_own(name)
        engine.table(name)
        if isinstance(engine, ClickHouse):
            with engine.connect() as client:
                tables.drop(client, name)
            lineage.record_move(TableName(APP, name))
            binding.orphan(TableName(APP, name))
        else:
            trash.drop_table(TableName(APP, name), by=by)


# `analytics sql`, for the command and for the agent's tool.


def read(
    query: str, *, by: Actor, limit: int = DEFAULT_ROWS, seconds: float = READ_SECONDS
) -> QueryResult:
    """Run one statement that only reads, in the dialect of the engine that is in force."""
    return engines.current().read(query, by=by, limit=limit, seconds=seconds)


# Whether a table would gain enough from ClickHouse to be worth a second server.

MANY_ROWS = 1_000_000
SLOW_SECONDS = 2
PATIENCE_SECONDS = 20
_SIZE = """
    SELECT sum(pg_total_relation_size(relid))::bigint, sum(greatest(reltuples, 0))::bigint
    FROM (SELECT relid FROM pg_partition_tree(%(name)s) WHERE isleaf
          UNION SELECT %(name)s::regclass) AS parts
    JOIN pg_class ON oid = relid AND relkind <> 'p'
"""


@dataclass(frozen=True)
class Advice:
    table: str
    rows: int
    bytes: int
    query: str
    seconds: float
    #: False if the query was stopped, in which case `rows` is the planner's estimate.
    finished: bool
    worth_it: bool
    verdict: str


def advise(text: str) -> Advice:
    """Time a typical roll-up of an event table or an app table, on PostgreSQL."""
    table, source = _find(text)
    if not table.columns:
        raise Refusal(f"{table.name} has no columns, so there is nothing to roll up.")
    query = _typical(table, source)
    with connections.reading() as connection:
        size, rows = next(connection.execute(_SIZE, {"name": source.as_string()}))
    began, finished = time.monotonic(), True
    try:
        with connections.reading(seconds=PATIENCE_SECONDS) as connection:
            rows = sum(row[1] for row in connection.execute(query))
    except Refusal:
        if time.monotonic() - began < PATIENCE_SECONDS:
            raise
        finished = False
    seconds, rows = round(time.monotonic() - began, 2), rows or 0
    worth_it = not finished or (rows >= MANY_ROWS and seconds >= SLOW_SECONDS)
    took = f"{'took' if finished else 'was stopped after'} {seconds:g} s"
    facts = f"{table.name} has {rows:,} rows in {(size or 0) / 1e6:,.1f} MB"
    verdict = f"{facts}, and a daily roll-up {took}. {_conclusion(worth_it)}"
    return Advice(table.name, rows, size or 0, query, seconds, finished, worth_it, verdict)


def _conclusion(worth_it: bool) -> str:
    if worth_it:
        return "A move is worth it: run `bulkhead analytics enable --reason TEXT`."
    return (
        f"Stay on PostgreSQL. A second server pays off from about {MANY_ROWS:,} rows, once such a "
        f"query takes {SLOW_SECONDS} s."
    )


def _find(text: str) -> tuple[EventTable, sql.Identifier]:
    if "." not in text.removeprefix(f"{APP}."):
        name, engine = parse_name(text), engines.current()
        if not (follower := Follower.objects.filter(name=name).first()):
            table = engine.table(name)
            if engine.name is EngineName.CLICKHOUSE:
                raise Refusal(f"{name} is in ClickHouse already.")
            return table, relation(name)
        text = follower.source
    with connections.reading() as connection:
        found = catalog.table(connection, TableName.parse(text))
    return EventTable.like(str(found.name), found), found.name.sql


def _typical(table: EventTable, source: sql.Identifier) -> str:
    """The rows of each day, and the distinct values of the last column that could be an id."""
    times = [sql.Identifier(each.name) for each in table.columns if each.kind in TIMES]
    ids = [each for each in table.columns if each.kind is ColumnKind.INTEGER] or table.columns
    query = sql.SQL("SELECT {}::date, count(*), count(DISTINCT {}) FROM {} GROUP BY 1")
    return query.format(
        times[0] if times else None, postgres.expression(ids[-1]), source
    ).as_string()
