"""An event table that follows an app table: a view on PostgreSQL, and a copy on ClickHouse."""

from dataclasses import dataclass, field

from psycopg import sql

from apps.analytics import engines, mirroring
from apps.analytics.clickhouse import tables
from apps.analytics.engines import ClickHouse, Engine
from apps.analytics.events import APP, SIGNALS
from apps.analytics.models import Follower
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.postgres import Connection
from apps.core.text import counted
from apps.tables import catalog, connections, screening
from apps.tables.names import TableName


@dataclass(frozen=True)
class Synced:
    table: str
    source: str
    copied: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        copied = f" Copied {counted(self.copied, 'row')}." if self.copied else ""
        return f"{self.table} is up to date with {self.source}.{copied}"


def start(source: TableName, name: str, *, by: Actor) -> Synced:
    """If it follows the source already, it is only brought up to date."""
    by.require(StaffRole.ADMIN, "have a table followed")
    with engines.lock_table(name):
        engine = engines.current()
        follower = Follower.objects.filter(name=name, source=str(source)).first()
        if follower is None:
            require_free(engine, name)
        return catch_up(engine, follower or Follower(name, str(source), by=by.name), by=by)


def require_free(engine: Engine, name: str) -> None:
    if name == SIGNALS.name or name in engine.tables() or Follower.objects.filter(name=name):
        raise Refusal(f"There is an event table {name} already. Choose a name with --table.")


def follow(name: str, *, by: Actor) -> Synced:
    with engines.lock_table(name):
        follower = Follower.objects.filter(name=name).first()
        if follower is None:
            raise NotFound(f"{name} follows no table.")
        return catch_up(engines.current(), follower, by=by)


def catch_up(engine: Engine, follower: Follower, *, by: Actor) -> Synced:
    """Hold the table's lock."""
    source, synced = source_of(follower), Synced(follower.name, follower.source)
    if isinstance(engine, ClickHouse):
        loaded = mirroring.mirror(engine, follower, source)
        synced = Synced(follower.name, follower.source, loaded.rows, loaded.notes)
    elif follower.mark != _shape(source) or follower.name not in engine.tables():
        with connections.changing(by, f"Have {APP}.{follower} follow {source.name}") as change:
            make_view(change.connection, follower, source)
    follower.save()
    return synced


def stop(engine: Engine, follower: Follower, *, by: Actor) -> None:
    if isinstance(engine, ClickHouse):
        with engine.connect() as client:
            tables.drop(client, follower.name)
    else:
        with connections.changing(by, f"Stop following {follower.source}") as change:
            drop_view(change.connection, follower)
    follower.delete()


def source_of(follower: Follower) -> catalog.Table:
    screening.screen([follower.source])
    with connections.reading() as connection:
        source = catalog.table(connection, TableName.parse(follower.source))
    if source.kind != "table":
        raise Refusal(f"{source.name} is a {source.kind}. Only a table can be followed.")
    return source


def make_view(connection: Connection, follower: Follower, source: catalog.Table) -> None:
    catalog.ensure_app(connection, APP)
    drop_view(connection, follower)
    view = TableName(APP, follower.name)
    connection.execute(sql.SQL("CREATE VIEW {} AS TABLE {}").format(view.sql, source.name.sql))
    follower.mark = _shape(source)


def drop_view(connection: Connection, follower: Follower) -> None:
    view = TableName(APP, follower.name)
    connection.execute(sql.SQL("DROP VIEW IF EXISTS {}").format(view.sql))


def _shape(source: catalog.Table) -> list[object]:
    return [source.oid, *(column.name for column in source.columns)]
