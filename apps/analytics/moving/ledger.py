"""What a move in either direction counts, records and clears away."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from django.db import connections

from apps.analytics import engines
from apps.analytics.clickhouse import tables
from apps.analytics.engines import ClickHouse
from apps.analytics.engines.postgres import relation
from apps.analytics.events import SIGNALS
from apps.analytics.models import Choice, EngineName, Follower
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.progress import Progress
from apps.core.surfaces import Database

if TYPE_CHECKING:
    from polars import DataFrame


@dataclass
class Moved:
    engine: EngineName
    #: How many rows each table has there.
    tables: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def tick_off(self, name: str, arrived: int, total: int) -> None:
        if arrived != total:
            fault = f"{arrived:,} of the {total:,} rows of {name} arrived"
            raise Refusal(f"{fault}, so nothing was moved.")
        self.tables[name] = total


def require_engine(name: EngineName) -> None:
    if (current := engines.current().name) is not name:
        raise Refusal(f"The engine is {current.label} already. See `bulkhead analytics status`.")


def reported(
    rows: Iterable["DataFrame"], name: str, total: int, progress: Progress
) -> Iterator["DataFrame"]:
    done = 0
    for frame in rows:
        yield frame
        done += frame.height
        progress(f"Copying {name}", done, total)


def record(moved: Moved, reason: str, followers: list[Follower], by: Actor) -> None:
    Follower.objects.all().delete()
    Follower.objects.bulk_create(followers)
    Choice.objects.create(engine=moved.engine, reason=reason, by=by.name)


def empty_clickhouse(engine: ClickHouse) -> None:
    with engine.connect() as client:
        for name in tables.layouts(client):
            tables.drop(client, name)


def empty_signals() -> None:
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(f"TRUNCATE {relation(SIGNALS.name).as_string()}")
