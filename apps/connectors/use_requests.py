"""A surface's first use of a connector: the service refuses it, and the Console asks an admin."""

import time

from django.db import transaction

from apps.connectors import actions, client
from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request
from apps.core import channels
from apps.core.actors import SCHEDULER, Actor, StaffRole
from apps.core.channels import Channel
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.system.api import operations
from apps.system.api.connectors import Connector, ConnectorChange, FirstUse
from apps.system.api.protocol import Nothing, RefusalCause, Surface, SystemMessage

#: How many seconds the agent waits to be told its request's number.
PATIENCE = 6


class ConnectorUse(SystemMessage):
    connector: Connector
    surface: Surface
    call: str


class UseKind(kinds.RequestKind[FirstUse, ConnectorUse]):
    name, noun = "connector", "Connector"
    source_model, details_model = FirstUse, ConnectorUse
    template = "connectors/review_use.html"

    def prepare(self, source: FirstUse) -> kinds.Proposal[ConnectorUse]:
        connector = actions.get_connector(source.connector, by=SCHEDULER)
        if source.surface in connector.surfaces:
            raise Refusal(f"The {source.surface} may use {connector.name} already.")
        return kinds.Proposal(
            f"Let the {source.surface} use the connector {connector.name}",
            actions.use_subject(connector.name, source.surface),
            ConnectorUse(connector=connector, surface=source.surface, call=source.call[:1000]),
        )

    def apply(self, details: ConnectorUse, request: Request, *, by: Actor) -> str:
        shown = details.connector
        now = actions.get_connector(shown.name, by=by)
        # The other surface may have been approved meanwhile, which alters nothing for this one.
        if now.changed(surfaces=shown.surfaces) != shown:
            raise Refusal(f"{shown.name} has changed since this was asked. Reject the request.")
        after = now.changed(surfaces=(*now.surfaces, details.surface))
        client.ask(operations.CHANGE_CONNECTOR, ConnectorChange(before=now, after=after), by=by)
        return f"The {details.surface} may now use {shown.name}."

    def describe(self, details: ConnectorUse) -> str:
        facts = [("First call", details.call), *actions.connector_facts(details.connector)]
        return "\n".join(f"{name}: {fact}" for name, fact in facts)

    def review(self, details: ConnectorUse) -> dict[str, object]:
        return {"facts": actions.connector_facts(details.connector)}


KIND = UseKind()


def collect() -> None:
    """File a request for each first use that has none waiting."""
    try:
        for use in client.ask(operations.COLLECT_FIRST_USES, Nothing(), by=SCHEDULER).uses:
            _file(use)
    except Refusal as refusal:
        if refusal.code != RefusalCause.UNAVAILABLE:
            raise


def _file(use: FirstUse) -> None:
    if _in_inbox(use.connector, use.surface):
        return
    try:
        proposal = KIND.prepare(use)
    except Refusal:
        return  # It has been approved or removed since.
    with transaction.atomic(using=Database.CONSOLE.alias):
        workflow.announce(workflow.file(KIND, use, proposal, by=Actor(use.who, StaffRole.MEMBER)))


def waiting(connector: str, *, by: Actor) -> Request | None:
    """The request that a call which was just refused has led to."""
    if by.is_agent:
        channels.notify(Channel.CONNECTOR_USES)
    else:
        collect()
    surface, deadline = client.surface_of(by), time.monotonic() + PATIENCE
    while not (request := _in_inbox(connector, surface)) and time.monotonic() < deadline:
        time.sleep(0.2)
    return request


def _in_inbox(connector: str, surface: Surface) -> Request | None:
    return Request.objects.inbox().filter(subject=actions.use_subject(connector, surface)).first()
