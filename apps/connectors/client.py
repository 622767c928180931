"""Talking to the system service, with the rights of the surface that the actor belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import quote

from django.conf import settings

from apps.core.actors import Actor
from apps.core.rpc import REFUSAL_HEADER, RefusalReply, ServiceUnavailable
from apps.core.surfaces import Account
from apps.system.api.operations import In, Operation, Out
from apps.system.api.protocol import (
    ACTOR_HEADER,
    AGENT_MARK,
    RefusalCause,
    Surface,
    SystemRefusal,
    UnknownName,
)

if TYPE_CHECKING:
    import httpx  # Only a call loads it, since it brings rich and pygments along.

PATIENCE_SECONDS = 120


def surface_of(actor: Actor) -> Surface:
    return Surface.AGENT if actor.is_agent else Surface.CONSOLE


def _socket_for(actor: Actor) -> Surface:
    """The Console serves named agents too, and cannot open the agent's socket."""
    is_consoles = actor.is_token and settings.SURFACE is Account.CONSOLE
    return Surface.CONSOLE if is_consoles else surface_of(actor)


def identity(actor: Actor) -> dict[str, str]:
    """The service knows nothing of apps, so whoever is limited to some never reaches it."""
    actor.require_every_app("use connectors or secrets")
    return {ACTOR_HEADER: f"{AGENT_MARK * actor.is_agent}{actor.rank}:{quote(actor.name)}"}


def http_client(by: Actor) -> "httpx.Client":
    """For an SDK as well: give it this, and `base_url(connector)`."""
    import httpx

    socket = str(_socket_for(by).socket(settings.HOME))
    return httpx.Client(
        # There is no TLS on the socket, and loading certificates is slow.
        transport=httpx.HTTPTransport(uds=socket, verify=False),
        base_url="http://system",
        headers=identity(by) | {"user-agent": "Bulkhead"},
        # A call has its connector's time limit.
        timeout=httpx.Timeout(None, connect=10),
        trust_env=False,
    )


def base_url(connector: str) -> str:
    return f"http://system/call/{connector}"


def ask(operation: Operation[In, Out], asked: In, *, by: Actor) -> Out:
    return _socket_for(by).endpoint.post(
        settings.HOME,
        operation.name,
        asked.model_dump(mode="json"),
        operation.gives,
        seconds=PATIENCE_SECONDS,
        headers=identity(by),
    )


@contextmanager
def connected(by: Actor) -> Iterator["httpx.Client"]:
    import httpx

    try:
        with http_client(by) as service:
            yield service
    except httpx.TransportError as error:
        raise ServiceUnavailable.of("system", error) from None


def raise_refusal(reply: "httpx.Response") -> None:
    if cause := reply.headers.get(REFUSAL_HEADER):
        if content := reply.read():
            raise RefusalReply.load(content)
        # The reply to a HEAD has no body.
        wait = reply.headers.get("retry-after")
        kind = UnknownName if cause == RefusalCause.UNKNOWN else SystemRefusal
        raise kind(RefusalCause(cause), f"Refused: {cause}.", int(wait) if wait else None)
