from functools import partial
from pathlib import Path
from typing import Annotated

from django_typer.management import command, group
from typer import Argument, FileBinaryRead, Option

from apps.analytics import actions, imports, moves, rollups
from apps.analytics.clickhouse import server
from apps.analytics.clickhouse.connection import ServerAddress
from apps.analytics.events import APP, parse_name
from apps.analytics.models import Rollup
from apps.analytics.moves import EngineMove
from apps.analytics.rollup_plans import Bucket, RollupDefinition
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core import inputs, schedules
from apps.core.errors import Refusal
from apps.core.inputs import FieldsOf, Given
from apps.core.progress import progress_bar
from apps.core.surfaces import Account
from apps.core.terminal import (
    Json,
    Yes,
    confirmation,
    print_table,
    printable,
    read_text,
    show,
    warn,
)
from apps.core.text import counted
from apps.stack.terminal import OperatorCommand
from apps.tables import terminal as options
from apps.tables.connections import READ_SECONDS
from apps.tables.importing import ImportOptions
from apps.tables.names import TableName
from apps.tables.queries import DEFAULT_ROWS
from apps.tables.reading import ReadOptions

_ELSEWHERE = "To use a server that exists"


Name = Annotated[str, Argument(metavar="NAME")]


class Command(OperatorCommand):
    help = "Load, query and roll up events, in PostgreSQL or in ClickHouse."

    @command()
    def status(self, json: Json = False) -> None:
        """Show the engine and the event tables. Example: bulkhead analytics status"""
        found = actions.describe_analytics(by=self.begin())

        def draw() -> None:
            rows = [
                (each.name, each.rows, each.follows, ", ".join(c.name for c in each.columns))
                for each in found.tables
            ]
            print_table(["table", "rows", "follows", "columns"], rows)
            since = f", since {found.since:%F}: {found.reason}" if found.since else ""
            print(printable(f"\nEngine: {found.engine.label}{since}"))
            print(f"Signals waiting: {found.waiting:,}")

        show(found, json, draw)

    @command()
    def advise(
        self, table: Annotated[str, Argument(help="NAME or APP.NAME.")], json: Json = False
    ) -> None:
        """Say whether ClickHouse is worth it. Example: bulkhead analytics advise shop.clicks"""
        given = actions.advise_on_table(table, by=self.begin())
        show(given, json, given.verdict)

    @command()
    def enable(
        self,
        reason: Annotated[str, Option(help="Why PostgreSQL is not enough. It is recorded.")],
        port: Annotated[
            int | None, Option(min=1024, max=65535, help="The private server's, on loopback.")
        ] = None,
        url: Annotated[
            str | None,
            Option(help="clickhouse://USER@HOST:PORT/DATABASE", rich_help_panel=_ELSEWHERE),
        ] = None,
        password_file: Annotated[FileBinaryRead | None, Option(rich_help_panel=_ELSEWHERE)] = None,
        agent_user: Annotated[
            str | None, Option(help="A user with readonly = 1.", rich_help_panel=_ELSEWHERE)
        ] = None,
        agent_password_file: Annotated[
            FileBinaryRead | None, Option(rich_help_panel=_ELSEWHERE)
        ] = None,
        json: Json = False,
    ) -> None:
        """Move the events to ClickHouse. Example: bulkhead analytics enable --reason "40M rows" """
        home = self.installation()
        if url and password_file and agent_user and agent_password_file and not port:
            files = {Account.CONSOLE: password_file, Account.AGENT: agent_password_file}
            passwords = {
                account: read_text(file, max_bytes=4096).rstrip("\r\n")
                for account, file in files.items()
            }
            prepare = partial(
                server.connect_to, home, ServerAddress.parse(url, agent_user), passwords
            )
        elif url or password_file or agent_user or agent_password_file:
            raise Refusal(
                "A server that exists needs --url, --password-file, --agent-user and "
                "--agent-password-file, and no --port."
            )
        else:
            prepare = partial(server.start_private, home, port)
        _show_move(moves.enable(home, reason, prepare), json)

    @command()
    def disable(
        self, reason: Annotated[str, Option(help="It is recorded.")] = "", json: Json = False
    ) -> None:
        """Move the events back to PostgreSQL. Example: bulkhead analytics disable"""
        _show_move(moves.disable(self.installation(), reason), json)

    @command("import")
    @inputs.as_options
    def import_file(
        self,
        file: options.File,
        table: Annotated[str, Option(metavar="NAME", help="It is made if need be.")],
        *,
        writing: Annotated[
            Given, FieldsOf(ImportOptions, only=["append", "replace", "add_columns", "widen"])
        ],
        reading: Annotated[Given, FieldsOf(ReadOptions, panel=options.READING_PANEL)],
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        """Load a file of events. Example: bulkhead analytics import clicks.csv --table clicks"""
        order = ImportOptions.into(TableName(APP, parse_name(table)), writing | reading)
        by, name, confirm = self.begin(), Path(file.name).name, confirmation(yes)
        with progress_bar() as progress:
            done = imports.import_events(
                name, order, file=file, by=by, confirm=confirm, progress=progress
            )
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
        synced = actions.follow_table(source, table, by=self.begin())
        if isinstance(synced, Request):
            show(synced.summary(), json, workflow.status(synced))
            return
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
        options.show_result(actions.query_events(query, by=by, limit=limit, seconds=timeout), json)

    @command()
    def label(
        self,
        column: Annotated[str, Argument(metavar="NAME.COLUMN")],
        level: Annotated[str, Argument(help="public, internal, confidential or restricted.")],
        json: Json = False,
    ) -> None:
        """Label a column. Example: bulkhead analytics label clicks.ip confidential"""
        done = actions.label_event_column(column, level, by=self.begin())
        warn(*done.notes)
        show(done, json, f"{column} is now {done.label}.")

    @command()
    def drop(self, name: Name, yes: Yes = False, json: Json = False) -> None:
        """Drop an event table, or stop following one. Example: bulkhead analytics drop clicks"""
        name = actions.drop_event_table(name, by=self.begin(), confirm=confirmation(yes))
        show({"table": name}, json, f"Dropped {name}.")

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
        rollup = actions.add_rollup(
            name,
            table,
            time,
            bucket,
            timezone,
            _listed(by),
            _listed(measure),
            into,
            schedule,
            by=self.begin(),
        )
        if isinstance(rollup, Request):
            show(rollup.summary(), json, workflow.status(rollup))
            return
        copied = f" It is copied into {rollup.target} within a minute." if rollup.target else ""
        definition = RollupDefinition(**rollup.definition)
        show(_document(rollup), json, f"Added {rollup}: {definition}.{copied}")

    @rollup.command("list")
    def list_rollups(self, json: Json = False) -> None:
        """Example: bulkhead analytics rollup list"""
        found = rollups.list_rollups(by=self.begin())
        rows = [
            (r.name, str(RollupDefinition(**r.definition)), r.target, schedules.describe(r.cron))
            for r in found
        ]
        draw = partial(print_table, ["name", "definition", "copied into", "when"], rows)
        show({"rollups": [_document(rollup) for rollup in found]}, json, draw)

    @rollup.command("show")
    def show_rollup(
        self, name: Name, limit: options.Limit = DEFAULT_ROWS, json: Json = False
    ) -> None:
        """Compute it now. Example: bulkhead analytics rollup show daily"""
        by = self.begin()
        options.show_result(rollups.compute_rollup(name, by=by, limit=limit), json)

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
        copied = rollups.copy_rollup(name, by=self.begin(), rebuild=rebuild)
        show(copied, json, copied.summary)

    @rollup.command("remove")
    def remove_rollup(self, name: Name, json: Json = False) -> None:
        """Its app table stays. Example: bulkhead analytics rollup remove daily"""
        rollups.remove_rollup(name, by=self.begin())
        show({"name": name}, json, f"Removed {name}.")


def _listed(given: list[str] | None) -> tuple[str, ...]:
    return tuple(part.strip() for text in given or () for part in text.split(","))


def _document(rollup: Rollup) -> dict[str, object]:
    return {"name": rollup.name, **rollup.definition, "into": rollup.target, "cron": rollup.cron}


def _show_move(moved: EngineMove, as_json: bool) -> None:
    warn(*moved.notes)
    held = ", ".join(f"{name} ({rows:,})" for name, rows in moved.tables.items())
    show(moved, as_json, f"The engine is {moved.engine.label}. Rows moved: {held}.")
