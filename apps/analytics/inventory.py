"""Looking event tables up, labelling them and dropping them."""

from contextlib import suppress
from dataclasses import dataclass, replace

from apps.analytics import engines, following, locks
from apps.analytics.clickhouse import tables
from apps.analytics.engines import ClickHouse, Engine
from apps.analytics.events import APP, SIGNALS, Column, EventTable
from apps.analytics.models import Follower, Rollup
from apps.core.actors import Actor, Rank
from apps.core.errors import NotFound, Refusal
from apps.tables import label_requests, trash
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName


@dataclass(frozen=True)
class Listed:
    name: str
    rows: int
    follows: str | None
    columns: tuple[Column, ...]


def table(engine: Engine, name: str) -> EventTable:
    """One that follows an app table has that table's labels, as they are at this moment."""
    if follower := Follower.objects.filter(name=name).first():
        return EventTable.like(name, following.source_of(follower))
    return engine.table(name)


def listing() -> list[Listed]:
    engine, sources = engines.current(), dict(Follower.objects.values_list("name", "source"))
    return [
        Listed(name, engine.count(name), sources.get(name), following.labelled(found).columns)
        for name, found in engine.tables().items()
    ]


def require_own(name: str) -> None:
    """Refuse a table whose rows come from elsewhere."""
    if name == SIGNALS.name:
        raise Refusal("signals is Bulkhead's own table, for what visitors do. Use another name.")
    if follower := Follower.objects.filter(name=name).first():
        raise Refusal(f"{name} follows {follower.source}. Make the change there.")


def label(name: str, column: str, level: Label, *, by: Actor) -> None:
    by.require(Rank.ADMIN, "label an event table")
    with locks.on_table(name):
        require_own(name)
        engine = engines.current()
        found = engine.table(name).column(column)
        if not isinstance(engine, ClickHouse):
            label_requests.change(ColumnName(TableName(APP, name), column), level, by=by)
            return
        with engine.connect() as client:
            old = tables.layouts(client)[name]
            changed = (
                replace(each, column=replace(found, label=level))
                for each in old.columns
                if each.column == found
            )
            tables.describe_again(client, old, replace(old, columns=tuple(changed)))


def has_no_other_copy(name: str) -> bool:
    """Whether dropping or replacing it would be for good."""
    engine = engines.current()
    if follower := Follower.objects.filter(name=name).first():
        with suppress(NotFound):
            following.source_of(follower)
            return False
    return isinstance(engine, ClickHouse) and name != SIGNALS.name and name in engine.tables()


def drop(name: str, *, by: Actor) -> None:
    by.require(Rank.ADMIN, "drop an event table")
    with locks.on_table(name):
        if rollup := Rollup.objects.filter(definition__table=name).first():
            raise Refusal(f"The roll-up {rollup} reads {name}. Remove it first.")
        engine = engines.current()
        if follower := Follower.objects.filter(name=name).first():
            following.stop(engine, follower, by=by)
            return
        require_own(name)
        engine.table(name)
        if isinstance(engine, ClickHouse):
            with engine.connect() as client:
                tables.drop(client, name)
        else:
            trash.drop(TableName(APP, name), by=by)
