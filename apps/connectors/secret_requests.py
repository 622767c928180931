"""The agent asks for a credential, and a person fills it in."""

from typing import Annotated

from django.utils import timezone
from pydantic import AwareDatetime, Field

from apps.connectors import actions
from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request
from apps.core.actions import action
from apps.core.actors import SCHEDULER, Actor, StaffRole
from apps.core.errors import Refusal
from apps.store.credentials import redact
from apps.system.api.protocol import Name, SystemMessage
from apps.system.api.secrets import SecretType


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


KIND = SecretKind()


@action("ask for a secret", role=StaffRole.MEMBER)
def request_secret(name: Name, type: SecretType, reason: str, *, by: Actor) -> Request:
    """For a secret that exists, this asks for a new value, as when the old one has expired."""
    wanted = SecretRequest(name=name, type=type, reason=redact(reason), asked_at=timezone.now())
    return workflow.ask(KIND, wanted, by=by)


def _instruction(wanted: SecretRequest) -> str:
    """It is stored, and read in the Console, in a terminal and by the agent."""
    return f"An admin must enter the value, by setting the {wanted.type} secret {wanted.name}."
