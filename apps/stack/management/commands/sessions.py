from django.utils import timezone
from django_typer.management import command

from apps.core.actors import OPERATOR, Actor
from apps.core.terminal import Json, Yes, confirmation, print_table, show
from apps.stack.sessions import end_session, list_sessions
from apps.stack.terminal import OperatorCommand


class Command(OperatorCommand):
    help = "See who is connected to PostgreSQL and who holds a lock, and end a session."

    @command("list")
    def list_(self, json: Json = False) -> None:
        """List the sessions, first those that hold others up. Example: bulkhead sessions list"""
        sessions = list_sessions(by=self._operator())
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
        ended = end_session(session, by=self._operator(), confirm=confirmation(yes))
        show(ended, json, f"Ended session {session} of {ended.who}.")

    def _operator(self) -> Actor:
        self.installation().require_running()
        return OPERATOR
