import json as jsonlib
import os
import sys
from functools import partial
from typing import Annotated, Any, BinaryIO

from django_typer.management import command
from typer import Argument, FileBinaryRead, Option

from apps.agent import audit
from apps.connectors import actions, calling
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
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
from apps.system.api.connectors import MEGABYTE, Ceiling, Connector
from apps.system.api.protocol import Surface

Secret = Annotated[str | None, Option(metavar="NAME", help="An open API needs none.")]
Surfaces = Annotated[list[Surface] | None, Option("--surface", help="Approve this surface.")]
Methods = Annotated[list[str] | None, Option("--method", help="Allow only this method.")]
Paths = Annotated[list[str] | None, Option("--path", help="Allow only /a/*/b or /a/**.")]
Headers = Annotated[list[str] | None, Option("--header", help="Always send this NAME: VALUE.")]
Label = Annotated[Ceiling | None, Option(help="The most that a caller may have read (internal).")]
Private = Annotated[
    bool | None, Option("--allow-private/--refuse-private", help="Loopback and private addresses.")
]
Rate = Annotated[int | None, Option(help="Calls a minute (600).")]
Timeout = Annotated[float | None, Option(help="Seconds for a whole call (300).")]
Size = Annotated[int | None, Option()]
SchemaFile = Annotated[FileBinaryRead | None, Option(help="A file with a JSON Schema.")]
Authority = Annotated[FileBinaryRead | None, Option(help="PEM certificates to trust instead.")]


