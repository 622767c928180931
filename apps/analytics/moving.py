"""Changing the engine. The old one stays in force until the new one holds every row."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from clickhouse_driver import Client
from django.db import connections, transaction
from psycopg import sql

from apps.analytics import app_tables, engines, following, frames, locks, mirroring
from apps.analytics.clickhouse import tables
from apps.analytics.clickhouse.tables import Layout
from apps.analytics.engines import ClickHouse
from apps.analytics.engines.postgres import relation
from apps.analytics.events import APP, SIGNALS, EventTable
from apps.analytics.models import Choice, EngineName, Follower
from apps.core.actors import Actor, Rank
from apps.core.errors import NotFound, Refusal
from apps.core.postgres import Connection
from apps.core.progress import Progress, silent
from apps.core.surfaces import Database
from apps.retention import policies
from apps.retention.models import Policy
from apps.tables import catalog, design, labels, sessions, trash
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName

if TYPE_CHECKING:
    from polars import DataFrame


@dataclass
class Moved:
    engine: EngineName
    #: How many rows each table has there.
    tables: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def require_engine(name: EngineName) -> None:
    if (current := engines.current().name) is not name:
        raise Refusal(f"The engine is {current.label} already. See `bulkhead analytics status`.")


def to_clickhouse(reason: str, *, by: Actor, progress: Progress = silent) -> Moved:
    """The tables that it takes from PostgreSQL go to the trash."""
    by.require(Rank.ADMIN, "change the engine")
    engine, moved = ClickHouse(), Moved(EngineName.CLICKHOUSE)
    with (
        locks.on_everything(),
        engine.connect() as client,
        sessions.changing(by, "Move the event tables to ClickHouse") as change,
    ):
        require_engine(EngineName.POSTGRES)
        followers = list(Follower.objects.all())
        leaving = _sort_out(change.connection, followers, by, moved)
        try:
            with sessions.reading(seconds=None) as reader:
                _send(reader, client, SIGNALS, moved, progress)
            for table in leaving:
                own = EventTable.like(table.name.name, table)
                _send(change.connection, client, own, moved, progress)
            for follower in followers:
                _mirror(engine, follower, moved, progress)
            for table in leaving:
                trash.put(change.connection, table)
        except BaseException:
            with suppress(Refusal):
                _drop_everything(engine)
            raise
        with transaction.atomic(using=Database.CONSOLE.alias):
            _empty_signals()
            _record(moved, reason, followers, by)
            _pause_policies(leaving, moved, by)
    return moved


def to_postgres(reason: str, *, by: Actor, progress: Progress = silent) -> Moved:
    by.require(Rank.ADMIN, "change the engine")
    engine, moved = ClickHouse(), Moved(EngineName.POSTGRES)
    with locks.on_everything():
        require_engine(EngineName.CLICKHOUSE)
        with engine.connect() as client, transaction.atomic(using=Database.CONSOLE.alias):
            layouts, followers = tables.layouts(client), list(Follower.objects.all())
            _empty_signals()
            with connections[Database.CONSOLE.alias].cursor() as cursor:
                _fetch(cursor.cursor.connection, client, layouts.pop(SIGNALS.name), moved, progress)
            with sessions.changing(by, "Move the event tables to PostgreSQL") as change:
                followers = [
                    f for f in followers if _keeps_following(change.connection, f, layouts)
                ]
                for layout in layouts.values():
                    make_table(change.connection, layout.table)
                    _fetch(change.connection, client, layout, moved, progress)
            for layout in layouts.values():
                reopen_public(layout.table, by=by)
            _record(moved, reason, followers, by)
        _drop_everything(engine)
    return moved


def make_table(connection: Connection, table: EventTable) -> None:
    """With its labels. A table of the same name goes to the trash."""
    name = TableName(APP, table.name)
    if in_the_way := catalog.find(connection, name):
        trash.put(connection, in_the_way)
    app_tables.create(connection, name, table.columns)


def reopen_public(table: EventTable, *, by: Actor) -> None:
    """A new column is internal, and only the Console's own role can lower that."""
    for column in (each for each in table.columns if each.label is Label.PUBLIC):
        labels.set_to(ColumnName(TableName(APP, table.name), column.name), Label.PUBLIC, by=by)


