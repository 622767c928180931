"""Whether a table would gain enough from ClickHouse to be worth a second server."""

import time
from dataclasses import dataclass

from psycopg import sql

from apps.analytics import engines, frames
from apps.analytics.engines.postgres import relation
from apps.analytics.events import APP, TIMES, EventTable, Kind, parse_name
from apps.analytics.models import EngineName, Follower
from apps.core.errors import Refusal
from apps.tables import catalog, connections
from apps.tables.names import TableName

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
    ids = [each for each in table.columns if each.kind is Kind.INTEGER] or table.columns
    query = sql.SQL("SELECT {}::date, count(*), count(DISTINCT {}) FROM {} GROUP BY 1")
    return query.format(times[0] if times else None, frames.expression(ids[-1]), source).as_string()
