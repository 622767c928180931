"""Moving the event tables from PostgreSQL to ClickHouse."""

from contextlib import suppress

from clickhouse_driver import Client
from django.db import transaction
from psycopg import sql

from apps.analytics import engines, following, frames, mirroring
from apps.analytics.clickhouse import tables
from apps.analytics.clickhouse.tables import Layout
from apps.analytics.engines import ClickHouse
from apps.analytics.engines.postgres import relation
from apps.analytics.events import APP, SIGNALS, EventTable
from apps.analytics.models import EngineName, Follower
from apps.analytics.moving import ledger
from apps.analytics.moving.ledger import Moved
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.core.progress import Progress, silent
from apps.core.surfaces import Database
from apps.retention import binding, policies
from apps.retention.models import Policy
from apps.store import lineage
from apps.tables import catalog, connections, screening, trash


def move(reason: str, *, by: Actor, progress: Progress = silent) -> Moved:
    """The tables that it takes from PostgreSQL go to the trash."""
    by.require(StaffRole.ADMIN, "change the engine")
    engine, moved = ClickHouse(), Moved(EngineName.CLICKHOUSE)
    screening.screen()
    with (
        engines.lock_all_tables(),
        engine.connect() as client,
        connections.changing(by, "Move the event tables to ClickHouse") as change,
    ):
        ledger.require_engine(EngineName.POSTGRES)
        followers = list(Follower.objects.all())
        leaving = _sort_out(change.connection, followers, by, moved)
        # Nothing more can be written to them, and they take their labels along.
        screening.screen([str(table.name) for table in leaving])
        leaving = [catalog.table(change.connection, table.name) for table in leaving]
        ids = {table.id for table in leaving}
        cleanups = [policy for policy, _ in policies.listed() if policy.table_id in ids]
        try:
            with connections.reading(seconds=None) as reader:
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
                ledger.empty_clickhouse(engine)
            raise
        with transaction.atomic(using=Database.CONSOLE.alias):
            ledger.empty_signals()
            ledger.record(moved, reason, followers, by)
            _move_policies(cleanups, moved, by)
            for table in leaving:
                lineage.record_move(table.name, from_id=table.id)
    return moved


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
        catalog.stands_alone(connection, table)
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
    reported = ledger.reported(rows, table.name, total, progress)
    moved.notes += loading.load(client, Layout.narrowest(table), reported).notes
    moved.tick_off(table.name, tables.count(client, table.name), total)


def _mirror(engine: ClickHouse, follower: Follower, moved: Moved, progress: Progress) -> None:
    progress(f"Copying {follower}", 0, 0)
    follower.mark = None
    loaded = mirroring.mirror(engine, follower, following.source_of(follower))
    moved.tables[follower.name] = loaded.rows
    moved.notes += loaded.notes


def _move_policies(cleanups: list[Policy], moved: Moved, by: Actor) -> None:
    """They follow their tables, and are paused: whoever approved one counted on its undo."""
    for policy in cleanups:
        binding.leave_postgres(policy)
        policies.pause(policy, by=by)
        moved.notes.append(
            f"ClickHouse has no undo, so the cleanup of {policy.table} is paused. To accept that, "
            f"run `bulkhead cleanup resume {policy.pk}`."
        )
