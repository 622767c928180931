"""Setting and removing secrets. A value goes straight to the system service, and stays there."""

from apps.connectors import client, secret_requests
from apps.console.approvals import workflow
from apps.console.approvals.models import Request, RequestState
from apps.core.actors import Actor
from apps.system.api import operations
from apps.system.api.protocol import Named, Nothing
from apps.system.api.secrets import KeyRotation, KeyStatus, NewSecret, SecretInfo


def listed(*, by: Actor) -> list[SecretInfo]:
    return client.ask(operations.LIST_SECRETS, Nothing(), by=by).secrets


def put(new: NewSecret, *, by: Actor) -> SecretInfo:
    """Set or rotate a secret, which answers any request for it."""
    secret = client.ask(operations.SET_SECRET, new, by=by)
    earlier = Request.objects.inbox().filter(asked_at__lte=secret.set_at)
    for request in earlier.filter(subject=secret_requests.subject(new.name)):
        if workflow.check_request(request.pk, by=by).state == RequestState.WAITING:
            workflow.approve_request(request.pk, by=by)
    return secret


def remove(name: str, *, by: Actor) -> None:
    client.ask(operations.REMOVE_SECRET, Named(name=name), by=by)


def key_status(*, by: Actor) -> KeyStatus:
    return client.ask(operations.CHECK_KEY, Nothing(), by=by)


def rotate_key(rotation: KeyRotation, *, by: Actor) -> KeyStatus:
    return client.ask(operations.ROTATE_KEY, rotation, by=by)
