"""Copying a roll-up into an app table, where reports read it like any other.

Only the buckets that differ are written, as one change. A bucket no later than the oldest event
never shrinks, so the copy outlives the events that cleanup takes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from psycopg import sql

from apps.analytics import app_tables, engines, following, inventory
from apps.analytics.models import Follower, Rollup
from apps.analytics.rollups import computing, declaring
from apps.analytics.rollups.computing import Row, comparable
from apps.analytics.rollups.plans import Plan
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.core.text import counted
from apps.tables import catalog, connections, labels
from apps.tables.catalog import Label
from apps.tables.names import TableName

Buckets = dict[Any, list[Row]]


@dataclass(frozen=True)
class Copied:
    table: str
    buckets: int
    change: int | None

    @property
    def summary(self) -> str:
        if self.change is None:
            return f"{self.table} was up to date."
        count = counted(self.buckets, "bucket")
        return f"Wrote {count} of {self.table}. This is change {self.change}."


def copy(name: str, *, by: Actor, rebuild: bool = False) -> Copied:
    """With `rebuild`, the table ends up with only what the present events give."""
    if rebuild:
        by.require(StaffRole.ADMIN, "rebuild a roll-up")
    inventory.judge_waiting()
    # The labels will be those of the source as it is now, so the rows must be too.
    if follower := Follower.objects.filter(name=declaring.named(name).definition["table"]).first():
        following.follow(follower.name, by=by)
    with engines.lock_table(f"rollup:{name}"):
        rollup, engine = declaring.named(name), engines.current()
        if not rollup.target:
            raise Refusal(f"{name} has no table to be copied into. Add it again, with --into.")
        plan, target = declaring.plan_of(engine, rollup), TableName.parse(rollup.target)
        fresh = _by_bucket(computing.compute(engine, plan))
        with connections.reading(seconds=None) as connection:
            table = catalog.find(connection, target)
            kept = _by_bucket(_rows(connection, table, plan)) if table else {}
        rollup.horizon = _horizon(None if rebuild else rollup.horizon, fresh)
        differing = [
            bucket
            for bucket in {*kept, *fresh}
            if not _is_same(kept.get(bucket, []), fresh.get(bucket, []))
            and (rebuild or not _was_cleaned(bucket, kept, fresh, rollup, plan))
        ]
        change_id = None
        if differing or table is None or _due(rollup, plan, table):
            with connections.changing(by, f"Copy the roll-up {name} into {target}") as change:
                table = table or app_tables.create(change.connection, target, plan.outputs)
                _raise(change.connection, table, _due(rollup, plan, table))
                _write(change.connection, target, plan, differing, fresh)
            change_id = change.id
        rollup.labels = _labels_of(plan)
        rollup.save(update_fields=["horizon", "labels"])
    return Copied(rollup.target, len(differing), change_id)


def pass_on_all_labels(*, by: Actor) -> None:
    for rollup in Rollup.objects.exclude(target=""):
        # The roll-up's own job reports what is wrong with it.
        with suppress(Refusal):
            pass_on_labels(rollup, by=by)


def pass_on_labels(rollup: Rollup, *, by: Actor) -> None:
    """A label that is raised at the source does not wait for the next copy."""
    plan = declaring.plan_of(engines.current(), rollup)
    with connections.reading() as connection:
        table = catalog.find(connection, TableName.parse(rollup.target))
    if table and (due := _due(rollup, plan, table)):
        with connections.changing(by, f"Raise the labels of {table.name}") as change:
            _raise(change.connection, table, due)
    Rollup.objects.filter(pk=rollup.pk).update(labels=_labels_of(plan))


def _labels_of(plan: Plan) -> dict[str, Label]:
    return {column.name: column.label for column in plan.outputs}


def _due(rollup: Rollup, plan: Plan, table: catalog.Table) -> dict[str, Label]:
    """An admin's decision on a column stands until its source's label rises."""
    due = {}
    for column in table.columns:
        wanted = _labels_of(plan).get(column.name)
        if wanted and column.label and wanted.is_above(column.label):
            has_risen = wanted.is_above(Label(rollup.labels.get(column.name, Label.PUBLIC)))
            if has_risen or not column.label_is_decided:
                due[column.name] = wanted
    return due


def _raise(connection: Connection, table: catalog.Table, due: dict[str, Label]) -> None:
    for name, label in due.items():
        labels.raise_in(connection, table.oid, name, label)


def _by_bucket(rows: Iterable[Row]) -> Buckets:
    buckets = defaultdict(list)
    for row in rows:
        buckets[row[0]].append(row)
    return dict(buckets)


def _is_same(kept: list[Row], fresh: list[Row]) -> bool:
    return Counter(map(comparable, kept)) == Counter(map(comparable, fresh))


def _day(bucket: date) -> date:
    return bucket.date() if isinstance(bucket, datetime) else bucket


def _horizon(before: date | None, fresh: Buckets) -> date | None:
    oldest = _day(min(fresh)) if fresh else None
    return max(filter(None, (before, oldest)), default=None)


def _was_cleaned(bucket: date, kept: Buckets, fresh: Buckets, rollup: Rollup, plan: Plan) -> bool:
    at = 1 + len(plan.dimensions)
    before, now = (sum(row[at] or 0 for row in rows.get(bucket, ())) for rows in (kept, fresh))
    is_old = not fresh or rollup.horizon is None or _day(bucket) <= rollup.horizon
    return is_old and now < before


def _rows(connection: Connection, table: catalog.Table, plan: Plan) -> list[Row]:
    for column in plan.outputs:
        if (found := table.column(column.name).type) != column.type:
            raise Refusal(
                f"{table.name}.{column.name} is {found}, and the roll-up gives {column.type}. "
                "Drop that table, and the next copy makes it again."
            )
    # In UTC, because Python takes the two halves of a repeated hour for the same.
    connection.execute("SET LOCAL timezone = 'UTC'")
    query = sql.SQL("SELECT {} FROM {} WHERE {} IS NOT NULL")
    bucket = sql.Identifier(plan.bucket.value)
    return connection.execute(query.format(_names(plan), table.name.sql, bucket)).fetchall()


def _names(plan: Plan) -> sql.Composed:
    return sql.SQL(", ").join(sql.Identifier(column.name) for column in plan.outputs)


def _write(
    connection: Connection, target: TableName, plan: Plan, buckets: list[Any], fresh: Buckets
) -> None:
    delete = sql.SQL("DELETE FROM {} WHERE {} = ANY ({})")
    connection.execute(delete.format(target.sql, sql.Identifier(plan.bucket.value), buckets))
    statement = sql.SQL("COPY {} ({}) FROM STDIN").format(target.sql, _names(plan))
    with connection.cursor().copy(statement) as rows:
        for bucket in sorted(buckets):
            for row in fresh.get(bucket, ()):
                rows.write_row(row)
