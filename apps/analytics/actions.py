"""What can be asked of the event tables. Imports and most of roll-ups have their own modules."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated

from django.conf import settings
from psycopg import sql
from pydantic import Field

from apps.analytics import engines, followers, labels, postgres, rollups, signals
from apps.analytics.analytics_requests import KIND, AnalyticsSource, NewFollower
from apps.analytics.clickhouse import tables
from apps.analytics.engines import ClickHouse, Engine, relation
from apps.analytics.events import APP, TIMES, ColumnKind, EventColumn, EventTable, parse_name
from apps.analytics.models import EngineName, Follower, Rollup
from apps.analytics.rollup_plans import MAX_DIMENSIONS, MAX_MEASURES, Bucket
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core import hints, schedules
from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import InvalidInput, NotFound, Refusal
from apps.publishing import takedowns
from apps.retention import binding
from apps.store import lineage
from apps.tables import catalog, connections, rises, screening, trash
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


@dataclass(frozen=True)
class AnalyticsStatus:
    engine: EngineName
    reason: str | None
    since: datetime | None
    tables: list[EventTableSummary]
    #: How many signals have yet to reach the engine.
    waiting: int


@dataclass(frozen=True)
class LabelledEvents:
    column: str
    label: Label
    notes: list[str]


@action("see the state of analytics")
def describe_analytics(*, by: Actor) -> AnalyticsStatus:
    choice = engines.choice()
    reason, since = (choice.reason, choice.at) if choice else (None, None)
    found = list_event_tables(by=by)
    return AnalyticsStatus(engines.current().name, reason, since, found, signals.waiting())


@action("list the event tables")
def list_event_tables(*, by: Actor) -> list[EventTableSummary]:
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


@action("read the event tables")
def query_events(
    query: str, limit: int = DEFAULT_ROWS, seconds: float = READ_SECONDS, *, by: Actor
) -> QueryResult:
    """Run one statement that only reads, in the dialect of the engine that is in force."""
    return engines.current().read(query, by=by, limit=limit, seconds=seconds)


@action("have a table followed", role=StaffRole.MEMBER)
def follow_table(source: str, table: str = "", *, by: Actor) -> followers.SyncResult | Request:
    """Anyone but an admin asks. If it follows the source already, it is brought up to date."""
    followed = TableName.parse(source)
    name, source = parse_name(table or followed.name), str(followed)
    if not by.has(StaffRole.ADMIN):
        wanted = AnalyticsSource(follow=NewFollower(source=source, name=name))
        return workflow.ask(KIND, wanted, by=by)
    with engines.lock_table(name):
        engine = engines.current()
        if not (follower := Follower.objects.filter(name=name, source=source).first()):
            followers.require_free(engine, name)
        synced = followers.catch_up(engine, follower or Follower(name, source, by=by.name), by=by)
    workflow.withdraw(f"sync:{name}", f"{by.name} had {name} follow {source}.", by=by)
    return synced


@action("declare a roll-up", role=StaffRole.MEMBER)
def add_rollup(
    name: str,
    table: str,
    time: str = "",
    bucket: Bucket = Bucket.DAY,
    timezone: str = "",
    dimensions: Annotated[tuple[str, ...], Field(max_length=MAX_DIMENSIONS)] = (),
    measures: Annotated[tuple[str, ...], Field(max_length=MAX_MEASURES)] = (),
    into: str = "",
    schedule: str = "",
    *,
    by: Actor,
) -> Rollup | Request:
    """Anyone but an admin asks."""
    table = parse_name(table)
    wanted = rollups.NewRollup(
        name=parse_name(name),
        table=table,
        time=time or rollups.only_time_column(followers.event_table(engines.current(), table)),
        bucket=bucket,
        timezone=timezone or settings.TIME_ZONE,
        dimensions=dimensions,
        measures=measures,
        target=into,
        cron=schedule and schedules.parse(schedule),
    )
    if not by.has(StaffRole.ADMIN):
        return workflow.ask(KIND, AnalyticsSource(rollup=wanted), by=by)
    rollup = rollups.add(wanted, by=by)
    workflow.withdraw(f"rollup:{rollup}", f"{by.name} added a roll-up of that name.", by=by)
    return rollup


@action("label an event table", role=StaffRole.ADMIN, agent=False)
def label_event_column(column: str, level: str, *, by: Actor) -> LabelledEvents:
    """Copies of its roll-ups rise with it, and pages that hold its values are taken down."""
    table, dot, name = column.strip().rpartition(".")
    if not dot:
        fault = f"{column!r} is not a name of the form NAME.COLUMN, such as clicks.ip."
        raise InvalidInput(fault, field="column")
    full_name = ColumnName(TableName(APP, parse_name(table)), name)
    label, mark = table_labels.parse(level), rises.latest()
    _set_label(full_name, label, by)
    rollups.pass_on_all_labels(by=by)
    notes = rises.consequences(rises.since(mark)) + takedowns.after_rise_elsewhere(full_name, label)
    return LabelledEvents(column, label, notes)


def _set_label(column: ColumnName, label: Label, by: Actor) -> None:
    table = column.table.name
    with engines.lock_table(table):
        followers.require_own(table)
        engine = engines.current()
        found = engine.table(table).column(column.name)
        if not isinstance(engine, ClickHouse):
            table_labels.label_column(column, label, by=by)
            return
        # Only a verdict that a person has overruled is not held against later files.
        overrules = found.label.is_above(Label.INTERNAL) or not found.judged_by
        judged = replace(found, label=label, judged_by="person" if overrules else found.judged_by)
        with engine.connect() as client:
            labels.store(client, tables.layouts(client)[table], judged)


@action("drop an event table", role=StaffRole.ADMIN, agent=False)
def drop_event_table(name: str, *, by: Actor, confirm: Confirm) -> str:
    """Of a table that follows another, only the copy or the view goes. It returns the name."""
    name = parse_name(name)
    with followers.locked_for_loss(name, confirm):
        if rollup := Rollup.objects.filter(definition__table=name).first():
            raise Refusal(f"The roll-up {rollup} reads {name}. Remove it first.")
        engine = engines.current()
        if follower := Follower.objects.filter(name=name).first():
            followers.stop(engine, follower, by=by)
            return name
        followers.require_own(name)
        engine.table(name)
        if isinstance(engine, ClickHouse):
            with engine.connect() as client:
                tables.drop(client, name)
            lineage.record_move(TableName(APP, name))
            binding.orphan(TableName(APP, name), by=by)
        else:
            trash.drop_table(TableName(APP, name), by=by)
    return name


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


@action("time a roll-up")
def advise_on_table(name: str, *, by: Actor) -> Advice:
    """Time a typical roll-up of an event table or an app table, on PostgreSQL."""
    table, source = _find(name)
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
    conclusion = (
        f"A move is worth it: run {hints.command('analytics enable', '--reason TEXT')}."
        if worth_it
        else f"Stay on PostgreSQL. A second server pays off from about {MANY_ROWS:,} rows, once "
        f"such a query takes {SLOW_SECONDS} s."
    )
    verdict = f"{facts}, and a daily roll-up {took}. {conclusion}"
    return Advice(table.name, rows, size or 0, query, seconds, finished, worth_it, verdict)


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
