"""Listing, adding, changing and removing connectors."""

from apps.connectors import client
from apps.console.approvals import workflow
from apps.core.actors import Actor
from apps.system.api import operations
from apps.system.api.connectors import Connector, ConnectorChange
from apps.system.api.protocol import Named, Nothing, Surface


def listed(*, by: Actor) -> list[Connector]:
    return client.ask(operations.LIST_CONNECTORS, Nothing(), by=by).connectors


def named(name: str, *, by: Actor) -> Connector:
    return client.ask(operations.GET_CONNECTOR, Named(name=name), by=by)


def add(connector: Connector, *, by: Actor) -> Connector:
    """Only an admin may, so the surfaces that it names are approved."""
    return client.ask(operations.ADD_CONNECTOR, connector, by=by)


def change(before: Connector, after: Connector, *, by: Actor) -> Connector:
    changed = client.ask(
        operations.CHANGE_CONNECTOR, ConnectorChange(before=before, after=after), by=by
    )
    if changed != before:
        _void_requests(after.name, f"{by.name} changed the connector.")
    return changed


def remove(name: str, *, by: Actor) -> None:
    client.ask(operations.REMOVE_CONNECTOR, Named(name=name), by=by)
    _void_requests(name, f"{by.name} removed the connector.")


def subject(name: str, surface: Surface) -> str:
    return f"connector:{name}:{surface}"


def _void_requests(name: str, why: str) -> None:
    for surface in Surface:
        workflow.withdraw(subject(name, surface), why)


def header_lines(connector: Connector) -> list[str]:
    return [f"{name}: {value}" for name, value in connector.headers.items()]


def facts(connector: Connector) -> list[tuple[str, str]]:
    """What a person needs in order to judge it."""
    schemas = {"request": connector.request_schema, "reply": connector.reply_schema}
    checked = " and ".join(side for side, schema in schemas.items() if schema is not None)
    return [
        ("Address", connector.url),
        ("Secret", connector.secret or "none"),
        ("Approved for", ", ".join(connector.surfaces) or "no surface yet"),
        ("Methods", ", ".join(connector.methods)),
        ("Paths", ", ".join(connector.paths)),
        ("Fixed headers", "; ".join(header_lines(connector)) or "none"),
        ("Data it may be sent", f"up to {connector.ceiling}"),
        ("Private addresses", "allowed" if connector.allow_private else "refused"),
        ("Rate", f"{connector.rate:,} calls a minute"),
        ("Time limit", f"{connector.timeout:g} seconds"),
        ("Largest request", f"{connector.max_request_bytes:,} bytes"),
        ("Largest reply", f"{connector.max_reply_bytes:,} bytes"),
        ("JSON Schema", f"for the {checked}" if checked else "none"),
        ("Certificates", "its own authority's" if connector.authority else "the machine's"),
    ]
