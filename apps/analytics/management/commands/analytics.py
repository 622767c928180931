from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from django.conf import settings
from django_typer.management import command, group
from typer import Argument, FileBinaryRead, Option

from apps.analytics import (
    advice,
    choosing,
    engines,
    following,
    importing,
    inventory,
    querying,
    signals,
)
from apps.analytics.analytics_requests import KIND, Following, Wish
from apps.analytics.clickhouse import setup
from apps.analytics.clickhouse.address import Address
from apps.analytics.events import APP, parse_name
from apps.analytics.models import Rollup
from apps.analytics.moving import Moved
from apps.analytics.rollups import copying, declaring
from apps.analytics.rollups.definitions import Bucket, Definition
from apps.console.approvals import asking
from apps.core import schedule_words
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.progress import progress_bar
from apps.core.surfaces import Account
from apps.core.terminal import Json, Yes, confirm, print_table, read_text, show, warn
from apps.core.wording import counted
from apps.stack.terminal import OperatorCommand
from apps.tables import labels
from apps.tables import terminal as options
from apps.tables.importing import Order
from apps.tables.names import TableName
from apps.tables.querying import DEFAULT_ROWS
from apps.tables.reading.options import ReadOptions, parse_types
from apps.tables.sessions import READ_SECONDS

Name = Annotated[str, Argument(metavar="NAME")]
_ELSEWHERE = "To use a server that exists"


