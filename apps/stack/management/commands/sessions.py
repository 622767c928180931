from django.utils import timezone
from django_typer.management import command

from apps.core.errors import NotRunning
from apps.core.home import Home
from apps.core.terminal import Json, Yes, confirm, print_table, show
from apps.stack import sessions as sessions_
from apps.stack.terminal import OperatorCommand


class Command(OperatorCommand):
    help = "See who is connected to PostgreSQL and who holds a lock, and end a session."

    @command("list")
    def list_sessions(self, json: Json = False) -> None:
        """List the sessions, first those that hold others up. Example: bulkhead sessions list"""
        sessions = sessions_.summaries(self._running())
        headers = ["session", "who", "login", "transaction since", "state", "locks", "holds up"]
        rows = [
            (
                *(each.pid, each.who, each.login),
                each.began_at and f"{timezone.localtime(each.began_at):%Y-%m-%d %H:%M:%S}",
                *(each.state, ", ".join(each.tables), ", ".join(map(str, each.blocks))),
            )
            for each in sessions
        ]
        show({"sessions": sessions}, json, lambda: print_table(headers, rows))

    @command()
    def end(self, session: int, yes: Yes = False, json: Json = False) -> None:
        """End a session, and roll back its transaction. Example: bulkhead sessions end 4711"""
        home = self._running()
        found = sessions_.find(home, session)
        confirm(f"End session {session} of {found.who}, which is {found.state}?", yes=yes)
        show(sessions_.end(home, found), json, f"Ended session {session} of {found.who}.")

    def _running(self) -> Home:
        home = self.installation()
        if not home.socket("postgres").exists():
            raise NotRunning(home.root)
        return home
