"""The agent asks for a credential, and a person fills it in."""

from typing import Annotated

from pydantic import Field

from apps.connectors import client
from apps.console.approvals import asking, kinds
from apps.console.approvals.models import Request
from apps.core.actors import SCHEDULER, Actor
from apps.core.errors import Refusal
from apps.store.credentials import redact
from apps.system.api import operations
from apps.system.api.secrets import SecretType
from apps.system.api.wire import Message, Name, Nothing


class Wish(Message):
    name: Name
    type: SecretType
    #: What it is for, and where a person can get it.
    reason: Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]


class SecretKind(kinds.Kind[Wish, Wish]):
    name, noun = "secret", "Credential"
    source_model = details_model = Wish
    template = "connectors/review_secret.html"

    def prepare(self, source: Wish) -> kinds.Proposal[Wish]:
        command = f"bulkhead secret set {source.name} --type {source.type} --stdin"
        todo = f"An admin must enter the value, in the Console or with `{command}`."
        return kinds.Proposal(
            f"Provide the {source.type} secret {source.name}",
            subject(source.name),
            source,
            obstacle="" if _exists(source.name) else todo,
        )

    def apply(self, details: Wish, request: Request, *, by: Actor) -> str:
        if not _exists(details.name):
            raise Refusal(f"The secret {details.name} has been removed. Set it again first.")
        return f"The secret {details.name} is set. An admin can now give it to a connector."

    def describe(self, details: Wish) -> str:
        return details.reason


KIND = kinds.register(SecretKind())


def ask(
    name: str, type: SecretType, reason: str, *, by: Actor, wait: float = asking.PATIENCE
) -> Request:
    """For a secret that exists, this asks for a new value, as when the old one has expired."""
    return asking.ask(KIND, Wish(name=name, type=type, reason=redact(reason)), by=by, wait=wait)


def subject(name: str) -> str:
    return f"secret:{name}"


def _exists(name: str) -> bool:
    secrets = client.ask(operations.LIST_SECRETS, Nothing(), by=SCHEDULER).secrets
    return any(secret.name == name for secret in secrets)