class Command(OperatorCommand):
    help = "Load, query and roll up events, in PostgreSQL or in ClickHouse."

    @command()
    def status(self, json: Json = False) -> None:
        """Show the engine and the event tables. Example: bulkhead analytics status"""
        self.begin()
        engine, choice, tables = engines.current(), engines.choice(), inventory.listing()
        why = {"reason": choice and choice.reason, "since": choice and choice.at}
        waiting = signals.waiting()

        def draw() -> None:
            rows = [
                (each.name, each.rows, each.follows, ", ".join(c.name for c in each.columns))
                for each in tables
            ]
            print_table(["table", "rows", "follows", "columns"], rows)
            since = f", since {choice.at:%F}: {choice.reason}" if choice else ""
            show(None, False, f"\nEngine: {engine.name.label}{since}\nSignals waiting: {waiting:,}")

        show({"engine": engine.name, **why, "tables": tables, "waiting": waiting}, json, draw)

    @command()
    def advise(
        self, table: Annotated[str, Argument(help="NAME or APP.NAME.")], json: Json = False
    ) -> None:
        """Say whether ClickHouse is worth it. Example: bulkhead analytics advise shop.clicks"""
        self.begin()
        given = advice.advise(table)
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
                account: read_text(file, most_bytes=4096).rstrip("\r\n")
                for account, file in files.items()
            }
            prepare = partial(setup.connect_to, home, Address.parse(url, agent_user), passwords)
        elif url or password_file or agent_user or agent_password_file:
            raise Refusal(
                "A server that exists needs --url, --password-file, --agent-user and "
                "--agent-password-file, and no --port."
            )
        else:
            prepare = partial(setup.start_private, home, port)
        _show_move(choosing.enable(home, reason, prepare), json)

    @command()
    def disable(
        self, reason: Annotated[str, Option(help="It is recorded.")] = "", json: Json = False
    ) -> None:
        """Move the events back to PostgreSQL. Example: bulkhead analytics disable"""
        _show_move(choosing.disable(self.installation(), reason), json)

    @command("import")
    def import_file(
        self,
        file: options.File,
        table: Annotated[str, Option(metavar="NAME", help="It is made if need be.")],
        append: options.Append = False,
        replace: options.Replace = False,
        add_columns: options.AddColumns = False,
        format: options.Format = None,
        sheet: options.Sheet = None,
        delimiter: options.Delimiter = None,
        encoding: options.Encoding = None,
        header_line: options.HeaderLine = None,
        date_order: options.DateOrder = None,
        decimal: options.DecimalMark = None,
        timezone: options.Timezone = None,
        types: options.Types = None,
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        """Load a file of events. Example: bulkhead analytics import clicks.csv --table clicks"""
        given = {"format": format, "sheet": sheet, "delimiter": delimiter, "encoding": encoding}
        given |= {"date_order": date_order, "decimal": decimal, "timezone": timezone}
        more = {"header_line": header_line, "types": parse_types(types or ())}
        order = Order(
            table=TableName(APP, parse_name(table)),
            append=append,
            replace=replace,
            add_columns=add_columns,
            reading=ReadOptions.model_validate(given | more),
        )
        by = self.begin()
        if replace and not by.is_agent:
            _confirm_loss(order.table.name, yes)
        with progress_bar() as progress:
            done = importing.import_file(
                file, Path(file.name).name, order, by=by, progress=progress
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
        followed = TableName.parse(source)
        name, by = parse_name(table or followed.name), self.begin()
        if by.is_agent:
            _ask(Wish(follow=Following(source=str(followed), name=name)), by, json)
            return
        synced = following.start(followed, name, by=by)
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
        self.begin()
        options.show_result(querying.read(query, limit=limit, seconds=timeout), json)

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
        inventory.label(parse_name(table), name, label, by=self.begin(agent_may=False))
        show({"column": column, "label": label}, json, f"{column} is now {label}.")

    @command()
    def drop(self, name: Name, yes: Yes = False, json: Json = False) -> None:
        """Drop an event table, or stop following one. Example: bulkhead analytics drop clicks"""
        name, by = parse_name(name), self.begin(agent_may=False)
        _confirm_loss(name, yes)
        inventory.drop(name, by=by)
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
        actor, table = self.begin(), parse_name(table)
        wanted = declaring.Declaration(
            name=parse_name(name),
            table=table,
            time=time or declaring.only_time_column(inventory.table(engines.current(), table)),
            bucket=bucket,
            timezone=timezone or settings.TIME_ZONE,
            dimensions=_listed(by),
            measures=_listed(measure),
            target=into,
            cron=schedule and schedule_words.parse(schedule),
        )
        if actor.is_agent:
            _ask(Wish(rollup=wanted), actor, json)
            return
        rollup = declaring.add(wanted, by=actor)
        copied = f" It is copied into {rollup.target} within a minute." if rollup.target else ""
        show(_document(rollup), json, f"Added {rollup}: {wanted}.{copied}")

    @rollup.command("list")
    def list_rollups(self, json: Json = False) -> None:
        """Example: bulkhead analytics rollup list"""
        self.begin()
        rollups = list(Rollup.objects.order_by("name"))
        rows = [(r.name, str(Definition(**r.definition)), r.target, r.cron) for r in rollups]
        draw = partial(print_table, ["name", "definition", "copied into", "when"], rows)
        show({"rollups": [_document(rollup) for rollup in rollups]}, json, draw)

    @rollup.command("show")
    def show_rollup(
        self, name: Name, limit: options.Limit = DEFAULT_ROWS, json: Json = False
    ) -> None:
        """Compute it now. Example: bulkhead analytics rollup show daily"""
        self.begin()
        options.show_result(declaring.read(parse_name(name), limit=limit), json)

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
        copied = copying.copy(parse_name(name), by=self.begin(agent_may=False), rebuild=rebuild)
        show(copied, json, copied.summary)

    @rollup.command("remove")
    def remove_rollup(self, name: Name, json: Json = False) -> None:
        """Its app table stays. Example: bulkhead analytics rollup remove daily"""
        declaring.remove(parse_name(name), by=self.begin(agent_may=False))
        show({"name": name}, json, f"Removed {name}.")


def _show_move(moved: Moved, as_json: bool) -> None:
    warn(*moved.notes)
    held = ", ".join(f"{name} ({rows:,})" for name, rows in moved.tables.items())
    show(asdict(moved), as_json, f"The engine is {moved.engine.label}. Rows moved: {held}.")


def _confirm_loss(name: str, yes: bool) -> None:
    if inventory.has_no_other_copy(name):
        confirm(f"The rows of {name} are in ClickHouse, which has no undo. Lose them?", yes=yes)


def _ask(wish: Wish, by: Actor, as_json: bool) -> None:
    request = asking.ask(KIND, wish, by=by)
    show({"request": request.pk, "state": request.state}, as_json, asking.status(request))


def _listed(given: list[str] | None) -> tuple[str, ...]:
    return tuple(part.strip() for text in given or () for part in text.split(","))


def _document(rollup: Rollup) -> dict[str, object]:
    return {"name": rollup.name, **rollup.definition, "into": rollup.target, "cron": rollup.cron}
