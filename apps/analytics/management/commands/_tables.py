"""`analytics import`, `sync`, `sql`, `label` and `drop`."""

from pathlib import Path
from typing import Annotated

from django_typer.management import command
from typer import Argument, Option

from apps.analytics import actions, followers, imports, rollups
from apps.analytics.analytics_requests import KIND, AnalyticsSource, NewFollower
from apps.analytics.events import APP, parse_name
from apps.console.approvals import workflow
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.progress import progress_bar
from apps.core.terminal import Json, Yes, confirm, show, warn
from apps.core.text import counted
from apps.publishing import takedowns
from apps.tables import labels, rises
from apps.tables import terminal as options
from apps.tables.connections import READ_SECONDS
from apps.tables.importing import ImportOptions
from apps.tables.names import ColumnName, TableName
from apps.tables.queries import DEFAULT_ROWS


class TableCommands(BulkheadCommand):
    @command("import")
    def import_file(
        self,
        file: options.File,
        table: Annotated[str, Option(metavar="NAME", help="It is made if need be.")],
        append: options.Append = False,
        replace: options.Replace = False,
        add_columns: options.AddColumns = False,
        widen: options.Widen = False,
        format: options.Format = None,
        sheet: options.Sheet = None,
        delimiter: options.Delimiter = None,
        encoding: options.Encoding = None,
        header_line: options.HeaderLine = None,
        last_line: options.LastLine = None,
        totals: options.Totals = None,
        date_order: options.DateOrder = None,
        decimal: options.DecimalMark = None,
        timezone: options.Timezone = None,
        types: options.Types = None,
        rename: options.Rename = None,
        skip: options.Skip = None,
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        """Load a file of events. Example: bulkhead analytics import clicks.csv --table clicks"""
        order = ImportOptions(
            table=TableName(APP, parse_name(table)),
            append=append,
            replace=replace,
            add_columns=add_columns,
            widen=widen,
            reading=options.read_options(locals()),
        )
        by = self.begin()
        if replace and not by.is_agent:
            _confirm_loss(order.table.name, yes)
        with progress_bar() as progress:
            done = imports.import_file(file, Path(file.name).name, order, by=by, progress=progress)
        warn(*done.notes)
        change = f" This is change {done.change}." if done.change else ""
        show(done, json, f"Imported {counted(done.rows, 'row')} into {done.table}.{change}")

    @command()
    def sync(
        self,
        source: Annotated[str, Argument(metavar="APP.NAME")],
        table: Annotated[str, Option(metavar="NAME", help="The source's name by default.")] = "",
        json: Json = False,
    ) -> None:
        """Follow an app table from now on. Example: bulkhead analytics sync shop.orders"""
        followed = TableName.parse(source)
        name, by = parse_name(table or followed.name), self.begin()
        if by.is_agent:
            wish = AnalyticsSource(follow=NewFollower(source=str(followed), name=name))
            request = workflow.ask(KIND, wish, by=by)
            show(request.summary(), json, workflow.status(request))
            return
        synced = followers.start(followed, name, by=by)
        warn(*synced.notes)
        show(synced, json, synced.summary)

    @command()
    def sql(
        self,
        query: options.Query,
        limit: options.Limit = DEFAULT_ROWS,
        timeout: options.Timeout = READ_SECONDS,
        json: Json = False,
    ) -> None:
        """Read the event tables. Example: bulkhead analytics sql 'select count(*) from signals'"""
        query = options.query_text(query)
        by = self.begin()
        options.show_result(actions.read(query, by=by, limit=limit, seconds=timeout), json)

    @command()
    def label(
        self,
        column: Annotated[str, Argument(metavar="NAME.COLUMN")],
        level: Annotated[str, Argument(help="public, internal, confidential or restricted.")],
        json: Json = False,
    ) -> None:
        """Label a column. Example: bulkhead analytics label clicks.ip confidential"""
        table, dot, name = column.strip().rpartition(".")
        if not dot:
            raise Refusal(f"{column!r} is not a name of the form NAME.COLUMN, such as clicks.ip.")
        label = labels.parse(level)
        by, mark = self.begin(agent_may=False), rises.latest()
        actions.label(parse_name(table), name, label, by=by)
        rollups.pass_on_all_labels(by=by)
        notes = rises.consequences(rises.since(mark))
        notes += takedowns.after_rise_elsewhere(
            ColumnName(TableName(APP, parse_name(table)), name), label
        )
        warn(*notes)
        show({"column": column, "label": label, "notes": notes}, json, f"{column} is now {label}.")

    @command()
    def drop(
        self, name: Annotated[str, Argument(metavar="NAME")], yes: Yes = False, json: Json = False
    ) -> None:
        """Drop an event table, or stop following one. Example: bulkhead analytics drop clicks"""
        name, by = parse_name(name), self.begin(agent_may=False)
        _confirm_loss(name, yes)
        actions.drop(name, by=by)
        show({"table": name}, json, f"Dropped {name}.")


def _confirm_loss(name: str, yes: bool) -> None:
    if actions.has_no_other_copy(name):
        confirm(f"The rows of {name} are in ClickHouse, which has no undo. Lose them?", yes=yes)
