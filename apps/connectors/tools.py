"""MCP tools for outside services. The system service holds their secrets and adds them."""

from typing import Annotated, Any

from pydantic import Field

from apps.agent import toolkit
from apps.agent.toolkit import MAX_CHARACTERS, UNTRUSTED, Asked, ToolResult
from apps.connectors import access_requests, actions, calling, sync_requests, syncs
from apps.connectors.paging import Paging, parse_paging
from apps.connectors.syncs.settings import SyncSettings
from apps.core import inputs
from apps.core.actions import agreed
from apps.core.inputs import FieldsOf, Given
from apps.core.jsonable import dumps, jsonable
from apps.core.text import counted
from apps.system.api.secrets import SecretType
from apps.workspace import access, files

SHOWN = {"name", "url", "surfaces", "methods", "paths", "headers", "ceiling"}
#: Every parameter costs tokens, and these are seldom needed.
NOT_OFFERED = {*Paging.model_fields, "rename", "date_order", "decimal", "data_timezone", "timezone"}
PagingArgument = Annotated[
    dict[str, Any] | None, Field(description="Seldom needed. See docs/connectors.md.")
]


class ConnectorsResult(ToolResult):
    connectors: list[dict[str, Any]]


class CallResult(ToolResult):
    status: int
    body: Any
    truncated: bool


@toolkit.reads
def list_connectors() -> ConnectorsResult:
    """List the outside services that you may call."""
    found = [
        each.model_dump(mode="json", include=SHOWN)
        for each in actions.list_connectors(by=toolkit.actor())
    ]
    return ConnectorsResult(summary=f"{counted(len(found), 'connector')}.", connectors=found)


@toolkit.calls_outside
def call_connector(
    name: str,
    path: str,
    method: str = "GET",
    body: str | dict[str, Any] | list[Any] | None = None,
    headers: dict[str, str] | None = None,
    save_as: str | None = None,
) -> CallResult:
    """Call an outside service. Bulkhead adds the credential. `path` includes the query. `save_as`
    is a workspace file.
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
        summary += f" It is in {save_as}."
        return CallResult(summary=summary, status=reply.status, body=None, truncated=False)
    truncated = len(reply.content) > MAX_CHARACTERS
    start = reply.content[:MAX_CHARACTERS].decode(reply.encoding, errors="replace")
    shown = start if truncated else jsonable(reply.body)
    return CallResult(
        summary=f"{summary} {UNTRUSTED}", status=reply.status, body=shown, truncated=truncated
    )


@toolkit.adds
def ask_for_secret(name: str, type: SecretType, reason: str) -> Asked:
    """Ask an admin to enter a credential for a connector. Never take one in chat."""
    return Asked.of(access_requests.request_secret(name, type, reason, by=toolkit.actor()))


@toolkit.adds
@inputs.as_parameters
def propose_sync(
    *,
    given: Annotated[Given, FieldsOf(SyncSettings, without=NOT_OFFERED)],
    paging: PagingArgument = None,
    replaces: Annotated[int | None, Field(ge=1, lt=2**63)] = None,
) -> Asked:
    """Ask an admin to import a connector's JSON on a `schedule` (every hour), by `key`. Try `path`
    first. `replaces` is a sync's id.
    """
    toolkit.actor().require_every_app("use connectors or secrets")  # Before a sync is looked up.
    wanted = inputs.build(SyncSettings, given | dict(parse_paging(paging)))
    version = replaces and syncs.find(replaces).version
    source = sync_requests.SyncSource(settings=wanted, sync=replaces, version=version)
    return Asked.of(sync_requests.save_sync(source, by=toolkit.actor(), confirm=agreed))
