"""`analytics rollup …`."""

from functools import partial
from typing import Annotated

from django.conf import settings
from django_typer.management import group
from typer import Argument, Option

from apps.analytics import engines, followers, rollups
from apps.analytics.analytics_requests import KIND, AnalyticsSource
from apps.analytics.events import parse_name
from apps.analytics.models import Rollup
from apps.analytics.rollup_plans import Bucket, RollupDefinition
from apps.console.approvals import workflow
from apps.core import schedule_words
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, print_table, show
from apps.tables import terminal as options
from apps.tables.queries import DEFAULT_ROWS

Name = Annotated[str, Argument(metavar="NAME")]


class RollupCommands(BulkheadCommand):
    @group()
    def rollup(self) -> None:
        """Declare, read and copy roll-ups."""

    @rollup.command("add")
    def add_rollup(
        self,
        name: Name,
        table: Annotated[str, Option(metavar="NAME", help="The event table.")],
        time: Annotated[str, Option(metavar="COLUMN", help="If the table has several.")] = "",
        bucket: Annotated[Bucket, Option(case_sensitive=False)] = Bucket.DAY,
        timezone: Annotated[str, Option(help="The installation's by default.")] = "",
        by: Annotated[list[str] | None, Option(metavar="COLUMN", help="A dimension.")] = None,
        measure: Annotated[
            list[str] | None, Option(help="count, sum, mean, distinct, median or p95, as sum:cost.")
        ] = None,
        into: Annotated[str, Option(metavar="APP.NAME", help="Copy it to this new table.")] = "",
        schedule: Annotated[str, Option(help="When to copy: words or cron. Hourly.")] = "",
        json: Json = False,
    ) -> None:
        """Example: bulkhead analytics rollup add daily --table clicks --by page --into web.daily"""
        actor, table = self.begin(), parse_name(table)
        wanted = rollups.NewRollup(
            name=parse_name(name),
            table=table,
            time=time or rollups.only_time_column(followers.event_table(engines.current(), table)),
            bucket=bucket,
            timezone=timezone or settings.TIME_ZONE,
            dimensions=_listed(by),
            measures=_listed(measure),
            target=into,
            cron=schedule and schedule_words.parse(schedule),
        )
        if actor.is_agent:
            request = workflow.ask(KIND, AnalyticsSource(rollup=wanted), by=actor)
            show(request.summary(), json, workflow.status(request))
            return
        rollup = rollups.add(wanted, by=actor)
        copied = f" It is copied into {rollup.target} within a minute." if rollup.target else ""
        show(_document(rollup), json, f"Added {rollup}: {wanted}.{copied}")

    @rollup.command("list")
    def list_rollups(self, json: Json = False) -> None:
        """Example: bulkhead analytics rollup list"""
        self.begin()
        found = list(Rollup.objects.order_by("name"))
        rows = [(r.name, str(RollupDefinition(**r.definition)), r.target, r.cron) for r in found]
        draw = partial(print_table, ["name", "definition", "copied into", "when"], rows)
        show({"rollups": [_document(rollup) for rollup in found]}, json, draw)

    @rollup.command("show")
    def show_rollup(
        self, name: Name, limit: options.Limit = DEFAULT_ROWS, json: Json = False
    ) -> None:
        """Compute it now. Example: bulkhead analytics rollup show daily"""
        by = self.begin()
        options.show_result(rollups.read(parse_name(name), by=by, limit=limit), json)

    @rollup.command("copy")
    def copy_rollup(
        self,
        name: Name,
        rebuild: Annotated[
            bool, Option("--rebuild", help="Also forget buckets whose events are gone.")
        ] = False,
        json: Json = False,
    ) -> None:
        """Copy it into its app table now. Example: bulkhead analytics rollup copy daily"""
        copied = rollups.copy(parse_name(name), by=self.begin(agent_may=False), rebuild=rebuild)
        show(copied, json, copied.summary)

    @rollup.command("remove")
    def remove_rollup(self, name: Name, json: Json = False) -> None:
        """Its app table stays. Example: bulkhead analytics rollup remove daily"""
        rollups.remove(parse_name(name), by=self.begin(agent_may=False))
        show({"name": name}, json, f"Removed {name}.")


def _listed(given: list[str] | None) -> tuple[str, ...]:
    return tuple(part.strip() for text in given or () for part in text.split(","))


def _document(rollup: Rollup) -> dict[str, object]:
    return {"name": rollup.name, **rollup.definition, "into": rollup.target, "cron": rollup.cron}
