"""Tools for outside services. The system service holds their secrets and adds them."""

from typing import Annotated, Any

from pydantic import Field

from apps.agent import conversation
from apps.agent.tools.base import MAX_CHARACTERS, UNTRUSTED, Outcome
from apps.connectors import calling, catalog
from apps.core.actors import AGENT
from apps.core.jsonable import dumps, jsonable
from apps.core.text import counted
from apps.workspace import files

SHOWN = {"name", "url", "surfaces", "methods", "paths", "headers", "ceiling"}


class Connectors(Outcome):
    connectors: list[dict[str, Any]]


class Answer(Outcome):
    status: int
    body: Any
    truncated: bool = False


def list_connectors() -> Connectors:
    """List the outside services that an admin has set up, and what each may be sent."""
    found = [each.model_dump(mode="json", include=SHOWN) for each in catalog.listed(by=AGENT)]
    return Connectors(summary=f"{counted(len(found), 'connector')}.", connectors=found)


def call_connector(
    name: str,
    path: Annotated[str, Field(description="Below the connector's address, with its query.")],
    method: str = "GET",
    body: Annotated[str | dict[str, Any] | list[Any] | None, Field(description="JSON.")] = None,
    headers: dict[str, str] | None = None,
    save_as: Annotated[
        str | None, Field(description="Put the answer in this workspace file, to import it.")
    ] = None,
) -> Answer:
    """Call an outside service. Bulkhead adds the credential, which you never see.

    A body is refused once this conversation has read data above the connector's ceiling.
    """
    place = save_as and files.writable(save_as)
    sent = b"" if body is None else (body if isinstance(body, str) else dumps(body)).encode()
    label = conversation.highest_read() if sent else None
    reply = calling.call(name, method, path, by=AGENT, body=sent, headers=headers, label=label)
    summary = f"{name} answered with status {reply.status}."
    if place and reply.status < 300:
        files.write(place, reply.content)
        return Answer(summary=f"{summary} It is in {save_as}.", status=reply.status, body=None)
    truncated = len(reply.content) > MAX_CHARACTERS
    start = reply.content[:MAX_CHARACTERS].decode(reply.encoding, errors="replace")
    shown = start if truncated else jsonable(reply.body)
    return Answer(
        summary=f"{summary} {UNTRUSTED}", status=reply.status, body=shown, truncated=truncated
    )
