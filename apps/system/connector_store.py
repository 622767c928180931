"""Keeping connectors. Each change is in the audit log before it is made."""

import json

from apps.core import hints
from apps.core.errors import NotFound, Outdated, Refusal
from apps.system import secret_store
from apps.system.api.audit import AuditEvent
from apps.system.api.connectors import Connector, ConnectorChange
from apps.system.api.protocol import Caller
from apps.system.audit_log import AuditLog
from apps.system.models import StoredConnector
from apps.system.proxy import headers, network


def named(name: str) -> Connector:
    row = StoredConnector.objects.filter(name=name).first()
    if row is None:
        raise NotFound(f"There is no connector {name}. See {hints.command('connector list')}.")
    return _connector(row)


def listed() -> list[Connector]:
    return [_connector(row) for row in StoredConnector.objects.all()]


def add(connector: Connector, caller: Caller, log: AuditLog) -> None:
    if StoredConnector.objects.filter(name=connector.name).exists():
        raise Refusal(
            f"There is a connector {connector.name} already. Change it, or remove it.", field="name"
        )
    chosen = connector.model_dump(mode="json", exclude={"name"}, exclude_defaults=True)
    _save(connector, caller, log, f"Added: {json.dumps(chosen)}")


def change(revision: ConnectorChange, caller: Caller, log: AuditLog) -> None:
    if named(revision.after.name) != revision.before:
        raise Outdated(f"{revision.after.name} has changed since you saw it. Look at it again.")
    old, new = revision.before.model_dump(mode="json"), revision.after.model_dump(mode="json")
    if changed := {name: value for name, value in new.items() if value != old[name]}:
        _save(revision.after, caller, log, f"Changed: {json.dumps(changed)}")


def remove(name: str, caller: Caller, log: AuditLog) -> None:
    named(name)
    log.add(AuditEvent.CONNECTOR, caller, connector=name, detail="Removed.").result()
    StoredConnector.objects.filter(name=name).delete()


def _save(connector: Connector, caller: Caller, log: AuditLog, detail: str) -> None:
    secret = secret_store.named(connector.secret) if connector.secret else None
    for surface in connector.surfaces or [None]:
        if objection := secret and secret_store.scope_objection(secret, connector.name, surface):
            raise Refusal(objection, field="secret")
    headers.check_fixed(connector.headers)
    if connector.request_schema or connector.reply_schema:
        from apps.system.proxy import schemas  # Few connectors have one, and it is large.

        schemas.check_schema("request", connector.request_schema)
        schemas.check_schema("reply", connector.reply_schema)
    if connector.authority:
        network.trusting(connector.authority)
    log.add(AuditEvent.CONNECTOR, caller, connector=connector.name, detail=detail).result()
    rules = connector.model_dump(mode="json", exclude={"name", "secret"})
    StoredConnector(name=connector.name, secret=secret, rules=rules).save()


def _connector(row: StoredConnector) -> Connector:
    return Connector(name=row.name, secret=row.secret_id, **row.rules)
