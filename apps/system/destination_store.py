"""Keeping the destinations of notices among the secrets, and sending to them."""

import subprocess
import sys

from django.conf import settings
from django.utils import timezone

from apps.core.actors import StaffRole
from apps.core.errors import InvalidInput, NotFound
from apps.system import master_key, secret_store
from apps.system.api.audit import AuditEvent
from apps.system.api.destinations import NewDestination, Outgoing, SendResult
from apps.system.api.protocol import Caller
from apps.system.audit_log import AuditLog
from apps.system.models import Secret
from apps.system.secret_store import DESTINATION
from apps.system.senders import SendJob

MAX_SECONDS = 90


def put(new: NewDestination, caller: Caller, log: AuditLog) -> None:
    target, name = new.target, _secret_name(new.name)
    if target.kind == "email":
        caller.actor.require(StaffRole.OWNER, "set the mail server")
    if fault := _run(SendJob(target=target, messages=[])).fault:
        raise InvalidInput(fault)
    secret = Secret(name=name, type=DESTINATION, surfaces=[], connectors=[])
    ring = master_key.ring_for_sealing(settings.HOME)
    secret.key_id, secret.sealed = ring.seal(name, new.model_dump_json())
    secret.set_by, secret.set_at = caller.actor.name, timezone.now()
    detail = f"Set the destination {new.name}: {target.kind}, at {target.host}."
    log.add(AuditEvent.SECRET, caller, detail=detail).result()
    secret.save()


def remove(name: str, caller: Caller, log: AuditLog) -> None:
    log.add(AuditEvent.SECRET, caller, detail=f"Removed the destination {name}.").result()
    Secret.objects.filter(name=_secret_name(name)).delete()


def send(outgoing: Outgoing, caller: Caller, log: AuditLog) -> SendResult:
    """The audit log has it before it leaves, without its content or its recipient."""
    secret = Secret.objects.filter(name=_secret_name(outgoing.name)).first()
    if secret is None:
        raise NotFound(f"The secret store has no address for {outgoing.name}. Enter it again.")
    target = NewDestination.model_validate_json(secret_store.reveal(secret)).target
    size = sum(len(each.content.encode()) for each in outgoing.messages)
    detail = f"To {outgoing.name}, at {target.host}: {len(outgoing.messages):,} to send."
    log.add(AuditEvent.NOTICE, caller, request_bytes=size, detail=detail).result()
    return _run(SendJob(target=target, messages=outgoing.messages))


def _secret_name(name: str) -> str:
    """No other secret's name has a colon, so no connector or other operation can name this."""
    return f"{DESTINATION}:{name}"


def _run(job: SendJob) -> SendResult:
    try:
        done = subprocess.run(
            [sys.executable, "-m", SendJob.__module__],
            input=job.model_dump_json().encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # A library's warning may quote the address.
            timeout=MAX_SECONDS,
            check=True,
        )
    except subprocess.TimeoutExpired:
        return SendResult(sent=0, fault=f"{job.target.host} took over {MAX_SECONDS} seconds.")
    except subprocess.CalledProcessError as error:
        return SendResult(sent=0, fault=f"The sender stopped with the status {error.returncode}.")
    return SendResult.model_validate_json(done.stdout)
