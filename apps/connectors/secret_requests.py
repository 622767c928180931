"""The agent asks for a credential, and a person fills it in."""

from typing import Annotated

from django.utils import timezone
from pydantic import AwareDatetime, Field

from apps.connectors import client
from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request
from apps.core.actors import SCHEDULER, Actor
from apps.core.errors import Refusal
from apps.store.credentials import redact
from apps.system.api import operations
from apps.system.api.protocol import Name, Nothing, SystemMessage
from apps.system.api.secrets import SecretInfo, SecretType


class Wish(SystemMessage):
    name: Name
    type: SecretType
    #: What it is for, and where a person can get it.
    reason: Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]
    #: A value that was set before this is not the one that is asked for.
    asked_at: AwareDatetime | None = None


class SecretKind(kinds.RequestKind[Wish, Wish]):
    name, noun = "secret", "Credential"
    source_model = details_model = Wish
    template = "connectors/review_secret.html"

    def prepare(self, source: Wish) -> kinds.Proposal[Wish]:
        secret = _find(source.name)
        is_set = secret is not None and (not source.asked_at or secret.set_at > source.asked_at)
        title = f"Provide the {source.type} secret {source.name}"
        if secret and (secret.version > 1 or not is_set):
            title = f"Provide a new value for the secret {source.name}"
        obstacle = "" if is_set else _instruction(source, secret)
        return kinds.Proposal(title, subject(source.name), source, obstacle=obstacle)

    def apply(self, details: Wish, request: Request, *, by: Actor) -> str:
        secret = _find(details.name)
        # The request's own time, since whoever asks writes the source.
        if secret is None or secret.set_at < request.asked_at:
            instruction = _instruction(details, secret)
            raise Refusal(f"{details.name} has no value newer than this request. {instruction}")
        if secret.used_by:
            return f"The secret {secret.name} has a new value, for {', '.join(secret.used_by)}."
        return f"The secret {secret.name} is set. An admin can now give it to a connector."

    def describe(self, details: Wish) -> str:
        return details.reason


KIND = SecretKind()


def ask(
    name: str, type: SecretType, reason: str, *, by: Actor, wait: float = workflow.PATIENCE
) -> Request:
    """For a secret that exists, this asks for a new value, as when the old one has expired."""
    wish = Wish(name=name, type=type, reason=redact(reason), asked_at=timezone.now())
    return workflow.ask(KIND, wish, by=by, wait=wait)


def subject(name: str) -> str:
    return f"secret:{name}"


def _find(name: str) -> SecretInfo | None:
    secrets = client.ask(operations.LIST_SECRETS, Nothing(), by=SCHEDULER).secrets
    return next((secret for secret in secrets if secret.name == name), None)


def _instruction(wish: Wish, secret: SecretInfo | None) -> str:
    type_option = "" if secret and secret.type == wish.type else f" --type {wish.type}"
    command = f"bulkhead secret set {wish.name}{type_option} --stdin"
    return f"An admin must enter the value, in the Console or with `{command}`."