def _sort_out(
    connection: Connection, followers: list[Follower], by: Actor, moved: Moved
) -> list[catalog.Table]:
    """Return the tables that can leave. One with a design of its own stays, and is followed."""
    for follower in followers:
        following.drop_view(connection, follower)
    leaving = []
    for table in (each for each in catalog.tables(connection) if each.name.app == APP):
        name = table.name.name
        if table.is_partition:
            continue
        if table.kind != "table" or name == SIGNALS.name or not name[0].isalpha():
            moved.notes.append(f"{table.name} stays in PostgreSQL, where `bulkhead sql` reads it.")
        elif _is_only_rows(connection, table, followers):
            connection.execute(sql.SQL("LOCK TABLE {} IN EXCLUSIVE MODE").format(table.name.sql))
            leaving.append(table)
        else:
            followers.append(Follower(name, str(table.name), by=by.name))
            moved.notes.append(f"{table.name} has a design of its own. It stays, and is followed.")
    return leaving


def _is_only_rows(connection: Connection, table: catalog.Table, followers: list[Follower]) -> bool:
    return (
        design.stands_alone(connection, table)
        and not any(column.not_null or column.members for column in table.columns)
        and all(follower.source != str(table.name) for follower in followers)
    )


def _send(
    connection: Connection, client: Client, table: EventTable, moved: Moved, progress: Progress
) -> None:
    from apps.analytics.clickhouse import loading  # It loads Polars.

    source = relation(table.name)
    (total,) = next(connection.execute(sql.SQL("SELECT count(*) FROM {}").format(source)))
    rows = frames.copy_out(connection.cursor(), frames.select(table, source), len(table.columns))
    reported = _reported(rows, table.name, total, progress)
    moved.notes += loading.load(client, Layout.narrowest(table), reported).notes
    _tick_off(moved, table.name, tables.count(client, table.name), total)


def _mirror(engine: ClickHouse, follower: Follower, moved: Moved, progress: Progress) -> None:
    progress(f"Copying {follower}", 0, 0)
    follower.mark = None
    loaded = mirroring.mirror(engine, follower, following.source_of(follower))
    moved.tables[follower.name] = loaded.rows
    moved.notes += loaded.notes


def _fetch(
    connection: Connection, client: Client, layout: Layout, moved: Moved, progress: Progress
) -> None:
    total, target = tables.count(client, layout.name), relation(layout.name)
    rows = _reported(tables.read(client, layout), layout.name, total, progress)
    _tick_off(moved, layout.name, frames.copy_in(connection.cursor(), target, rows), total)


def _keeps_following(connection: Connection, follower: Follower, left: dict[str, Layout]) -> bool:
    """Take its copy out of `left`, unless the source is gone and the copy is all that remains."""
    try:
        source = following.source_of(follower)
    except NotFound:
        return False
    left.pop(follower.name, None)
    if source.name == TableName(APP, follower.name):
        return False
    following.make_view(connection, follower, source)
    return True


def _reported(
    rows: Iterable["DataFrame"], name: str, total: int, progress: Progress
) -> Iterator["DataFrame"]:
    done = 0
    for frame in rows:
        yield frame
        done += frame.height
        progress(f"Copying {name}", done, total)


def _tick_off(moved: Moved, name: str, arrived: int, total: int) -> None:
    if arrived != total:
        raise Refusal(f"{arrived:,} of the {total:,} rows of {name} arrived, so nothing was moved.")
    moved.tables[name] = total


def _pause_policies(left: list[catalog.Table], moved: Moved, by: Actor) -> None:
    """Whoever approved one counted on its undo."""
    for policy in Policy.objects.filter(table__in=[str(table.name) for table in left]):
        policies.pause(policy, by=by)
        moved.notes.append(
            f"ClickHouse has no undo, so the cleanup of {policy.table} is paused. To accept that, "
            f"run `bulkhead cleanup resume {policy.pk}`."
        )


def _empty_signals() -> None:
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(f"TRUNCATE {relation(SIGNALS.name).as_string()}")


def _record(moved: Moved, reason: str, followers: list[Follower], by: Actor) -> None:
    Follower.objects.all().delete()
    Follower.objects.bulk_create(followers)
    Choice.objects.create(engine=moved.engine, reason=reason, by=by.name)


def _drop_everything(engine: ClickHouse) -> None:
    with engine.connect() as client:
        for name in tables.layouts(client):
            tables.drop(client, name)
