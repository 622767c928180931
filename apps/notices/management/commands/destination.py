import sys
from pathlib import Path
from typing import Annotated, Any

from django_typer.management import command
from typer import Argument, Option, prompt

from apps.core import terminal
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, print_table, show
from apps.notices import actions
from apps.notices.forms import parse_target
from apps.notices.models import Destination
from apps.tables.names import TableName

MAX_INPUT_BYTES = 20_000
Yes = Annotated[bool, Option("--yes", help="Do not ask.")]


class Command(BulkheadCommand):
    help = "Send notices to a chat, a webhook or by e-mail, and a table's changes to a webhook."

    @command("set")
    def set_destination(
        self,
        name: str,
        kind: Annotated[Destination.Kind, Argument(case_sensitive=False)],
        table: Annotated[str | None, Option(help="A new webhook follows this APP.NAME.")] = None,
        server: Annotated[str | None, Option(help="The mail server.")] = None,
        port: Annotated[int | None, Option(help="The mail server's. By default, 587.")] = None,
        security: Annotated[str | None, Option(help="starttls, tls or none.")] = None,
        sender: Annotated[str | None, Option(help="The address that mail comes from.")] = None,
        username: Annotated[str | None, Option(help="For the mail server.")] = None,
        allow_private: Annotated[
            bool, Option("--allow-private", help="Admit a loopback or private address.")
        ] = False,
        authority: Annotated[
            Path | None, Option(help="A PEM file to trust.", exists=True, dir_okay=False)
        ] = None,
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        """Add a destination, or give one a new address.

        Standard input has the address, and on a second line any token for ntfy. For e-mail it has
        the password.

        Example: bulkhead destination set team slack < address.txt
        """
        mail = {"server": server, "port": port, "security": security, "sender": sender}
        given: dict[str, Any] = mail | {"username": username, "kind": kind.value}
        given["allow_private"] = allow_private
        given["authority"] = authority and authority.read_text(errors="replace")
        if kind != Destination.Kind.EMAIL or username:
            given |= _read_secrets(["password"] if username else ["url", "password"])
        by, confirm = self.begin(agent_may=False), terminal.confirmation(yes)
        target = parse_target({key: value for key, value in given.items() if value is not None})
        followed = TableName.parse(table) if table else None
        old = actions.list_destinations(by=by).filter(name=name).first()
        if old and (not followed or old.table == str(followed)):
            saved = actions.change_destination(name, target, by=by, confirm=confirm)
        else:
            saved = actions.add_destination(name, target, followed, by=by, confirm=confirm)
        key = saved.signing_key
        text = f"Saved {name}." + (f" Its signing key, shown only now:\n{key}" if key else "")
        show(_describe(saved.destination) | {"signing_key": key}, json, text)

    @command("list")
    def list_destinations(self, json: Json = False) -> None:
        """List the destinations, and how each stands. Example: bulkhead destination list"""
        by = self.begin(agent_may=False)
        found = [_describe(each) for each in actions.list_destinations(by=by)]
        headers = ["name", "kind", "host", "table", "waiting", "last sent", "fault"]
        rows = [list(each.values()) for each in found]
        show({"destinations": found}, json, lambda: print_table(headers, rows))

    @command()
    def test(self, name: str, json: Json = False) -> None:
        """Send a test message. Example: bulkhead destination test team"""
        said = actions.try_destination(name, by=self.begin(agent_may=False))
        show({"name": name, "message": said}, json, said)

    @command()
    def remove(self, name: str, yes: Yes = False, json: Json = False) -> None:
        """Remove one, and erase its address. Example: bulkhead destination remove team --yes"""
        by = self.begin(agent_may=False)
        actions.remove_destination(name, by=by, confirm=terminal.confirmation(yes))
        show({"name": name}, json, f"Removed {name}.")


def _read_secrets(names: list[str]) -> dict[str, str]:
    if sys.stdin.isatty():
        label = "Address" if names[0] == "url" else "Password"
        return {names[0]: prompt(label, hide_input=True, err=True)}
    lines = terminal.read_text(sys.stdin.buffer, max_bytes=MAX_INPUT_BYTES).splitlines()
    return dict(zip(names, lines, strict=False))


def _describe(destination: Destination) -> dict[str, object]:
    return {
        "name": destination.name,
        "kind": destination.kind,
        "host": destination.host,
        "table": destination.table or None,
        "waiting": destination.waiting.count(),
        "sent_at": destination.sent_at,
        "fault": destination.fault or None,
    }
