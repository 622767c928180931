"""ClickHouse's tables, for cleanup policies. On PostgreSQL, event tables are app tables."""

from collections.abc import Iterator

from apps.analytics import engines
from apps.analytics.clickhouse import tables
from apps.analytics.clickhouse.connection import ClickHouseDown
from apps.analytics.clickhouse.tables import TableLayout
from apps.analytics.engines import ClickHouse
from apps.analytics.events import APP, SIGNALS, ColumnKind
from apps.analytics.models import Follower
from apps.core.errors import Refusal
from apps.retention.models import Policy
from apps.retention.targets import CleanupTarget, Deletion, Forecast, TimeColumn, TimeKind
from apps.tables.names import TableName

_KINDS = {
    ColumnKind.DATE: TimeKind.DATE,
    ColumnKind.CLOCK: TimeKind.LOCAL_TIME,
    ColumnKind.INSTANT: TimeKind.MOMENT,
    ColumnKind.INTEGER: TimeKind.COUNTER,
}


class ClickHouseTable(CleanupTarget):
    """It has the name that it had in PostgreSQL, and no id."""

    def __init__(self, layout: TableLayout) -> None:
        self.layout, self.aliases = layout, [layout.name]
        self.name = str(TableName(APP, layout.name))
        known = [each for each in layout.columns if each.form in _KINDS]
        self.columns = [TimeColumn(each.column.name, _KINDS[each.form]) for each in known]

    def column(self, name: str) -> TimeColumn:
        if not self.layout.columns:
            raise ClickHouseDown(f"{self.name} is in ClickHouse, which does not answer.")
        return super().column(name)

    def nth_newest(self, column: str, n: int) -> str | None:
        with ClickHouse().connect() as client:
            return tables.nth_newest(client, self.layout, self.layout.stored(column), n)

    def forecast(self, column: str, cutoff: str | None) -> Forecast:
        old = tables.older_than(self.layout.stored(column), cutoff) if cutoff else "0"
        with ClickHouse().connect() as client:
            total, count = (tables.count(client, self.layout.name, rows) for rows in ("1", old))
        return Forecast(total=total, deleted={self.name: count})

    def delete(self, deletion: Deletion) -> dict[str, int]:
        with engines.lock_table(self.layout.name), ClickHouse().connect() as client:
            if tables.layouts(client).get(self.layout.name) != self.layout:
                raise Refusal(f"{self.name} changed just now. Run the policy again.")
            old = tables.older_than(self.layout.stored(deletion.column), deletion.cutoff)
            if deletion.is_limited:
                deletion.require_allowed(tables.count(client, self.layout.name, old))
            return {self.name: tables.delete(client, self.layout, old)}


def in_clickhouse() -> Iterator[CleanupTarget]:
    """A table that follows another is cleaned by cleaning that one."""
    engine = engines.current()
    if not isinstance(engine, ClickHouse):
        return
    try:
        with engine.connect() as client:
            layouts = list(tables.layouts(client).values())
    except Refusal:
        policies = Policy.objects.filter(table__startswith=f"{APP}.", table_id=None)
        names = policies.values_list("table", flat=True)
        layouts = [TableLayout(TableName.parse(name).name, ()) for name in set(names)]
    others = {SIGNALS.name, *Follower.objects.values_list("name", flat=True)}
    yield from (ClickHouseTable(layout) for layout in layouts if layout.name not in others)
