from datetime import timedelta
from typing import Any

from apps.console.oauth.actions import suggest_name
from apps.console.oauth.models import Client
from apps.console.tokens.forms import TokenForm
from apps.console.tokens.models import Token
from apps.core.actors import Actor


class ConsentForm(TokenForm):
    """It starts from what the person last chose for this client."""

    def __init__(self, data: Any, *, by: Actor, client: Client, earlier: list[Token]) -> None:
        initial = _choices_of(earlier[0]) if earlier else {"name": suggest_name(client, by)}
        super().__init__(data, by=by, for_agent=True, initial=initial)
        self.fields["name"].help_text = "Its changes and requests carry this name."

    @property
    def arguments(self) -> dict[str, Any]:
        given = super().arguments
        del given["agent"], given["owner"]
        return given


def _choices_of(agent: Token) -> dict[str, Any]:
    lifetime = agent.expires_at - agent.created_at if agent.expires_at else timedelta()
    return {
        "name": agent.name,
        "access": "read" if agent.read_only else "write",
        "scope": "all" if agent.apps is None else "some",
        "apps": agent.apps,
        "unmasked": agent.unmasked,
        "days": round(lifetime / timedelta(days=1)),
    }