class Command(BulkheadCommand):
    help = "Call outside APIs with a secret, through a proxy that keeps a record."

    @command()
    def add(
        self,
        name: str,
        url: Annotated[str, Option(metavar="BASE", help="No call leaves this address.")],
        secret: Secret = None,
        surfaces: Surfaces = None,
        methods: Methods = None,
        paths: Paths = None,
        headers: Headers = None,
        ceiling: Label = None,
        allow_private: Private = None,
        rate: Rate = None,
        timeout: Timeout = None,
        max_request_bytes: Size = None,
        max_reply_bytes: Size = None,
        request_schema: SchemaFile = None,
        reply_schema: SchemaFile = None,
        authority: Authority = None,
        json: Json = False,
    ) -> None:
        """Add a connector. Any other surface's first use is a request for approval.

        Example: bulkhead connector add github --url https://api.github.com --secret github
        --surface agent --method GET
        """
        connector = Connector.model_validate(_chosen(locals()))
        _show_connector(actions.add_connector(connector, by=self.begin(agent_may=False)), json)

    @command()
    def change(
        self,
        name: str,
        url: Annotated[str | None, Option(metavar="BASE")] = None,
        secret: Secret = None,
        surfaces: Surfaces = None,
        methods: Methods = None,
        paths: Paths = None,
        headers: Headers = None,
        ceiling: Label = None,
        allow_private: Private = None,
        rate: Rate = None,
        timeout: Timeout = None,
        max_request_bytes: Size = None,
        max_reply_bytes: Size = None,
        request_schema: SchemaFile = None,
        reply_schema: SchemaFile = None,
        authority: Authority = None,
        reset: Annotated[list[str] | None, Option(help="A field, such as surfaces.")] = None,
        json: Json = False,
    ) -> None:
        """Replace what is given. Example: bulkhead connector change github --rate 60"""
        changes = _defaults(reset or []) | _chosen(locals())
        by = self.begin(agent_may=False)
        before = actions.get_connector(name, by=by)
        _show_connector(actions.change_connector(before, before.changed(**changes), by=by), json)

    @command("list")
    def list_connectors(self, json: Json = False) -> None:
        """List the connectors. Example: bulkhead connector list"""
        found = actions.list_connectors(by=self.begin())
        headers = ["name", "url", "secret", "approved for", "methods"]
        rows = [
            (c.name, c.url, c.secret or "", ", ".join(c.surfaces), ", ".join(c.methods))
            for c in found
        ]
        show({"connectors": found}, json, lambda: print_table(headers, rows))

    @command("show")
    def show_connector(self, name: str, json: Json = False) -> None:
        """Show what a connector allows. Example: bulkhead connector show github"""
        _show_connector(actions.get_connector(name, by=self.begin()), json)

    @command()
    def remove(self, name: str, yes: Yes = False, json: Json = False) -> None:
        """Remove a connector, and keep its secret. Example: bulkhead connector remove github"""
        actions.remove_connector(name, by=self.begin(), confirm=confirmation(yes))
        show({"removed": name}, json, f"Removed {name}.")

    @command()
    def call(
        self,
        name: str,
        method: str,
        path: Annotated[str, Argument(help="Below the base URL, with any ?query.")],
        data: Annotated[str | None, Option(help="The request's body.")] = None,
        file: Annotated[FileBinaryRead | None, Option(help="Or from a file; - for stdin.")] = None,
        header: Annotated[list[str] | None, Option("--header", "-H", help="NAME: VALUE")] = None,
        json: Json = False,
    ) -> None:
        """Make a call, and print the reply. Example: bulkhead connector call github GET /user"""
        if data is not None and file:
            raise Refusal("Give the body with --data or with --file, and not both.")
        body = file.read(100 * MEGABYTE + 1) if file else os.fsencode(data or "")
        headers, by = calling.parse_headers(header or []), self.begin()
        with audit.command(by, "call_connector", name=name, method=method, path=path) as outcome:
            if json:
                reply = calling.call_connector(
                    name, method, path, by=by, body=body, headers=headers
                )
                outcome(f"{name} answered with status {reply.status}.")
                show(
                    {"status": reply.status, "body": reply.body, "headers": reply.headers}, json, ""
                )
                return
            with calling.stream(name, method, path, by=by, body=body, headers=headers) as streamed:
                outcome(f"{name} answered with status {streamed.status_code}.")
                if not streamed.is_success:
                    warn(f"{name} answered {streamed.status_code} {streamed.reason_phrase}.")
                shown = (printable(text).encode() for text in streamed.iter_text())
                for piece in shown if sys.stdout.isatty() else streamed.iter_bytes():
                    sys.stdout.buffer.write(piece)
                    sys.stdout.buffer.flush()

    @command("relay")
    def run_relay(
        self, name: str, port: Annotated[int, Option(min=0, max=65535, help="0 for any.")] = 0
    ) -> None:
        """Print a base URL for any SDK, and serve it. Example: bulkhead connector relay openai"""
        from apps.connectors import relay  # A web server is slow to load.

        by = self.begin()
        with audit.command(by, "relay_connector", name=name) as outcome:
            connector = actions.get_connector(name, by=by)
            outcome("Its calls are in the connector audit.")
        relay.serve(connector, port, by=by, announce=partial(print, flush=True))


def _chosen(options: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's options that are fields of a connector, and were given."""
    chosen = {name: options[name] for name in Connector.model_fields if options[name] is not None}
    for name in chosen.keys() & {"request_schema", "reply_schema"}:
        chosen[name] = _read_schema(chosen[name])
    if "headers" in chosen:
        chosen["headers"] = calling.parse_headers(chosen["headers"])
    if "authority" in chosen:
        chosen["authority"] = read_text(chosen["authority"], max_bytes=MEGABYTE)
    return chosen


def _defaults(names: list[str]) -> dict[str, Any]:
    optional = Connector.defaults()
    wanted = [name.replace("-", "_") for name in names]
    if not optional.keys() >= set(wanted):
        raise Refusal(f"--reset takes one of {', '.join(optional)}.")
    return {name: optional[name] for name in wanted}


def _read_schema(file: BinaryIO) -> Any:
    try:
        return jsonlib.loads(read_text(file, max_bytes=MEGABYTE // 4))
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{file.name} is not JSON: {error}.") from None


def _show_connector(connector: Connector, as_json: bool) -> None:
    facts = actions.connector_facts(connector)
    show(connector, as_json, lambda: print_table([connector.name, ""], facts))
