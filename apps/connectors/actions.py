"""Connectors, their secrets and their audit. The system service keeps all three.

It checks the caller's rights again. A secret's value goes straight to it, and stays there.
"""

from collections.abc import Iterator
from itertools import chain

from apps.connectors import client
from apps.connectors.models import Sync
from apps.console.approvals import workflow
from apps.console.approvals.models import Request, RequestState
from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Outdated, Refusal
from apps.system.api import operations
from apps.system.api.audit import (
    MAX_PAGE_SIZE,
    Acceptance,
    AuditEntry,
    AuditPage,
    AuditSearch,
    ChainStatus,
)
from apps.system.api.connectors import Connector, ConnectorChange
from apps.system.api.protocol import Name, Named, Nothing, Surface
from apps.system.api.secrets import KeyRotation, KeyStatus, NewSecret, SecretInfo

# Connectors


@action("list connectors")
def list_connectors(*, by: Actor) -> list[Connector]:
    return client.ask(operations.LIST_CONNECTORS, Nothing(), by=by).connectors


@action("see a connector")
def get_connector(name: Name, *, by: Actor) -> Connector:
    return client.ask(operations.GET_CONNECTOR, Named(name=name), by=by)


@action("add a connector", role=StaffRole.ADMIN, agent=False)
def add_connector(connector: Connector, *, by: Actor) -> Connector:
    """Only an admin may, so the surfaces that it names are approved."""
    return client.ask(operations.ADD_CONNECTOR, connector, by=by)


@action("change a connector", role=StaffRole.ADMIN, agent=False)
def change_connector(before: Connector, after: Connector, *, by: Actor) -> Connector:
    """`before` is the connector as whoever changes it saw it."""
    if get_connector(after.name, by=by) != before:
        raise Outdated(f"{after.name} has changed since you opened it. Open it again.")
    change = ConnectorChange(before=before, after=after)
    changed = client.ask(operations.CHANGE_CONNECTOR, change, by=by)
    for surface in Surface if changed != before else ():
        why = f"{by.name} changed the connector."
        why += f" The {surface} may now use it." * (surface in changed.surfaces)
        workflow.withdraw(use_subject(after.name, surface), why, by=by)
    return changed


@action("remove a connector", role=StaffRole.ADMIN, agent=False)
def remove_connector(name: Name, *, by: Actor, confirm: Confirm) -> Connector:
    """Its secret and its audit entries stay."""
    connector = get_connector(name, by=by)
    tables = Sync.objects.filter(connector=name).values_list("table", flat=True)
    synced = f" So does the syncing of {', '.join(tables)}." if tables else ""
    confirm(f"Remove the connector {name}? Calls stop at once.{synced}", connector)
    client.ask(operations.REMOVE_CONNECTOR, Named(name=name), by=by)
    syncs = Request.objects.inbox().filter(kind="sync", details__settings__connector=name)
    for subject in {*(use_subject(name, each) for each in Surface), *(e.subject for e in syncs)}:
        workflow.withdraw(subject, f"{by.name} removed the connector {name}.", by=by)
    return connector


def use_subject(name: str, surface: Surface) -> str:
    return f"connector:{name}:{surface}"


def connector_facts(connector: Connector) -> list[tuple[str, str]]:
    """What a person needs in order to judge it."""
    schemas = {"request": connector.request_schema, "reply": connector.reply_schema}
    checked = " and ".join(side for side, schema in schemas.items() if schema is not None)
    headers = "; ".join(header_lines(connector))
    return [
        ("Address", connector.url),
        ("Secret", connector.secret or "none"),
        ("Approved for", ", ".join(connector.surfaces) or "no surface yet"),
        ("Methods", ", ".join(connector.methods)),
        ("Paths", ", ".join(connector.paths)),
        ("Fixed headers", headers or "none"),
        ("Data it may be sent", f"up to {connector.ceiling}"),
        ("Private addresses", "allowed" if connector.allow_private else "refused"),
        ("Rate", f"{connector.rate:,} calls a minute"),
        ("Time limit", f"{connector.timeout:g} seconds"),
        ("Largest request", f"{connector.max_request_bytes:,} bytes"),
        ("Largest reply", f"{connector.max_reply_bytes:,} bytes"),
        ("JSON Schema", f"for the {checked}" if checked else "none"),
        ("Certificates", "its own authority's" if connector.authority else "the machine's"),
    ]


