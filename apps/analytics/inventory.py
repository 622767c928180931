"""Looking event tables up, labelling them and dropping them."""

from contextlib import suppress
from dataclasses import dataclass, replace

from apps.analytics import engines, following, labels
from apps.analytics.clickhouse import tables
from apps.analytics.engines import ClickHouse, Engine
from apps.analytics.events import APP, SIGNALS, Column, EventTable
from apps.analytics.models import Follower, Rollup
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.retention import binding
from apps.store import lineage
from apps.tables import labels as table_labels
from apps.tables import screening, trash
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
    screening.screen([f"{APP}.{name}"])
    return engine.table(name)


def listing() -> list[Listed]:
    screening.screen()
    engine, sources = engines.current(), dict(Follower.objects.values_list("name", "source"))
    return [
        Listed(name, engine.count(name), sources.get(name), _as_read(engine, found).columns)
        for name, found in engine.tables().items()
    ]


def _as_read(engine: Engine, found: EventTable) -> EventTable:
    """On PostgreSQL a followed table is a view, which has no labels of its own."""
    follower = Follower.objects.filter(name=found.name).first()
    if follower and not isinstance(engine, ClickHouse):
        with suppress(NotFound):
            return EventTable.like(found.name, following.source_of(follower))
    return labels.in_force(found)


def judge_waiting() -> list[str]:
    """Run the detector on the columns in ClickHouse that it has not seen."""
    if not isinstance(engine := engines.current(), ClickHouse):
        return []
    notes = []
    with engine.connect() as client:
        for layout in labels.waiting(client):
            with suppress(engines.Busy), engines.lock_table(layout.name, wait=False):
                notes += labels.judge(client, layout.name)
    return notes


def require_own(name: str) -> None:
    """Refuse a table whose rows come from elsewhere."""
    if name == SIGNALS.name:
        raise Refusal("signals is Bulkhead's own table, for what visitors do. Use another name.")
    if follower := Follower.objects.filter(name=name).first():
        raise Refusal(f"{name} follows {follower.source}. Make the change there.")


def label(name: str, column: str, level: Label, *, by: Actor) -> None:
    by.require(StaffRole.ADMIN, "label an event table")
    with engines.lock_table(name):
        require_own(name)
        engine = engines.current()
        found = engine.table(name).column(column)
        if not isinstance(engine, ClickHouse):
            table_labels.label_column(ColumnName(TableName(APP, name), column), level, by=by)
            return
        with engine.connect() as client:
            # Only a verdict that a person has overruled is not held against later files.
            overrules = found.label.is_above(Label.INTERNAL) or not found.judged_by
            judged = replace(
                found, label=level, judged_by="person" if overrules else found.judged_by
            )
            labels.store(client, tables.layouts(client)[name], judged)


def has_no_other_copy(name: str) -> bool:
    """Whether dropping or replacing it would be for good."""
    engine = engines.current()
    if follower := Follower.objects.filter(name=name).first():
        with suppress(NotFound):
            following.source_of(follower)
            return False
    return isinstance(engine, ClickHouse) and name != SIGNALS.name and name in engine.tables()


def drop(name: str, *, by: Actor) -> None:
    by.require(StaffRole.ADMIN, "drop an event table")
    with engines.lock_table(name):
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
            lineage.record_move(TableName(APP, name))
            binding.orphan(TableName(APP, name))
        else:
            trash.drop_table(TableName(APP, name), by=by)
