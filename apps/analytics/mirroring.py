"""Keeping a copy of an app table in ClickHouse.

If the rows that were copied are all unchanged, only those with a higher key are sent. Otherwise
the whole table is, and takes the old copy's place at once.
"""

from typing import TYPE_CHECKING

from psycopg import sql
from pydantic import BaseModel, ConfigDict

from apps.analytics import frames
from apps.analytics.clickhouse import tables
from apps.analytics.engines import ClickHouse
from apps.analytics.events import EventTable, Kind
from apps.analytics.models import Follower
from apps.core.postgres import Connection
from apps.tables import catalog, connections, queries

if TYPE_CHECKING:
    from apps.analytics.clickhouse.loading import Loaded

#: Every write to an app table is a change, so while this stays the same no table needs reading.
_CHANGES = "SELECT count(*), coalesce(max(id), 0) FROM bulkhead.change"
#: An update gives its row a new xmin.
_VERSIONS = sql.SQL(
    "SELECT count(*), coalesce(sum(hashint8(xmin::text::bigint)), 0), max({key}) FROM {table} "
    "WHERE {where}"
)


class Mark(BaseModel):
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
        old = Mark.model_validate(follower.mark) if follower.mark else None
        layout = tables.layouts(client).get(table.name)
        # A worker may have died between loading rows and saving the mark.
        if not (old and layout and tables.count(client, table.name) == old.versions[0]):
            old = None
        changes = next(connection.execute(_CHANGES))
        if old and (old.shape, old.changes) == (shape, changes):
            return loading.Loaded(0, [])
        new = Mark(shape=shape, changes=changes, versions=_versions(connection, source, key))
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
            layout, append = tables.Layout.narrowest(table), False
        query = sql.SQL("{} WHERE {}").format(frames.select(table, source.name.sql), where)
        rows = frames.copy_out(connection.cursor(), query, len(table.columns))
        return loading.load(client, layout, rows, append=append)


def _rising_key(source: catalog.Table, table: EventTable) -> sql.Identifier | None:
    kinds = [table.column(name).kind for name in source.key]
    return sql.Identifier(*source.key) if kinds == [Kind.INTEGER] else None


def _unchanged_up_to(
    connection: Connection, source: catalog.Table, key: sql.Identifier | None, old: Mark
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
