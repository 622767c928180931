"""An event table that follows an app table: a view on PostgreSQL, and a copy on ClickHouse."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from psycopg import sql
from pydantic import BaseModel, ConfigDict

from apps.analytics import engines, postgres
from apps.analytics.clickhouse import tables
from apps.analytics.engines import ClickHouse, Engine
from apps.analytics.events import APP, SIGNALS, ColumnKind, EventTable
from apps.analytics.models import Follower
from apps.core import hints
from apps.core.actions import Confirm
from apps.core.actors import Actor
from apps.core.errors import NotFound, Outdated, Refusal
from apps.core.postgres import Connection
from apps.core.text import counted
from apps.tables import catalog, connections, queries, screening
from apps.tables.names import TableName

if TYPE_CHECKING:
    from apps.analytics.clickhouse.loading import Loaded


@dataclass(frozen=True)
class SyncResult:
    table: str
    source: str
    copied: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        copied = f" Copied {counted(self.copied, 'row')}." if self.copied else ""
        return f"{self.table} is up to date with {self.source}.{copied}"


def require_free(engine: Engine, name: str) -> None:
    if name == SIGNALS.name or name in engine.tables() or Follower.objects.filter(name=name):
        way_out = f"Choose a name with {hints.option('table')}."
        raise Refusal(f"There is an event table {name} already. {way_out}", field="table")


def follow(name: str, *, by: Actor) -> SyncResult:
    with engines.lock_table(name):
        follower = Follower.objects.filter(name=name).first()
        if follower is None:
            raise NotFound(f"{name} follows no table.")
        return catch_up(engines.current(), follower, by=by)


def catch_up(engine: Engine, follower: Follower, *, by: Actor) -> SyncResult:
    """Bring the view or the copy up to date. The caller holds the table's lock."""
    source, synced = source_of(follower), SyncResult(follower.name, follower.source)
    if isinstance(engine, ClickHouse):
        loaded = mirror(engine, follower, source)
        synced = SyncResult(follower.name, follower.source, loaded.rows, loaded.notes)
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


# Keeping a copy of an app table in ClickHouse.
#
# If the rows that were copied are all unchanged, only those with a higher key are sent. Otherwise
# the whole table is, and takes the old copy's place at once.

#: Every write to an app table is a change, so while this stays the same no table needs reading.
_CHANGES = "SELECT count(*), coalesce(max(id), 0) FROM bulkhead.change"
#: An update gives its row a new xmin.
_VERSIONS = sql.SQL(
    "SELECT count(*), coalesce(sum(hashint8(xmin::text::bigint)), 0), max({key}) FROM {table} "
    "WHERE {where}"
)


class CopyState(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    shape: list[str]
    changes: tuple[int, int]
    #: How many rows there were, a checksum of their versions, and the highest key.
    versions: tuple[int, int, int | None]


def mirror(engine: ClickHouse, follower: Follower, source: catalog.Table) -> "Loaded":
    """Set the follower's mark, for the caller to save."""
    from apps.analytics.clickhouse import loading  # It loads Polars.

    table = EventTable.like(follower.name, source)
    # The copy has the labels too, because it can outlive its source.
    columns = (f"{each.name} {each.type} {each.label}" for each in table.columns)
    shape = [str(source.oid), *source.key, *columns]
    key = _rising_key(source, table)
    with engine.connect() as client, connections.reading(seconds=queries.MAX_SECONDS) as connection:
        old = CopyState.model_validate(follower.mark) if follower.mark else None
        layout = tables.layouts(client).get(table.name)
        # A worker may have died between loading rows and saving the mark.
        if not (old and layout and tables.count(client, table.name) == old.versions[0]):
            old = None
        changes = next(connection.execute(_CHANGES))
        if old and (old.shape, old.changes) == (shape, changes):
            return loading.Loaded(0, [])
        new = CopyState(shape=shape, changes=changes, versions=_versions(connection, source, key))
        follower.mark = new.model_dump(mode="json")
        if old and (old.shape, old.versions) == (shape, new.versions):
            return loading.Loaded(0, [])
        where = sql.SQL("{} <= {}").format(key, new.versions[2]) if key else sql.SQL("true")
        last = (
            _unchanged_up_to(connection, source, key, old) if old and old.shape == shape else None
        )
        if layout and last is not None:
            where, append = sql.SQL("{} AND {} > {}").format(where, key, last), True
        else:
            layout, append = tables.TableLayout.narrowest(table), False
        query = sql.SQL("{} WHERE {}").format(postgres.select(table, source.name.sql), where)
        rows = postgres.copy_out(connection.cursor(), query, len(table.columns))
        return loading.load(client, layout, rows, append=append)


def _rising_key(source: catalog.Table, table: EventTable) -> sql.Identifier | None:
    kinds = [table.column(name).kind for name in source.key]
    return sql.Identifier(*source.key) if kinds == [ColumnKind.INTEGER] else None


def _unchanged_up_to(
    connection: Connection, source: catalog.Table, key: sql.Identifier | None, old: CopyState
) -> int | None:
    """The last key that was copied, if no row up to it has come, gone or changed."""
    last = old.versions[2]
    is_intact = last is not None and _versions(connection, source, key, last) == old.versions
    return last if is_intact else None


def _versions(
    connection: Connection,
    source: catalog.Table,
    key: sql.Identifier | None,
    up_to: int | None = None,
) -> tuple[int, int, int | None]:
    where = sql.SQL("true") if up_to is None else sql.SQL("{} <= {}").format(key, up_to)
    query = _VERSIONS.format(key=key or sql.SQL("NULL::int"), table=source.name.sql, where=where)
    count, checksum, last = next(connection.execute(query))
    return count, checksum, last


def event_table(engine: Engine, name: str) -> EventTable:
    """One that follows an app table has that table's labels, as they are at this moment."""
    if follower := Follower.objects.filter(name=name).first():
        return EventTable.like(name, source_of(follower))
    screening.screen([f"{APP}.{name}"])
    return engine.table(name)


def require_own(name: str) -> None:
    """Refuse a table whose rows come from elsewhere."""
    if name == SIGNALS.name:
        raise Refusal("signals is Bulkhead's own table, for what visitors do. Use another name.")
    if follower := Follower.objects.filter(name=name).first():
        raise Refusal(f"{name} follows {follower.source}. Make the change there.")


def has_no_other_copy(name: str) -> bool:
    """Whether dropping or replacing it would be for good."""
    engine = engines.current()
    if follower := Follower.objects.filter(name=name).first():
        with suppress(Refusal):  # It is gone, or is no longer a table.
            source_of(follower)
            return False
    return isinstance(engine, ClickHouse) and name != SIGNALS.name and name in engine.tables()


@contextmanager
def locked_for_loss(name: str, confirm: Confirm) -> Iterator[None]:
    """Lock a table that is to be dropped or replaced. If that is for good, ask first."""
    if is_asked := has_no_other_copy(name):
        rows = counted(engines.current().count(name), "row")
        confirm(f"{name} has {rows} in ClickHouse, which has no undo. Delete them for good?")
    with engines.lock_table(name):
        # The wait for the lock may have been for a move, or for the table's first import.
        if not is_asked and has_no_other_copy(name):
            raise Outdated(f"{name} has come into ClickHouse, which has no undo. Try again.")
        yield
