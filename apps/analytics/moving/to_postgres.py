"""Moving the event tables from ClickHouse to PostgreSQL."""

from clickhouse_driver import Client
from django import db
from django.db import transaction

from apps.analytics import app_tables, engines, following, frames
from apps.analytics.clickhouse import tables
from apps.analytics.clickhouse.tables import Layout
from apps.analytics.engines import ClickHouse
from apps.analytics.engines.postgres import relation
from apps.analytics.events import APP, SIGNALS, EventTable
from apps.analytics.labels import in_force
from apps.analytics.models import EngineName, Follower
from apps.analytics.moving import ledger
from apps.analytics.moving.ledger import Moved
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.postgres import Connection
from apps.core.progress import Progress, silent
from apps.core.surfaces import Database
from apps.retention import binding
from apps.store import lineage
from apps.tables import catalog, connections, labels, trash
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName


def move(reason: str, *, by: Actor, progress: Progress = silent) -> Moved:
    by.require(StaffRole.ADMIN, "change the engine")
    engine, moved = ClickHouse(), Moved(EngineName.POSTGRES)
    with engines.lock_all_tables():
        ledger.require_engine(EngineName.CLICKHOUSE)
        with engine.connect() as client, transaction.atomic(using=Database.CONSOLE.alias):
            layouts, followers = tables.layouts(client), list(Follower.objects.all())
            ledger.empty_signals()
            with db.connections[Database.CONSOLE.alias].cursor() as cursor:
                _fetch(cursor.cursor.connection, client, layouts.pop(SIGNALS.name), moved, progress)
            # The copy of a table that is gone keeps any label that its source has had since.
            described = {name: in_force(layout.table) for name, layout in layouts.items()}
            with connections.changing(by, "Move the event tables to PostgreSQL") as change:
                followers = [
                    f for f in followers if _keeps_following(change.connection, f, layouts)
                ]
                for layout in layouts.values():
                    table = _make_table(change.connection, described[layout.name])
                    lineage.record_move(table.name, to_id=table.id)
                    binding.enter_postgres(table)
                    _fetch(change.connection, client, layout, moved, progress)
            for layout in layouts.values():
                _decide_again(described[layout.name], by=by)
            ledger.record(moved, reason, followers, by)
        try:
            ledger.empty_clickhouse(engine)
        except Refusal as refusal:
            moved.notes.append(f"ClickHouse still has its copy of the tables. {refusal}")
    return moved


def _make_table(connection: Connection, table: EventTable) -> catalog.Table:
    """With its labels. A table of the same name goes to the trash."""
    name = TableName(APP, table.name)
    if in_the_way := catalog.find(connection, name):
        trash.put(connection, in_the_way)
    return app_tables.create(connection, name, table.columns)


def _decide_again(table: EventTable, *, by: Actor) -> None:
    """People's decisions stand. Only the Console's own role can lower a label."""
    for column in table.columns:
        if column.judged_by == "person" or column.label is Label.PUBLIC:
            labels.set_to(ColumnName(TableName(APP, table.name), column.name), column.label, by=by)


def _fetch(
    connection: Connection, client: Client, layout: Layout, moved: Moved, progress: Progress
) -> None:
    total, target = tables.count(client, layout.name), relation(layout.name)
    rows = ledger.reported(tables.read(client, layout), layout.name, total, progress)
    moved.tick_off(layout.name, frames.copy_in(connection.cursor(), target, rows), total)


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
