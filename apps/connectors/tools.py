"""MCP tools for outside services. The system service holds their secrets and adds them."""

from typing import Annotated, Any

from pydantic import Field

from apps.agent import toolkit
from apps.agent.toolkit import MAX_CHARACTERS, UNTRUSTED, Asked, ToolResult
from apps.connectors import actions, calling, sync_requests, syncs
from apps.connectors.paging import Paging
from apps.connectors.syncs.settings import SyncSettings
from apps.core import inputs
from apps.core.actions import agreed
from apps.core.inputs import FieldsOf, Given
from apps.core.jsonable import dumps, jsonable
from apps.core.text import counted
from apps.workspace import access, files

SHOWN = {"name", "url", "surfaces", "methods", "paths", "headers", "ceiling"}
#: Every parameter costs tokens, and these are seldom needed.
NOT_OFFERED = {*Paging.model_fields, "rename", "date_order", "decimal", "data_timezone", "timezone"}


class ConnectorsResult(ToolResult):
    connectors: list[dict[str, Any]]


class CallResult(ToolResult):
    status: int
    body: Any
    truncated: bool = False


@toolkit.reads
def list_connectors() -> ConnectorsResult:
    """List the outside services that an admin has set up, and what each may be sent."""
    found = [
        each.model_dump(mode="json", include=SHOWN)
        for each in actions.list_connectors(by=toolkit.actor())
    ]
    return ConnectorsResult(summary=f"{counted(len(found), 'connector')}.", connectors=found)


@toolkit.calls_outside
def call_connector(
    name: str,
    path: Annotated[str, Field(description="Below the connector's address, with its query.")],
    method: str = "GET",
    body: Annotated[str | dict[str, Any] | list[Any] | None, Field(description="JSON.")] = None,
    headers: dict[str, str] | None = None,
    save_as: Annotated[
        str | None, Field(description="Put the answer in this workspace file, to import it.")
    ] = None,
) -> CallResult:
    """Call an outside service. Bulkhead adds the credential, which you never see.

    A body is refused once this conversation has read data above the connector's ceiling.
    """
    place = save_as and access.writable(save_as, by=toolkit.actor())
    sent = b"" if body is None else (body if isinstance(body, str) else dumps(body)).encode()
    label = toolkit.highest_read() if sent else None
    reply = calling.call_connector(
        name, method, path, by=toolkit.actor(), body=sent, headers=headers, label=label
    )
    summary = f"{name} answered with status {reply.status}."
    if place and reply.status < 300:
        files.write(place, reply.content)
        return CallResult(summary=f"{summary} It is in {save_as}.", status=reply.status, body=None)
    truncated = len(reply.content) > MAX_CHARACTERS
    start = reply.content[:MAX_CHARACTERS].decode(reply.encoding, errors="replace")
    shown = start if truncated else jsonable(reply.body)
    return CallResult(
        summary=f"{summary} {UNTRUSTED}", status=reply.status, body=shown, truncated=truncated
    )


@toolkit.adds
@inputs.as_parameters
def propose_sync(
    *,
    given: Annotated[Given, FieldsOf(SyncSettings, without=NOT_OFFERED)],
    paging: Annotated[Paging | None, Field(description="Most APIs need none.")] = None,
    replaces: Annotated[
        int | None, Field(ge=1, lt=2**63, description="The id of a sync to set anew, whole.")
    ] = None,
) -> Asked:
    """Ask an admin to keep a table up to date from a connector's JSON, on a schedule.

    Prefer it to writing a job. A run reads every page, and is one change that can be undone.
    Nothing is called before approval, so try the path with `call_connector` first.
    """
    wanted = inputs.build(SyncSettings, given | dict(paging or Paging()))
    version = replaces and syncs.find(replaces).version
    source = sync_requests.SyncSource(settings=wanted, sync=replaces, version=version)
    return Asked.of(sync_requests.save_sync(source, by=toolkit.actor(), confirm=agreed))
