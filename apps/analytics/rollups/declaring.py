"""Adding, reading and removing roll-ups."""

from django.conf import settings

from apps.analytics import engines, inventory, labels
from apps.analytics.engines import ClickHouse, Engine
from apps.analytics.events import APP, TIMES, EventTable, Kind, parse_name
from apps.analytics.models import Rollup
from apps.analytics.rollups import computing
from apps.analytics.rollups.definitions import Bucket, Definition
from apps.analytics.rollups.plans import Plan
from apps.core import schedules
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.tables import catalog, connections, queries
from apps.tables.names import TableName

HOURLY = "10 * * * *"
#: Its clocks change by half an hour, after which the engines disagree on where an hour begins.
_UNEVEN_ZONES = {"Australia/Lord_Howe", "Australia/LHI"}


class Declaration(Definition):
    name: str
    #: The app table to copy it into, and when.
    target: str = ""
    cron: str = ""


def only_time_column(table: EventTable) -> str:
    names = [column.name for column in table.columns if column.kind in TIMES]
    if not names:
        raise Refusal(f"{table.name} has no date or timestamp, so it cannot be rolled up.")
    if len(names) > 1:
        raise Refusal(f"Say which of {', '.join(names)} is the time of an event, with --time.")
    return names[0]


def check(wanted: Declaration) -> Plan:
    if parse_name(wanted.name) != wanted.name:
        raise Refusal(f"Write the name {wanted.name} as {parse_name(wanted.name)}.")
    if Rollup.objects.filter(name=wanted.name).exists():
        raise Refusal(f"There is a roll-up {wanted.name} already. Remove it, or use another name.")
    plan = Plan.make(wanted, inventory.table(engines.current(), wanted.table))
    if plan.time.kind is not Kind.INSTANT and wanted.timezone != settings.TIME_ZONE:
        raise Refusal(
            f"The values of {wanted.time} have no time zone, so they cannot be turned into "
            f"{wanted.timezone}. Leave --timezone out, or import the file with it."
        )
    if plan.bucket is Bucket.HOUR and plan.zone in _UNEVEN_ZONES:
        raise Refusal(f"Not every hour in {plan.zone} has 60 minutes. Use --timezone UTC.")
    if wanted.target:
        _require_new(TableName.parse(wanted.target))
        schedules.validate(wanted.cron or HOURLY)
    elif wanted.cron:
        raise Refusal("--schedule says when the roll-up is copied, so it needs --into APP.NAME.")
    return plan


def add(wanted: Declaration, *, by: Actor) -> Rollup:
    by.require(StaffRole.ADMIN, "declare a roll-up")
    check(wanted)
    return Rollup.objects.create(
        name=wanted.name,
        definition=wanted.model_dump(mode="json", include=set(Definition.model_fields)),
        target=wanted.target and str(TableName.parse(wanted.target)),
        cron=wanted.target and (wanted.cron or HOURLY),
        by=by.name,
    )


def named(name: str) -> Rollup:
    if rollup := Rollup.objects.filter(name=name).first():
        return rollup
    raise NotFound(f"There is no roll-up {name}. `bulkhead analytics rollup list` shows them.")


def remove(name: str, *, by: Actor) -> None:
    """The app table that it was copied into stays."""
    by.require(StaffRole.ADMIN, "remove a roll-up")
    named(name).delete()


def plan_of(engine: Engine, rollup: Rollup) -> Plan:
    definition = Definition.model_validate(rollup.definition)
    return Plan.make(definition, inventory.table(engine, definition.table))


def read(name: str, *, by: Actor, limit: int = queries.DEFAULT_ROWS) -> queries.QueryResult:
    """Computed from the events that there are now."""
    if limit < 1:
        raise Refusal("The row limit must be at least 1.")
    engine = engines.current()
    plan = plan_of(engine, named(name))
    # The rows of a copy that is behind have the labels that they came with.
    copies = [engine.table(plan.table.name)] if isinstance(engine, ClickHouse) else []
    tables = [plan.table, *map(labels.in_force, copies)]
    closed = {column for table in tables for column in labels.closed_to(by, table)}
    if shown := sorted(closed & {column.name for column in plan.shown}):
        raise NotAllowed(
            f"{name} shows values of {plan.table.name}.{shown[0]}, which is masked for you. "
            "`bulkhead analytics sql` can count and group by its placeholders."
        )
    rows, truncated = queries.take(computing.compute(engine, plan), limit)
    return queries.QueryResult([column.name for column in plan.outputs], rows, truncated)


def _require_new(target: TableName) -> None:
    if target.app == APP:
        raise Refusal(f"The app {APP} is for events. Copy into another, as in stats.{target.name}.")
    with connections.reading() as connection:
        if catalog.find(connection, target) or Rollup.objects.filter(target=str(target)):
            raise Refusal(f"{target} is in use. A roll-up makes its own table, so name a new one.")