def header_lines(connector: Connector) -> list[str]:
    return [f"{name}: {value}" for name, value in connector.headers.items()]


# Secrets


@action("list secrets")
def list_secrets(*, by: Actor) -> list[SecretInfo]:
    return client.ask(operations.LIST_SECRETS, Nothing(), by=by).secrets


@action("set a secret", role=StaffRole.ADMIN, agent=False)
def set_secret(new: NewSecret, replaces: int | None = None, *, by: Actor) -> SecretInfo:
    """Set or rotate a secret, which answers any request for it.

    `replaces` is the version that was shown, or 0 for a secret that is meant to be new.
    """
    old = None if replaces is None else find_secret(new.name, by=by)
    if old and not replaces:
        message = f"There is a secret {new.name} already. Rotate it, or rename this."
        raise Refusal(message, code="exists", field="name")
    if replaces and (old and old.version) != replaces:
        raise Outdated(f"{new.name} has changed since you opened it. Open it again.")
    secret = client.ask(operations.SET_SECRET, new, by=by)
    earlier = Request.objects.inbox().filter(asked_at__lte=secret.set_at)
    for request in earlier.filter(subject=secret_subject(new.name)):
        if workflow.check_request(request.pk, by=by).state == RequestState.WAITING:
            workflow.approve_request(request.pk, by=by)
    return secret


@action("remove a secret", role=StaffRole.ADMIN, agent=False)
def remove_secret(name: Name, *, by: Actor, confirm: Confirm) -> SecretInfo:
    secret = get_secret(name, by=by)
    confirm(f"Erase the secret {name} for good?", secret.version)
    client.ask(operations.REMOVE_SECRET, Named(name=name), by=by)
    workflow.withdraw(secret_subject(name), f"{by.name} erased the secret {name}.", by=by)
    return secret


@action("check the master key", role=StaffRole.ADMIN, agent=False)
def check_master_key(*, by: Actor) -> KeyStatus:
    return client.ask(operations.CHECK_KEY, Nothing(), by=by)


@action("rotate the master key", role=StaffRole.OWNER, agent=False)
def rotate_master_key(rotation: KeyRotation, *, by: Actor) -> KeyStatus:
    return client.ask(operations.ROTATE_KEY, rotation, by=by)


def find_secret(name: str, *, by: Actor) -> SecretInfo | None:
    return next((each for each in list_secrets(by=by) if each.name == name), None)


def get_secret(name: str, *, by: Actor) -> SecretInfo:
    if secret := find_secret(name, by=by):
        return secret
    raise NotFound(f"There is no secret {name}.")


def secret_subject(name: str) -> str:
    return f"secret:{name}"


# The audit


@action("read the audit log")
def search_audit(wanted: AuditSearch, *, by: Actor) -> AuditPage:
    return client.ask(operations.SEARCH_AUDIT, wanted, by=by)


@action("read the audit log")
def export_audit(wanted: AuditSearch, format: str, *, by: Actor) -> Iterator[bytes]:
    """All that matches, newest first. A refusal comes before anything is given."""
    from apps.tables.writing import write_rows  # Slow to load, and few commands need it.

    columns = list(AuditEntry.model_fields)
    rows = ([getattr(entry, name) for name in columns] for entry in _all_entries(wanted, by))
    chunks = write_rows(format, columns, rows)
    return chain([next(chunks, b"")], chunks)


@action("verify the audit log", role=StaffRole.MEMBER, agent=False)
def verify_audit(*, by: Actor) -> ChainStatus:
    return client.ask(operations.VERIFY_AUDIT, Nothing(), by=by)


@action("accept damage to the audit log", role=StaffRole.OWNER, agent=False)
def accept_audit_damage(reason: str, *, by: Actor) -> ChainStatus:
    """Record that the damage found so far is known."""
    return client.ask(operations.ACCEPT_FAULTS, Acceptance(reason=reason), by=by)


def _all_entries(wanted: AuditSearch, by: Actor) -> Iterator[AuditEntry]:
    wanted = wanted.model_copy(update={"limit": MAX_PAGE_SIZE, "before": None})
    while True:
        page = search_audit(wanted, by=by)
        yield from page.entries
        if not page.more:
            return
        wanted = wanted.model_copy(update={"before": page.entries[-1].id})
