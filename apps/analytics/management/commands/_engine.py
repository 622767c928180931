"""`analytics status`, `advise`, `enable` and `disable`."""

from functools import partial
from typing import Annotated

from django_typer.management import command
from typer import Argument, FileBinaryRead, Option

from apps.analytics import actions, engines, moves, signals
from apps.analytics.clickhouse import server
from apps.analytics.clickhouse.connection import ServerAddress
from apps.analytics.moves import EngineMove
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from apps.core.terminal import Json, print_table, read_text, show, warn
from apps.stack.terminal import OperatorCommand

_ELSEWHERE = "To use a server that exists"


class EngineCommands(OperatorCommand):
    @command()
    def status(self, json: Json = False) -> None:
        """Show the engine and the event tables. Example: bulkhead analytics status"""
        self.begin()
        engine, choice, tables = engines.current(), engines.choice(), actions.listing()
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
        given = actions.advise(table)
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


def _show_move(moved: EngineMove, as_json: bool) -> None:
    warn(*moved.notes)
    held = ", ".join(f"{name} ({rows:,})" for name, rows in moved.tables.items())
    show(moved, as_json, f"The engine is {moved.engine.label}. Rows moved: {held}.")
