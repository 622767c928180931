"""Keeping secrets. Each change is in the audit log before it is made."""

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core import hints
from apps.core.errors import NotFound, Refusal
from apps.core.surfaces import Database
from apps.system import master_key
from apps.system.api.audit import AuditEvent
from apps.system.api.protocol import Caller, Surface, SystemRefusal
from apps.system.api.secrets import (
    KeyRotation,
    KeyStatus,
    NewSecret,
    SecretInfo,
    SecretType,
    normalise,
)
from apps.system.audit_log import AuditLog
from apps.system.master_key import KeyRing
from apps.system.models import Secret
from apps.system.proxy import headers

USUAL_PARAMETERS = {SecretType.HEADER: "X-API-Key", SecretType.QUERY: "api_key"}
#: The type of the secrets that `destination_store` keeps. No connector can use one.
DESTINATION = "destination"


def named(name: str) -> Secret:
    secret = Secret.objects.filter(name=name).first()
    if secret is None:
        raise NotFound(f"There is no secret {name}. See {hints.command('secret list')}.")
    return secret


def listed() -> list[SecretInfo]:
    secrets = Secret.objects.exclude(type=DESTINATION).prefetch_related("users")
    return [_describe(secret) for secret in secrets]


def put(new: NewSecret, caller: Caller, log: AuditLog) -> SecretInfo:
    secret = Secret.objects.filter(name=new.name).first() or Secret(
        name=new.name, surfaces=list(Surface), connectors=[]
    )
    _set_type(secret, new)
    _set_scope(secret, new)
    value = normalise(SecretType(secret.type), new.value)
    secret.key_id, secret.sealed = master_key.ring_for_sealing(settings.HOME).seal(new.name, value)
    secret.version, secret.set_by = secret.version + 1, caller.actor.name
    secret.set_at = timezone.now()
    scope = (
        f"surfaces {', '.join(secret.surfaces)}; connectors {', '.join(secret.connectors) or 'any'}"
    )
    detail = f"Set {new.name}: version {secret.version}; {secret.type}; {scope}."
    log.add(AuditEvent.SECRET, caller, detail=detail).result()
    secret.save()
    return _describe(secret)


def _set_type(secret: Secret, new: NewSecret) -> None:
    if new.type is None and not secret.type:
        raise Refusal(
            f"{new.name} is new, so give its type: {', '.join(SecretType)}.", field="type"
        )
    if new.type not in {None, secret.type}:
        secret.type, secret.parameter = new.type, USUAL_PARAMETERS.get(new.type, "")
    if new.parameter is None:
        return
    if secret.type not in USUAL_PARAMETERS:
        raise Refusal(
            "Only a header or query secret has a parameter. Leave it out.", field="parameter"
        )
    if secret.type == SecretType.HEADER and new.parameter.lower().encode() in headers.FRAMING:
        raise Refusal(
            f"{new.parameter} is part of HTTP itself, and cannot carry a secret.", field="parameter"
        )
    secret.parameter = new.parameter


def _set_scope(secret: Secret, new: NewSecret) -> None:
    if new.surfaces is not None:
        secret.surfaces = list(new.surfaces)
    if new.connectors is not None:
        secret.connectors = list(new.connectors)


def remove(name: str, caller: Caller, log: AuditLog) -> None:
    secret = named(name)
    if users := ", ".join(_describe(secret).used_by):
        raise Refusal(f"{name} is used by {users}. Remove or change that connector first.")
    log.add(AuditEvent.SECRET, caller, detail=f"Removed {name}.").result()
    secret.delete()


def scope_objection(secret: Secret, connector: str, surface: Surface | None = None) -> str | None:
    if secret.connectors and connector not in secret.connectors:
        allowed = f"the connectors {', '.join(secret.connectors)}"
    elif surface and surface not in secret.surfaces:
        allowed = f"the {', '.join(secret.surfaces)}"
    else:
        return None
    return f"The secret {secret.name} is only for {allowed}. To widen that, set it again."


def reveal(secret: Secret, ring: KeyRing | None = None) -> str:
    ring = ring or master_key.ring(settings.HOME)
    return ring.unseal(secret.name, secret.key_id, bytes(secret.sealed))


def renew(secret: Secret, value: str) -> None:
    """Keep a provider's new refresh token, unless a person has set the secret meanwhile."""
    key_id, sealed = master_key.ring_for_sealing(settings.HOME).seal(secret.name, value)
    unchanged = Secret.objects.filter(name=secret.name, set_at=secret.set_at)
    unchanged.update(key_id=key_id, sealed=sealed)


def rotate_key(rotation: KeyRotation, caller: Caller, log: AuditLog) -> KeyStatus:
    """The ring gains its key before any secret needs it, and all are sealed anew at once."""
    where = f", to be kept as {rotation.keeper.model_dump_json()}" if rotation.keeper else ""
    log.add(AuditEvent.KEY, caller, detail=f"Began to rotate the master key{where}.").result()
    ring = master_key.add_key(settings.HOME, rotation)
    with transaction.atomic(using=Database.SYSTEM.alias):
        for secret in Secret.objects.all():
            if _opens(ring, secret):
                secret.key_id, secret.sealed = ring.seal(secret.name, reveal(secret, ring))
                secret.save(update_fields=["key_id", "sealed"])
    log.add(AuditEvent.KEY, caller, detail=f"The master key is now {ring.current}.")
    return key_status()


def key_status() -> KeyStatus:
    ring, secrets = master_key.ring(settings.HOME), Secret.objects.all()
    return KeyStatus(
        keeper=master_key.current(settings.HOME).keeper,
        key=ring.current,
        secrets=len(secrets),
        unreadable=[secret.name for secret in secrets if not _opens(ring, secret)],
    )


def _opens(ring: KeyRing, secret: Secret) -> bool:
    try:
        reveal(secret, ring)
    except SystemRefusal:
        return False
    return True


def _describe(secret: Secret) -> SecretInfo:
    facts = {name: getattr(secret, name) for name in SecretInfo.model_fields.keys() - {"used_by"}}
    return SecretInfo(**facts, used_by=tuple(user.name for user in secret.users.all()))
