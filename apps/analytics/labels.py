"""The labels of the tables in ClickHouse. On PostgreSQL, event tables are app tables."""

from dataclasses import replace
from typing import TYPE_CHECKING

from django.utils import timezone

from apps.analytics.clickhouse import tables
from apps.analytics.clickhouse.tables import TableLayout
from apps.analytics.events import SIGNALS, EventColumn, EventTable
from apps.analytics.models import Follower
from apps.core.actors import Actor
from apps.tables import catalog, connections, masks, screening
from apps.tables.catalog import Label, highest
from apps.tables.names import ColumnName, TableName

if TYPE_CHECKING:
    from clickhouse_driver import Client


def in_force(table: EventTable) -> EventTable:
    """The copy of a followed table may be behind it, and its labels must not be."""
    if not (follower := Follower.objects.filter(name=table.name).first()):
        return table
    name = TableName.parse(follower.source)
    screening.screen([str(name)])
    with connections.reading() as connection:
        source = catalog.find(connection, name)
        if source and _labels(EventTable.like(table.name, source)) == _labels(table):
            return EventTable.like(table.name, source)
        columns = []
        for column in table.columns:
            since = catalog.highest_label_since(
                connection, ColumnName(name, column.name), timezone.now()
            )
            label = highest(column.label, since)
            columns.append(replace(column, label=label, judged_by="detector"))
    return replace(table, columns=tuple(columns))


def closed_to(by: Actor, table: EventTable) -> list[str]:
    """The columns that are masked for `by`. One that waits for the detector is, for anyone."""
    if masks.sees_everything(by) or table.name == SIGNALS.name:
        return []
    clearance = masks.clearance(by)
    return [each.name for each in table.columns if each.label.is_above(clearance) or _waits(each)]


def waiting(client: "Client") -> list[TableLayout]:
    """The tables with a column that nothing has judged, as after an upgrade."""
    others = {SIGNALS.name, *Follower.objects.values_list("name", flat=True)}
    own = (each for each in tables.layouts(client).values() if each.name not in others)
    return [layout for layout in own if any(map(_waits, layout.table.columns))]


def judge(client: "Client", name: str) -> list[str]:
    """Judge the columns that wait, and say which are closed now. Hold the table's lock."""
    from apps.tables.screening import screener  # The detector takes a while to load.

    layout = next((each for each in waiting(client) if each.name == name), None)
    if layout is None:
        return []
    values, table = tables.sample(client, layout), layout.table
    types = {each.name: each.type for each in table.columns}
    unjudged = {each.name: values[each.name] for each in table.columns if _waits(each)}
    verdicts = screener.judge_external(name, types, unjudged)
    judged = {
        column: replace(
            table.column(column),
            label=verdicts[column][0] if column in verdicts else Label.INTERNAL,
            judged_by="detector",
        )
        for column in unjudged
    }
    store(client, layout, *judged.values())
    return [f"{name}.{each} is now {label}. {why}" for each, (label, why) in verdicts.items()]


def store(client: "Client", layout: TableLayout, *columns: EventColumn) -> None:
    changed = (replace(layout.stored(column.name), column=column) for column in columns)
    tables.describe_again(client, layout, replace(layout, columns=tuple(changed)))


def _waits(column: EventColumn) -> bool:
    """Only a person can have made a column public."""
    return not column.judged_by and column.label is Label.INTERNAL


def _labels(table: EventTable) -> list[tuple[str, Label]]:
    return [(column.name, column.label) for column in table.columns]
