"""What visitors left in console_site_db. Undo does not reach there."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from django.db.models import QuerySet

from apps.bridge.models import Entry, Signal, Status
from apps.core.hooks import Hook
from apps.retention.targets.base import Column, Forecast, Kind, Sweep, Target

BATCH_ROWS = 5_000

#: For an app that reads the signals. It is given the cutoff, and may refuse.
BEFORE_DELETING_SIGNALS = Hook[Callable[[str], None]]("BEFORE_DELETING_SIGNALS")


class BridgeRows(Target):
    def __init__(self, name: str, aliases: Sequence[str], rows: QuerySet[Any], column: str) -> None:
        self.name, self.aliases, self.rows = name, aliases, rows
        self.columns = [Column(column, Kind.MOMENT)]

    def nth_newest(self, column: str, n: int) -> str | None:
        times = self.rows.order_by(f"-{column}").values_list(column, flat=True)
        return next((moment.isoformat(" ") for moment in times[n - 1 : n]), None)

    def forecast(self, column: str, cutoff: str | None) -> Forecast:
        old = self._before(column, cutoff).count() if cutoff else 0
        return Forecast(total=self.rows.count(), deleted={self.name: old})

    def delete(self, sweep: Sweep) -> dict[str, int]:
        batch = self._before(sweep.column, sweep.cutoff).values("pk")[:BATCH_ROWS]
        deleted = 0
        while rows := self.rows.filter(pk__in=batch).delete()[0]:
            deleted += rows
            sweep.progress("Deleting", deleted, sweep.expected)
        return {self.name: deleted}

    def _before(self, column: str, cutoff: str) -> QuerySet[Any]:
        return self.rows.filter(**{f"{column}__lt": cutoff})


class Signals(BridgeRows):
    def delete(self, sweep: Sweep) -> dict[str, int]:
        for reader in BEFORE_DELETING_SIGNALS:
            reader(sweep.cutoff)
        return super().delete(sweep)


def all_tables() -> Iterator[Target]:
    names = ["signals", "bridge.signals", "analytics.signals"]
    yield Signals("bridge:signals", names, Signal.objects.all(), "occurred_at")
    rejected = Entry.objects.filter(status=Status.REJECTED)
    names = ["rejected entries", "rejected comments", "rejected_entries", "bridge.rejected_entries"]
    yield BridgeRows("bridge:rejected_entries", names, rejected, "created_at")
