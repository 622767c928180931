"""Whether a call may be made."""

from apps.core.actors import StaffRole
from apps.system import secret_store
from apps.system.api.connectors import Connector
from apps.system.api.wire import Cause, Declined
from apps.system.callers import Caller
from apps.system.proxy import paths
from apps.system.proxy.routes import Route


def check(
    route: Route, caller: Caller, method: str, path: str, query: str, label: str | None
) -> None:
    """Approval comes last, so that no admin is asked about a call that could never be made."""
    connector = route.connector
    caller.actor.require(StaffRole.MEMBER, "call a connector")
    secret = route.secret
    if objection := secret and secret_store.scope_objection(secret, connector.name, caller.surface):
        raise Declined(Cause.FORBIDDEN, objection)
    if method not in connector.methods:
        allowed = ", ".join(connector.methods)
        raise Declined(Cause.FORBIDDEN, f"{connector.name} allows only {allowed}.")
    paths.check(path, query, connector.paths)
    if label is not None:
        _check_label(connector, label)
    if caller.surface not in connector.surfaces:
        message = f"The {caller.surface} needs an admin's approval to use {connector.name}."
        raise Declined(Cause.UNAPPROVED, f"{message} A request is in the Console's inbox.")


def _check_label(connector: Connector, label: str) -> None:
    try:
        is_admitted = connector.ceiling.admits(label)
    except ValueError:
        raise Declined(Cause.INVALID, f"{label!r} is not a label.") from None
    if not is_admitted:
        raise Declined(
            Cause.FORBIDDEN,
            f"This session has read {label} data, and {connector.name} may be sent nothing above "
            f"{connector.ceiling}. Start a new session, or ask an admin to raise its ceiling.",
        )
