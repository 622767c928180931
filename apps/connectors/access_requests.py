"""Requests for access: to a connector, on a surface's first use of it, and to a new secret.

The system service refuses a first use, and the Console then asks an admin. A secret is asked for
outright, and an admin enters its value.
"""

import time
from typing import Annotated

from django.db import transaction
from django.utils import timezone
from pydantic import AwareDatetime, Field

from apps.connectors import actions, client
from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request
from apps.console.tokens.authentication import actor_named
from apps.core import channels
from apps.core.actions import action
from apps.core.actors import AGENT, SCHEDULER, Actor, StaffRole
from apps.core.channels import Channel
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.store.credentials import redact
from apps.system.api import operations
from apps.system.api.connectors import Connector, ConnectorChange, FirstUse
from apps.system.api.protocol import Name, Nothing, RefusalCause, Surface, SystemMessage
from apps.system.api.secrets import SecretType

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


USE_KIND = UseKind()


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
        proposal = USE_KIND.prepare(use)
    except Refusal:
        return  # It has been approved or removed since.
    with transaction.atomic(using=Database.CONSOLE.alias):
        workflow.announce(workflow.file(USE_KIND, use, proposal, by=_asker(use)))


def _asker(use: FirstUse) -> Actor:
    """The system service cannot tell whether a name that the agent's user gave is an agent's."""
    if use.surface is not Surface.AGENT:
        return Actor(use.who, StaffRole.MEMBER)
    try:
        return actor_named(use.who, as_agent=True)
    except Refusal:
        return AGENT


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


class SecretRequest(SystemMessage):
    name: Name
    type: SecretType
    #: What it is for, and where a person can get it.
    reason: Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]
    #: A value that was set before this is not the one that is asked for.
    asked_at: AwareDatetime | None = None


class SecretKind(kinds.RequestKind[SecretRequest, SecretRequest]):
    name, noun = "secret", "Credential"
    source_model = details_model = SecretRequest
    template = "connectors/review_secret.html"

    def prepare(self, source: SecretRequest) -> kinds.Proposal[SecretRequest]:
        secret = actions.find_secret(source.name, by=SCHEDULER)
        is_set = secret is not None and (not source.asked_at or secret.set_at > source.asked_at)
        title = f"Provide the {source.type} secret {source.name}"
        if secret and (secret.version > 1 or not is_set):
            title = f"Provide a new value for the secret {source.name}"
        obstacle = "" if is_set else _instruction(source)
        return kinds.Proposal(title, actions.secret_subject(source.name), source, obstacle=obstacle)

    def apply(self, details: SecretRequest, request: Request, *, by: Actor) -> str:
        secret = actions.find_secret(details.name, by=SCHEDULER)
        # The request's own time, since whoever asks writes the source.
        if secret is None or secret.set_at < request.asked_at:
            instruction = _instruction(details)
            raise Refusal(f"{details.name} has no value newer than this request. {instruction}")
        if secret.used_by:
            return f"The secret {secret.name} has a new value, for {', '.join(secret.used_by)}."
        return f"The secret {secret.name} is set. An admin can now give it to a connector."

    def describe(self, details: SecretRequest) -> str:
        return details.reason


SECRET_KIND = SecretKind()


@action("ask for a secret", role=StaffRole.MEMBER)
def request_secret(name: Name, type: SecretType, reason: str, *, by: Actor) -> Request:
    """For a secret that exists, this asks for a new value, as when the old one has expired."""
    wanted = SecretRequest(name=name, type=type, reason=redact(reason), asked_at=timezone.now())
    return workflow.ask(SECRET_KIND, wanted, by=by)


def _instruction(wanted: SecretRequest) -> str:
    """It is stored, and read in the Console, in a terminal and by the agent."""
    return f"An admin must enter the value, by setting the {wanted.type} secret {wanted.name}."
