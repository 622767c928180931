import sys
from getpass import getpass
from typing import Annotated, Literal

from django.conf import settings
from django_typer.management import command
from typer import Option

from apps.connectors import access_requests, actions
from apps.console.approvals import workflow
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.terminal import Json, Yes, confirmation, print_table, read_text, show
from apps.system.api.protocol import Surface
from apps.system.api.secrets import MAX_VALUE_LENGTH, KeyRotation, KeyStatus, NewSecret, SecretType


class Command(BulkheadCommand):
    help = "Keep credentials that connectors use and nobody can read back."

    @command("set")
    def set_secret(
        self,
        name: str,
        type: Annotated[SecretType | None, Option(help="Needed for a new secret.")] = None,
        stdin: Annotated[bool, Option("--stdin", help="Read the value from a pipe.")] = False,
        parameter: Annotated[
            str | None, Option(help="The header (X-API-Key) or query parameter (api_key).")
        ] = None,
        surface: Annotated[list[Surface] | None, Option(help="Only for this surface.")] = None,
        connector: Annotated[list[str] | None, Option(help="Only for this connector.")] = None,
        any_connector: Annotated[bool, Option("--any-connector", help="Lift that.")] = False,
        json: Json = False,
    ) -> None:
        """Set or rotate a secret. Example: bulkhead secret set github --type bearer --stdin"""
        if connector and any_connector:
            raise Refusal("Give either --connector or --any-connector.")
        by = self.begin(agent_may=False)
        new = NewSecret(
            name=name,
            value=_read_value(stdin),
            type=type,
            parameter=parameter,
            surfaces=tuple(surface) if surface else None,
            connectors=tuple(connector or ()) if connector or any_connector else None,
        )
        secret = actions.set_secret(new, by=by)
        show(
            secret, json, f"Set {secret.name}, a {secret.type} secret, to version {secret.version}."
        )

    @command("list")
    def list_secrets(self, json: Json = False) -> None:
        """List the secrets, without their values. Example: bulkhead secret list"""
        found = actions.list_secrets(by=self.begin())
        headers = ["name", "type", "surfaces", "connectors", "used by", "set by", "set at"]
        rows = [
            (
                secret.name,
                f"{secret.type} {secret.parameter}".strip(),
                ", ".join(secret.surfaces),
                ", ".join(secret.connectors) or "any",
                ", ".join(secret.used_by),
                secret.set_by,
                secret.set_at.replace(microsecond=0),
            )
            for secret in found
        ]
        show({"secrets": found}, json, lambda: print_table(headers, rows))

    @command()
    def remove(self, name: str, yes: Yes = False, json: Json = False) -> None:
        """Erase a secret for good. Example: bulkhead secret remove github"""
        actions.remove_secret(name, by=self.begin(), confirm=confirmation(yes))
        show({"removed": name}, json, f"Erased {name}.")

    @command()
    def request(
        self,
        name: str,
        type: Annotated[SecretType, Option()],
        reason: Annotated[str, Option(help="What it is for, and where to get it.")],
        json: Json = False,
    ) -> None:
        """Ask an admin for one. Example: bulkhead secret request crm --type bearer --reason …"""
        asked = access_requests.request_secret(name, type, reason, by=self.begin())
        show(asked.summary(), json, workflow.status(asked))

    @command()
    def key(self, json: Json = False) -> None:
        """Say where the master key is, and try it on every secret. Example: bulkhead secret key"""
        _show_key(actions.check_master_key(by=self.begin()), json)

    @command("rotate-key")
    def rotate_key(
        self,
        to: Annotated[
            Literal["file", "keychain", "vault"] | None, Option(help="Keep it there from now on.")
        ] = None,
        bus: Annotated[str | None, Option(help="The keychain's D-Bus address.")] = None,
        url: Annotated[str | None, Option(help="The address of Vault or OpenBao.")] = None,
        mount: Annotated[str | None, Option(help="Its key-value engine (secret).")] = None,
        entry: Annotated[str | None, Option(help="The key's name in either.")] = None,
        token_stdin: Annotated[bool, Option("--token-stdin", help="Read Vault's token.")] = False,
        json: Json = False,
    ) -> None:
        """Seal every secret with a new master key. Example: bulkhead secret rotate-key"""
        where = {"kind": to, "bus": bus, "url": url, "mount": mount, "entry": entry}
        keeper = {name: value for name, value in where.items() if value}
        if keeper and not to:
            raise Refusal("Say where the key is to go, with --to keychain or --to vault.")
        if to in {"keychain", "vault"}:
            keeper.setdefault("entry", f"bulkhead-{settings.HOME.config.console_port}")
        by = self.begin(agent_may=False)
        token = _read_value(stdin=True).strip() if token_stdin else None
        rotation = KeyRotation.model_validate({"keeper": keeper or None, "vault_token": token})
        _show_key(actions.rotate_master_key(rotation, by=by), json)


def _read_value(stdin: bool) -> str:
    if sys.stdin.isatty():
        return getpass("Value (it is not shown): ")
    if not stdin:
        raise Refusal("There is no terminal to ask on. Pipe the value in, and pass --stdin.")
    return read_text(sys.stdin.buffer, max_bytes=MAX_VALUE_LENGTH)


def _show_key(status: KeyStatus, as_json: bool) -> None:
    place = {"file": "a file", "keychain": "the keychain", "vault": "Vault"}[status.keeper.kind]
    lines = [
        f"The master key {status.key} is in {place}." if status.key else f"No key is in {place}.",
        f"It opens {status.secrets - len(status.unreadable):,} of {status.secrets:,} secrets.",
        *(f"Set {name} again, or put its key back." for name in status.unreadable),
    ]
    show(status, as_json, "\n".join(lines))
