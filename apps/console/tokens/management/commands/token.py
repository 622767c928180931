from typing import Annotated

from django_typer.management import command
from typer import Option

from apps.console.forms import existing_apps
from apps.console.tokens import actions
from apps.console.tokens.models import Token
from apps.core.actions import agreed
from apps.core.actors import Clearance
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, print_table, show, warn
from apps.tables.names import parse_app


class Command(BulkheadCommand):
    help = "Manage the tokens with which agents and programs connect from elsewhere."

    @command()
    def create(
        self,
        name: str,
        agent: Annotated[bool, Option("--agent", help="For a model: masked, and it asks.")] = False,
        read_only: Annotated[bool, Option("--read-only", help="It changes nothing.")] = False,
        apps: Annotated[
            list[str] | None, Option("--app", help="An app that it may use. By default, all.")
        ] = None,
        unmasked: Annotated[
            Clearance | None, Option(help="The highest label that it sees.", case_sensitive=False)
        ] = None,
        days: Annotated[int, Option(help="Until it expires. 0 is never.")] = actions.DEFAULT_DAYS,
        owner: Annotated[
            str | None, Option(help="Whose it is. By default, the operator's.")
        ] = None,
        json: Json = False,
    ) -> None:
        """Make a token, and show it once. Example: bulkhead token create ana-claude --agent"""
        by = self.begin(agent_may=False)
        named = [parse_app(app) for app in apps or ()]
        issued = actions.create_token(
            name, agent, read_only, named or None, unmasked, days or None, owner, by=by
        )
        if unknown := sorted(set(named) - set(existing_apps())):
            warn(f"There is no app {', '.join(unknown)} yet.")
        token = issued.token
        text = f"{token.rights}\nThe token of {token}, shown only now:\n{issued.secret}"
        show(_describe(token) | {"token": issued.secret}, json, text)

    @command("list")
    def list_tokens(self, json: Json = False) -> None:
        """List the tokens, without their secrets. Example: bulkhead token list"""
        tokens = [_describe(token) for token in actions.list_tokens(by=self.begin(agent_may=False))]
        headers = ["name", "state", "agent", "owner", "apps", "read-only", "unmasked"]
        rows = [list(token.values()) for token in tokens]
        show({"tokens": tokens}, json, lambda: print_table([*headers, "expires", "used"], rows))

    @command()
    def revoke(self, name: str, json: Json = False) -> None:
        """End a token at once. Example: bulkhead token revoke ana-claude"""
        token = actions.revoke_token(name, by=self.begin(agent_may=False), confirm=agreed)
        show(_describe(token), json, f"{token} is revoked.")


def _describe(token: Token) -> dict[str, object]:
    """With the rights that it has now, which its owner's may have narrowed."""
    rights = token.actor
    return {
        "name": token.name,
        "state": token.state,
        "agent": token.is_agent,
        "owner": token.owner_name,
        "apps": rights.app_list,
        "read_only": token.read_only,
        "unmasked": rights.clearance,
        "expires_at": token.expires_at,
        "last_used_at": token.last_used_at,
    }
