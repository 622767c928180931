"""Changing the engine. The old one stays in force until the new one holds every row."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from django import db
from django.db import transaction
from psycopg import sql

from apps.analytics import engines, followers, postgres, signals
from apps.analytics.clickhouse import server, tables
from apps.analytics.clickhouse.tables import TableLayout
from apps.analytics.engines import ClickHouse, relation
from apps.analytics.events import APP, SIGNALS, EventTable
from apps.analytics.labels import in_force
from apps.analytics.models import Choice, EngineName, Follower
from apps.core import hints, identity
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import NotFound, NotRunning, Refusal
from apps.core.home import Home
from apps.core.locks import file_lock
from apps.core.postgres import Connection
from apps.core.progress import Progress, progress_bar, silent
from apps.core.surfaces import Account, Database
from apps.retention import binding
from apps.retention.actions import pause_policy
from apps.retention.models import Policy
from apps.store import lineage
from apps.tables import catalog, connections, labels, screening, trash
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName

if TYPE_CHECKING:
    from clickhouse_driver import Client
    from polars import DataFrame


@dataclass
class EngineMove:
    engine: EngineName
    #: How many rows each table has there.
    tables: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def check_count(self, name: str, arrived: int, total: int) -> None:
        if arrived != total:
            fault = f"{arrived:,} of the {total:,} rows of {name} arrived"
            raise Refusal(f"{fault}, so nothing was moved.")
        self.tables[name] = total


def _require_engine(name: EngineName) -> None:
    if (current := engines.current().name) is not name:
        raise Refusal(f"The engine is {current.label} already. See `bulkhead analytics status`.")


def _with_progress(
    rows: Iterable["DataFrame"], name: str, total: int, progress: Progress
) -> Iterator["DataFrame"]:
    done = 0
    for frame in rows:
        yield frame
        done += frame.height
        progress(f"Copying {name}", done, total)


def _record(moved: EngineMove, reason: str, followed: list[Follower], by: Actor) -> None:
    Follower.objects.all().delete()
    Follower.objects.bulk_create(followed)
    Choice.objects.create(engine=moved.engine, reason=reason, by=by.name)


def _empty_clickhouse(engine: ClickHouse) -> None:
    with engine.connect() as client:
        for name in tables.layouts(client):
            tables.drop(client, name)


def _empty_signals() -> None:
    with db.connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(f"TRUNCATE {relation(SIGNALS.name).as_string()}")


# Enabling and disabling ClickHouse.
#
# The operator starts and stops the server, but may not touch a table. A process cannot take its
# rights back, so the Console's share of the work is done in a child.

T = TypeVar("T")
MAX_REASON_LENGTH = 1000


def enable(home: Home, reason: str, prepare: Callable[[], None]) -> EngineMove:
    """`prepare` starts the private server, or connects to another."""
    if not 0 < len(reason.strip()) <= MAX_REASON_LENGTH:
        raise Refusal(
            f"Say why PostgreSQL is not enough, in up to {MAX_REASON_LENGTH:,} characters. "
            "`bulkhead analytics advise TABLE` has the figures."
        )
    with _changing_engine(home):
        _as_console(home, partial(_require_engine, EngineName.POSTGRES))
        prepare()
        return _as_console(home, partial(_move, move_to_clickhouse, reason.strip()))


def disable(home: Home, reason: str) -> EngineMove:
    with _changing_engine(home):
        return _as_console(home, partial(_move, move_to_postgres, reason.strip()))


@contextmanager
def _changing_engine(home: Home) -> Iterator[None]:
    """One at a time. However it ends, ClickHouse stays only if it is the engine."""
    if not home.socket("postgres").exists():
        raise NotRunning(home.root)
    with file_lock(home.state(Account.OPERATOR) / "analytics.lock"):
        try:
            yield
        finally:
            if _as_console(home, _engine_name) is EngineName.POSTGRES:
                server.remove(home)


def _engine_name() -> EngineName:
    return engines.current().name


def _move(move: Callable[..., EngineMove], reason: str) -> EngineMove:
    with progress_bar() as progress:
        progress("Taking the latest signals", 0, 0)
        signals.flow()
        return move(reason, by=OPERATOR, progress=progress)


def _as_console(home: Home, work: Callable[[], T]) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(_work_as_console, home, work).result()


def _work_as_console(home: Home, work: Callable[[], T]) -> T:
    identity.become(home, Account.CONSOLE)
    try:
        return work()
    except Refusal as refusal:
        # Not every kind of refusal can be pickled.
        raise Refusal(str(refusal)) from None


def move_to_clickhouse(reason: str, *, by: Actor, progress: Progress = silent) -> EngineMove:
    """The tables that it takes from PostgreSQL go to the trash."""
    by.require(StaffRole.ADMIN, "change the engine")
    engine, moved = ClickHouse(), EngineMove(EngineName.CLICKHOUSE)
    screening.screen()
    with (
        engines.lock_all_tables(),
        engine.connect() as client,
        connections.changing(by, "Move the event tables to ClickHouse") as change,
    ):
        _require_engine(EngineName.POSTGRES)
        followed = list(Follower.objects.all())
        leaving = _tables_to_move(change.connection, followed, by, moved)
        # Nothing more can be written to them, and they take their labels along.
        screening.screen([str(table.name) for table in leaving])
        leaving = [catalog.table(change.connection, table.name) for table in leaving]
        ids = {table.id for table in leaving}
        cleanups = binding.policies_of(ids)
        try:
            with connections.reading(seconds=None) as reader:
                _send(reader, client, SIGNALS, moved, progress)
            for table in leaving:
                own = EventTable.like(table.name.name, table)
                _send(change.connection, client, own, moved, progress)
            for follower in followed:
                _mirror(engine, follower, moved, progress)
            for table in leaving:
                trash.put(change.connection, table)
        except BaseException:
            with suppress(Refusal):
                _empty_clickhouse(engine)
            raise
        with transaction.atomic(using=Database.CONSOLE.alias):
            _empty_signals()
            _record(moved, reason, followed, by)
            _move_policies(cleanups, moved, by)
            for table in leaving:
                lineage.record_move(table.name, from_id=table.id)
    return moved


def _tables_to_move(
    connection: Connection, followed: list[Follower], by: Actor, moved: EngineMove
) -> list[catalog.Table]:
    """Return the tables that can leave. One with a design of its own stays, and is followed."""
    for follower in followed:
        followers.drop_view(connection, follower)
    leaving = []
    for table in (each for each in catalog.tables(connection) if each.name.app == APP):
        name = table.name.name
        if table.is_partition:
            continue
        if table.kind != "table" or name == SIGNALS.name or not name[0].isalpha():
            moved.notes.append(f"{table.name} stays in PostgreSQL, as an app table.")
        elif _is_only_rows(connection, table, followed):
            connection.execute(sql.SQL("LOCK TABLE {} IN EXCLUSIVE MODE").format(table.name.sql))
            leaving.append(table)
        else:
            followed.append(Follower(name, str(table.name), by=by.name))
            moved.notes.append(f"{table.name} has a design of its own. It stays, and is followed.")
    return leaving


def _is_only_rows(connection: Connection, table: catalog.Table, followed: list[Follower]) -> bool:
    return (
        catalog.stands_alone(connection, table)
        and not any(column.not_null or column.members for column in table.columns)
        and all(follower.source != str(table.name) for follower in followed)
    )


def _send(
    connection: Connection,
    client: "Client",
    table: EventTable,
    moved: EngineMove,
    progress: Progress,
) -> None:
    from apps.analytics.clickhouse import loading  # It loads Polars.

    source = relation(table.name)
    (total,) = next(connection.execute(sql.SQL("SELECT count(*) FROM {}").format(source)))
    rows = postgres.copy_out(
        connection.cursor(), postgres.select(table, source), len(table.columns)
    )
    reported = _with_progress(rows, table.name, total, progress)
    moved.notes += loading.load(client, TableLayout.narrowest(table), reported).notes
    moved.check_count(table.name, tables.count(client, table.name), total)


def _mirror(engine: ClickHouse, follower: Follower, moved: EngineMove, progress: Progress) -> None:
    progress(f"Copying {follower}", 0, 0)
    follower.mark = None
    loaded = followers.mirror(engine, follower, followers.source_of(follower))
    moved.tables[follower.name] = loaded.rows
    moved.notes += loaded.notes


def _move_policies(cleanups: list[Policy], moved: EngineMove, by: Actor) -> None:
    """They follow their tables, and are paused: whoever approved one counted on its undo."""
    for policy in cleanups:
        binding.leave_postgres(policy)
        pause_policy(policy.pk, by=by)
        moved.notes.append(
            f"ClickHouse has no undo, so the cleanup of {policy.table} is paused. To accept that, "
            f"run {hints.command('cleanup resume', policy.pk)}."
        )


def move_to_postgres(reason: str, *, by: Actor, progress: Progress = silent) -> EngineMove:
    by.require(StaffRole.ADMIN, "change the engine")
    engine, moved = ClickHouse(), EngineMove(EngineName.POSTGRES)
    with engines.lock_all_tables():
        _require_engine(EngineName.CLICKHOUSE)
        with engine.connect() as client, transaction.atomic(using=Database.CONSOLE.alias):
            layouts, followed = tables.layouts(client), list(Follower.objects.all())
            _empty_signals()
            with db.connections[Database.CONSOLE.alias].cursor() as cursor:
                _fetch(cursor.cursor.connection, client, layouts.pop(SIGNALS.name), moved, progress)
            # The copy of a table that is gone keeps any label that its source has had since.
            described = {name: in_force(layout.table) for name, layout in layouts.items()}
            with connections.changing(by, "Move the event tables to PostgreSQL") as change:
                followed = [f for f in followed if _keeps_following(change.connection, f, layouts)]
                for layout in layouts.values():
                    table = _make_table(change.connection, described[layout.name])
                    lineage.record_move(table.name, to_id=table.id)
                    binding.enter_postgres(table)
                    _fetch(change.connection, client, layout, moved, progress)
            for layout in layouts.values():
                _restore_decided_labels(described[layout.name], by=by)
            _record(moved, reason, followed, by)
        try:
            _empty_clickhouse(engine)
        except Refusal as refusal:
            moved.notes.append(f"ClickHouse still has its copy of the tables. {refusal}")
    return moved


def _make_table(connection: Connection, table: EventTable) -> catalog.Table:
    """With its labels. A table of the same name goes to the trash."""
    name = TableName(APP, table.name)
    if in_the_way := catalog.find(connection, name):
        trash.put(connection, in_the_way)
    return postgres.create_table(connection, name, table.columns)


def _restore_decided_labels(table: EventTable, *, by: Actor) -> None:
    """People's decisions stand. Only the Console's own role can lower a label."""
    for column in table.columns:
        if column.judged_by == "person" or column.label is Label.PUBLIC:
            labels.set_to(ColumnName(TableName(APP, table.name), column.name), column.label, by=by)


def _fetch(
    connection: Connection,
    client: "Client",
    layout: TableLayout,
    moved: EngineMove,
    progress: Progress,
) -> None:
    total, target = tables.count(client, layout.name), relation(layout.name)
    rows = _with_progress(tables.read(client, layout), layout.name, total, progress)
    moved.check_count(layout.name, postgres.copy_in(connection.cursor(), target, rows), total)


def _keeps_following(
    connection: Connection, follower: Follower, left: dict[str, TableLayout]
) -> bool:
    """Take its copy out of `left`, unless the source is gone and the copy is all that remains."""
    try:
        source = followers.source_of(follower)
    except NotFound:
        return False
    left.pop(follower.name, None)
    if source.name == TableName(APP, follower.name):
        return False
    followers.make_view(connection, follower, source)
    return True
