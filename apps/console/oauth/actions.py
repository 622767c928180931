"""A consent, which makes a named agent or renews one."""

from itertools import count

from django.db import transaction
from django.utils.text import slugify

from apps.console import staff
from apps.console.oauth import redirects
from apps.console.oauth.models import Client, Consent
from apps.console.tokens.actions import DEFAULT_DAYS, create_token, revoke_token
from apps.console.tokens.models import MAX_NAME_LENGTH, Token
from apps.core.actions import action, agreed
from apps.core.actors import Actor, Clearance, StaffRole
from apps.core.errors import InvalidInput
from apps.core.surfaces import Database


@action("connect an agent", role=StaffRole.MEMBER, agent=False, limited=True)
def connect_agent(
    name: str,
    read_only: bool = False,
    apps: list[str] | None = None,
    unmasked: Clearance | None = None,
    days: int | None = DEFAULT_DAYS,
    *,
    client: Client,
    redirect_uri: str,
    by: Actor,
) -> Consent:
    """It takes the place of an active agent only if that came from the same client."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        staff.lock_names()
        if name in (agent.name for agent in earlier_agents(client, redirect_uri, by)):
            revoke_token(name, by=by, confirm=agreed)
        # Its own secret is dropped here, so the agent has no way in but through the client.
        agent = create_token(name, True, read_only, apps, unmasked, days, by=by).token
        client.save()
        Consent.objects.filter(agent=agent).delete()
        return Consent.objects.create(
            agent=agent, agent_digest=agent.digest, client=client, redirect_uri=redirect_uri
        )


def earlier_agents(client: Client, redirect_uri: str, by: Actor) -> list[Token]:
    """The person's agents from this client, the latest first.

    Many clients register anew for each login, so one is also known by its name and destination.
    """
    theirs = Consent.objects.current().filter(agent__owner__username=by.name)
    return [
        each.agent
        for each in theirs.select_related("agent__owner", "client").order_by("-pk")
        if redirects.destination(each.redirect_uri) == redirects.destination(redirect_uri)
        and (each.client.name, each.client.publisher) == (client.name, client.publisher)
    ]


def suggest_name(client: Client, by: Actor) -> str:
    """A free one, such as ana-claude-code."""
    words = f"{by.name.partition('@')[0][:16]} {slugify(client.name) or 'agent'}"
    stem = slugify(words)[: MAX_NAME_LENGTH - 4].rstrip("-_")
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(filter(_is_free, names))


def _is_free(name: str) -> bool:
    try:
        staff.require_free(name)
    except InvalidInput:
        return False
    return True
