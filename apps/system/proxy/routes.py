"""What the proxy keeps in memory, so that a call reads no table, and whether a call may be made."""

from collections import defaultdict
from dataclasses import dataclass

from apps.core.actors import StaffRole
from apps.system import connector_store, secret_store, threads
from apps.system.api.connectors import Connector, FirstUse
from apps.system.api.protocol import Caller, RefusalCause, Surface, SystemRefusal
from apps.system.api.secrets import SecretType
from apps.system.audit_log import AuditLog
from apps.system.models import Secret
from apps.system.proxy import oauth, paths
from apps.system.proxy.credentials import Credential
from apps.system.proxy.rates import RateWindow


@dataclass(frozen=True)
class Route:
    connector: Connector
    #: Both are None for an open API.
    secret: Secret | None = None
    source: Credential | oauth.OAuthSession | None = None


class Routes:
    """Routes are loaded and forgotten on the thread that makes changes, so none is ever stale."""

    def __init__(self, log: AuditLog) -> None:
        self._log = log
        self._routes: dict[str, Route] = {}
        self._sources: dict[str, Credential | oauth.OAuthSession] = {}
        self.windows: defaultdict[str, RateWindow] = defaultdict(RateWindow)
        #: Until the Console collects them. One that a restart loses comes again with the next call.
        self.first_uses: dict[tuple[str, Surface], FirstUse] = {}

    async def named(self, name: str) -> Route:
        return self._routes.get(name) or await threads.run(threads.CHANGES, self._load, name)

    def forget_connector(self, name: str) -> None:
        self._routes.pop(name, None)

    def forget_secret(self, name: str) -> None:
        self._sources.pop(name, None)
        self._routes.clear()

    def _load(self, name: str) -> Route:
        connector = connector_store.named(name)
        if connector.secret is None:
            return self._routes.setdefault(name, Route(connector))
        secret = secret_store.named(connector.secret)
        if secret.name not in self._sources:
            self._sources[secret.name] = self._open(secret)
        route = self._routes[name] = Route(connector, secret, self._sources[secret.name])
        return route

    def _open(self, secret: Secret) -> Credential | oauth.OAuthSession:
        value = secret_store.reveal(secret)
        if secret.type == SecretType.OAUTH2:
            return oauth.OAuthSession(secret, value, self._log)
        return Credential(SecretType(secret.type), secret.parameter, value)


def check_call(
    route: Route, caller: Caller, method: str, path: str, query: str, label: str | None
) -> None:
    """Approval comes last, so that no admin is asked about a call that could never be made."""
    connector = route.connector
    caller.actor.require(StaffRole.MEMBER, "call a connector")
    secret = route.secret
    if objection := secret and secret_store.scope_objection(secret, connector.name, caller.surface):
        raise SystemRefusal(RefusalCause.FORBIDDEN, objection)
    if method not in connector.methods:
        allowed = ", ".join(connector.methods)
        raise SystemRefusal(RefusalCause.FORBIDDEN, f"{connector.name} allows only {allowed}.")
    paths.check(path, query, connector.paths)
    if label is not None:
        _check_label(connector, label)
    if caller.surface not in connector.surfaces:
        message = f"The {caller.surface} needs an admin's approval to use {connector.name}."
        raise SystemRefusal(
            RefusalCause.UNAPPROVED, f"{message} A request is in the Console's inbox."
        )


def _check_label(connector: Connector, label: str) -> None:
    try:
        is_admitted = connector.ceiling.admits(label)
    except ValueError:
        raise SystemRefusal(RefusalCause.INVALID, f"{label!r} is not a label.") from None
    if not is_admitted:
        raise SystemRefusal(
            RefusalCause.FORBIDDEN,
            f"This session has read {label} data, and {connector.name} may be sent nothing above "
            f"{connector.ceiling}. Ask an admin to raise its ceiling, or use an agent that has not "
            "read such data.",
        )
