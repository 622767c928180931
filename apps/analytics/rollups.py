"""Figures per hour, day, week or month, declared once and computed by either engine."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any

from django.conf import settings
from psycopg import sql
from pydantic import Field

from apps.analytics import engines, followers, labels, postgres
from apps.analytics.engines import ClickHouse, Engine
from apps.analytics.events import APP, TIMES, ColumnKind, EventColumn, EventTable, parse_name
from apps.analytics.models import Follower, Rollup
from apps.analytics.rollup_plans import (
    MAX_ROWS,
    Bucket,
    Measure,
    RollupDefinition,
    RollupPlan,
    Term,
)
from apps.core import hints, schedules
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.core.postgres import Connection
from apps.core.text import counted
from apps.tables import catalog, connections, queries
from apps.tables.catalog import Label, raise_label
from apps.tables.names import TableName

HOURLY = "10 * * * *"
#: Its clocks change by half an hour, after which the engines disagree on where an hour begins.
_UNEVEN_ZONES = {"Australia/Lord_Howe", "Australia/LHI"}


class NewRollup(RollupDefinition):
    name: str
    #: The app table to copy it into, and when.
    target: str = ""
    cron: str = ""


def only_time_column(table: EventTable) -> str:
    names = [column.name for column in table.columns if column.kind in TIMES]
    if not names:
        raise Refusal(f"{table.name} has no date or timestamp, so it cannot be rolled up.")
    if len(names) > 1:
        which = f"Say which of {', '.join(names)} is the time of an event"
        raise Refusal(f"{which}, with {hints.option('time')}.", field="time")
    return names[0]


def check(wanted: NewRollup) -> RollupPlan:
    if parse_name(wanted.name) != wanted.name:
        raise Refusal(f"Write the name {wanted.name} as {parse_name(wanted.name)}.")
    if Rollup.objects.filter(name=wanted.name).exists():
        raise Refusal(f"There is a roll-up {wanted.name} already. Remove it, or use another name.")
    plan = RollupPlan.make(wanted, followers.event_table(engines.current(), wanted.table))
    if plan.time.kind is not ColumnKind.INSTANT and wanted.timezone != settings.TIME_ZONE:
        raise Refusal(
            f"The values of {wanted.time} have no time zone, so they cannot be turned into "
            f"{wanted.timezone}. Leave {hints.option('timezone')} out, or import the file with it.",
            field="timezone",
        )
    if plan.bucket is Bucket.HOUR and plan.zone in _UNEVEN_ZONES:
        utc = hints.option("timezone", "UTC")
        raise Refusal(f"Not every hour in {plan.zone} has 60 minutes. Use {utc}.", field="timezone")
    if wanted.target:
        _require_new(TableName.parse(wanted.target))
        schedules.validate(wanted.cron or HOURLY)
    elif wanted.cron:
        when, into = hints.option("schedule"), hints.option("into", "APP.NAME")
        raise Refusal(f"{when} says when the roll-up is copied, so it needs {into}.", field="into")
    return plan


def add(wanted: NewRollup, *, by: Actor) -> Rollup:
    """The caller is an admin, or carries out an approval."""
    check(wanted)
    return Rollup.objects.create(
        name=wanted.name,
        definition=wanted.model_dump(mode="json", include=set(RollupDefinition.model_fields)),
        target=wanted.target and str(TableName.parse(wanted.target)),
        cron=wanted.target and (wanted.cron or HOURLY),
        by=by.name,
    )


def named(name: str) -> Rollup:
    if rollup := Rollup.objects.filter(name=parse_name(name)).first():
        return rollup
    raise NotFound(f"There is no roll-up {name}. See {hints.command('analytics rollup list')}.")


@action("list the roll-ups")
def list_rollups(*, by: Actor) -> list[Rollup]:
    return list(Rollup.objects.order_by("name"))


@action("remove a roll-up", role=StaffRole.ADMIN, agent=False)
def remove_rollup(name: str, *, by: Actor) -> None:
    """The app table that it was copied into stays."""
    named(name).delete()


def plan_of(engine: Engine, rollup: Rollup) -> RollupPlan:
    definition = RollupDefinition.model_validate(rollup.definition)
    return RollupPlan.make(definition, followers.event_table(engine, definition.table))


@action("read a roll-up")
def compute_rollup(
    name: str, limit: Annotated[int, Field(ge=1)] = queries.DEFAULT_ROWS, *, by: Actor
) -> queries.QueryResult:
    """Computed from the events that there are now."""
    engine = engines.current()
    plan = plan_of(engine, named(name))
    # The rows of a copy that is behind have the labels that they came with.
    copies = [engine.table(plan.table.name)] if isinstance(engine, ClickHouse) else []
    tables = [plan.table, *map(labels.in_force, copies)]
    closed = {column for table in tables for column in labels.closed_to(by, table)}
    if shown := sorted(closed & {column.name for column in plan.shown}):
        raise NotAllowed(
            f"{name} shows values of {plan.table.name}.{shown[0]}, which is masked for you. "
            f"{hints.command('analytics sql')} can count and group by its placeholders."
        )
    rows, truncated = queries.take(compute(engine, plan), limit)
    return queries.QueryResult([column.name for column in plan.outputs], rows, truncated)


def _require_new(target: TableName) -> None:
    if target.app == APP:
        raise Refusal(f"The app {APP} is for events. Copy into another, as in stats.{target.name}.")
    with connections.reading() as connection:
        if catalog.find(connection, target) or Rollup.objects.filter(target=str(target)):
            raise Refusal(f"{target} is in use. A roll-up makes its own table, so name a new one.")


# A plan's rows, the same in value, type and order from either engine.

MEAN_PLACES = 9

Row = tuple[Any, ...]


class TooManyRows(Refusal):
    """The result would not be a summary."""


def compute(engine: Engine, plan: RollupPlan) -> list[Row]:
    found = engine.aggregate(plan)
    if len(found) > MAX_ROWS:
        raise TooManyRows(
            f"The roll-up has more than {MAX_ROWS:,} rows. Use a longer bucket or fewer dimensions."
        )
    groups, terms = 1 + len(plan.dimensions), plan.terms
    columns = list(zip(*found, strict=True)) or [()] * (groups + len(terms))
    for column, values in zip((plan.time, *plan.dimensions), columns, strict=False):
        _require_ordinary(column, values)
    by_term = dict(zip(terms, columns[groups:], strict=True))
    figures = [_figures(each, plan.table.column(each.column), by_term) for each in plan.measures]
    raw = [*columns[: groups + 1], *figures]
    alike = [_alike(output.kind, each) for output, each in zip(plan.outputs, raw, strict=True)]
    return sorted(zip(*alike, strict=True), key=lambda row: comparable(row[:groups]))


def comparable(row: Row) -> Row:
    """As PostgreSQL compares: NaN equals itself and follows every number, and NULL comes last."""
    return tuple(
        (2, None) if value is None else (0, value) if value == value else (1, None) for value in row
    )


def _require_ordinary(column: EventColumn, values: Sequence[Any]) -> None:
    """A time that Python cannot hold, such as infinity, arrives as text."""
    if column.kind in TIMES and (odd := next((v for v in values if isinstance(v, str)), None)):
        raise Refusal(f"{column.name} has the value {odd}, which no roll-up holds. Make it NULL.")


def _figures(measure: Measure, column: EventColumn, by_term: dict[Term, Any]) -> Sequence[Any]:
    if measure.function == "mean":
        pairs = zip(by_term[Term("sum", column)], by_term[Term("count", column)], strict=True)
        return [_mean(total, count) if count else None for total, count in pairs]
    values: Sequence[Any] = by_term[Term(measure.function, column, measure.level)]
    # Of nothing but NULLs, 18.16 counts NULL distinct values.
    return [value or 0 for value in values] if measure.function == "distinct" else values


def _mean(total: Decimal | float, count: int) -> Decimal | float:
    if isinstance(total, float) or not Decimal(total).is_finite():
        return total / count
    return Decimal(f"{round(Fraction(total) * 10**MEAN_PLACES / count)}e-{MEAN_PLACES}")


def _alike(kind: ColumnKind, values: Sequence[Any]) -> Sequence[Any]:
    convert = _CONVERSIONS.get(kind)
    return [None if value is None else convert(value) for value in values] if convert else values


def _shortest(number: Decimal | int) -> Decimal:
    text = f"{Decimal(number):f}"
    return Decimal(text.rstrip("0").rstrip(".") if "." in text else text)


_CONVERSIONS: dict[ColumnKind, Any] = {
    ColumnKind.BOOLEAN: bool,
    ColumnKind.DECIMAL: _shortest,
    ColumnKind.CLOCK: lambda moment: moment.replace(tzinfo=None),
    ColumnKind.INSTANT: lambda moment: moment.astimezone(UTC),
}


# Copying a roll-up into an app table, where reports read it like any other.
#
# Only the buckets that differ are written, as one change. A bucket no later than the oldest event
# never shrinks, so the copy outlives the events that cleanup takes.

Buckets = dict[Any, list[Row]]


@dataclass(frozen=True)
class RollupCopy:
    table: str
    buckets: int
    change: int | None

    @property
    def summary(self) -> str:
        if self.change is None:
            return f"{self.table} was up to date."
        count = counted(self.buckets, "bucket")
        return f"Wrote {count} of {self.table}. This is change {self.change}."


@action("copy a roll-up", role=StaffRole.MEMBER, agent=False)
def copy_rollup(name: str, rebuild: bool = False, *, by: Actor) -> RollupCopy:
    """With `rebuild`, the table ends up with only what the present events give."""
    if rebuild:
        by.require(StaffRole.ADMIN, "rebuild a roll-up")
    name = parse_name(name)
    engines.judge_waiting()
    # The labels will be those of the source as it is now, so the rows must be too.
    if follower := Follower.objects.filter(name=named(name).definition["table"]).first():
        followers.follow(follower.name, by=by)
    with engines.lock_table(f"rollup:{name}"):
        rollup, engine = named(name), engines.current()
        if not rollup.target:
            way_out = f"Add it again, with {hints.option('into')}."
            raise Refusal(f"{name} has no table to be copied into. {way_out}")
        plan, target = plan_of(engine, rollup), TableName.parse(rollup.target)
        fresh = _by_bucket(compute(engine, plan))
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
                table = table or postgres.create_table(change.connection, target, plan.outputs)
                _raise_labels(change.connection, table, _due(rollup, plan, table))
                _write(change.connection, target, plan, differing, fresh)
            change_id = change.id
        rollup.labels = _labels_of(plan)
        rollup.save(update_fields=["horizon", "labels"])
    return RollupCopy(rollup.target, len(differing), change_id)


def pass_on_all_labels(*, by: Actor) -> None:
    for rollup in Rollup.objects.exclude(target=""):
        # The roll-up's own job reports what is wrong with it.
        with suppress(Refusal):
            pass_on_labels(rollup, by=by)


def pass_on_labels(rollup: Rollup, *, by: Actor) -> None:
    """A label that is raised at the source does not wait for the next copy."""
    plan = plan_of(engines.current(), rollup)
    with connections.reading() as connection:
        table = catalog.find(connection, TableName.parse(rollup.target))
    if table and (due := _due(rollup, plan, table)):
        with connections.changing(by, f"Raise the labels of {table.name}") as change:
            _raise_labels(change.connection, table, due)
    Rollup.objects.filter(pk=rollup.pk).update(labels=_labels_of(plan))


def _labels_of(plan: RollupPlan) -> dict[str, Label]:
    return {column.name: column.label for column in plan.outputs}


def _due(rollup: Rollup, plan: RollupPlan, table: catalog.Table) -> dict[str, Label]:
    """The labels to raise in the copy. An admin's decision stands until the source's rises."""
    due = {}
    for column in table.columns:
        wanted = _labels_of(plan).get(column.name)
        if wanted and column.label and wanted.is_above(column.label):
            has_risen = wanted.is_above(Label(rollup.labels.get(column.name, Label.PUBLIC)))
            if has_risen or not column.label_is_decided:
                due[column.name] = wanted
    return due


def _raise_labels(connection: Connection, table: catalog.Table, due: dict[str, Label]) -> None:
    for name, label in due.items():
        raise_label(connection, table.oid, name, label)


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


def _was_cleaned(
    bucket: date, kept: Buckets, fresh: Buckets, rollup: Rollup, plan: RollupPlan
) -> bool:
    at = 1 + len(plan.dimensions)
    before, now = (sum(row[at] or 0 for row in rows.get(bucket, ())) for rows in (kept, fresh))
    is_old = not fresh or rollup.horizon is None or _day(bucket) <= rollup.horizon
    return is_old and now < before


def _rows(connection: Connection, table: catalog.Table, plan: RollupPlan) -> list[Row]:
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


def _names(plan: RollupPlan) -> sql.Composed:
    return sql.SQL(", ").join(sql.Identifier(column.name) for column in plan.outputs)


def _write(
    connection: Connection, target: TableName, plan: RollupPlan, buckets: list[Any], fresh: Buckets
) -> None:
    delete = sql.SQL("DELETE FROM {} WHERE {} = ANY ({})")
    connection.execute(delete.format(target.sql, sql.Identifier(plan.bucket.value), buckets))
    statement = sql.SQL("COPY {} ({}) FROM STDIN").format(target.sql, _names(plan))
    with connection.cursor().copy(statement) as rows:
        for bucket in sorted(buckets):
            for row in fresh.get(bucket, ()):
                rows.write_row(row)
