"""The service's ASGI application, and the operations that it carries out."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db.models import Q

from apps.core import hints, rpc
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.core.home import Home
from apps.system import audit_chain, connector_store, destination_store, secret_store, threads
from apps.system.api import operations
from apps.system.api.audit import (
    Acceptance,
    AuditEntry,
    AuditEvent,
    AuditPage,
    AuditSearch,
    ChainStatus,
)
from apps.system.api.connectors import (
    Connector,
    ConnectorChange,
    ConnectorList,
    FirstUses,
)
from apps.system.api.destinations import NewDestination, Outgoing, SendResult
from apps.system.api.operations import In, Operation, Out
from apps.system.api.protocol import ACTOR_HEADER, Caller, Named, Nothing, Surface, SystemRefusal
from apps.system.api.secrets import KeyRotation, KeyStatus, NewSecret, SecretInfo, SecretList
from apps.system.audit_log import AuditLog
from apps.system.exchange import JSON, Exchange, Receive, Send, as_system_refusal
from apps.system.models import AuditRow
from apps.system.proxy import calls
from apps.system.proxy.routes import Routes

Handler = Callable[["Dispatcher", In], Out]
_handlers: dict[str, tuple[Operation[Any, Any], ThreadPoolExecutor, Handler[Any, Any]]] = {}


class Application:
    def __init__(self, home: Home) -> None:
        self._surfaces = {str(surface.socket(home)): surface for surface in Surface}
        self.log = AuditLog(home)
        self._routes = Routes(self.log)

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        exchange = Exchange(scope, receive, send)
        if exchange.path == "/-/health":
            await exchange.reply(200, [], b"ok")
            return
        # The kernel's name for the socket that took the connection.
        surface = self._surfaces[scope["server"][0]]
        try:
            caller = Caller.on(surface, exchange.header(ACTOR_HEADER))
        except SystemRefusal as refusal:
            await exchange.decline(refusal)
            return
        handler = calls.ProxyCall if exchange.path.startswith(calls.PREFIX) else Dispatcher
        with hints.using(exchange.hints):
            await handler(exchange, caller, self._routes, self.log).answer()


def handles(
    operation: Operation[In, Out], where: ThreadPoolExecutor = threads.CHANGES
) -> Callable[[Handler[In, Out]], Handler[In, Out]]:
    def register(handler: Handler[In, Out]) -> Handler[In, Out]:
        _handlers[rpc.PREFIX + operation.name] = (operation, where, handler)
        return handler

    return register


class Dispatcher:
    def __init__(self, exchange: Exchange, caller: Caller, routes: Routes, log: AuditLog) -> None:
        self.exchange, self.caller, self.routes, self.log = exchange, caller, routes, log

    async def answer(self) -> None:
        try:
            await self.exchange.reply(200, [JSON], await self._carry_out())
        except Exception as error:
            refusal = as_system_refusal(error)
            facts = {"path": self.exchange.path, "detail": str(refusal)}
            entry = self.log.add(
                AuditEvent.REFUSAL, self.caller, status=refusal.cause.status, **facts
            )
            with suppress(SystemRefusal):
                await asyncio.wrap_future(entry)
            await self.exchange.decline(error if isinstance(error, Refusal) else refusal)

    async def _carry_out(self) -> bytes:
        if self.exchange.scope["method"] != "POST" or self.exchange.path not in _handlers:
            raise NotFound("There is no such operation. A connector is at /call/NAME/PATH.")
        operation, where, handler = _handlers[self.exchange.path]
        if self.caller.surface is Surface.AGENT and not operation.agent_may:
            raise NotAllowed(f"The agent may not {operation.action}. Ask an admin to do it.")
        self.caller.actor.require(operation.role, operation.action)
        body = await self.exchange.body(self.caller.surface.endpoint.max_request_bytes)
        asked = operation.takes.model_validate_json(body)
        result = await threads.run(where, handler, self, asked)
        return str(result.model_dump_json()).encode()


@handles(operations.LIST_SECRETS, threads.READS)
def list_secrets(request: Dispatcher, _: Nothing) -> SecretList:
    secrets = secret_store.listed()
    if request.caller.surface is Surface.AGENT:
        secrets = [secret for secret in secrets if Surface.AGENT in secret.surfaces]
    return SecretList(secrets=secrets)


@handles(operations.SET_SECRET)
def set_secret(request: Dispatcher, new: NewSecret) -> SecretInfo:
    secret = secret_store.put(new, request.caller, request.log)
    request.routes.forget_secret(new.name)
    return secret


@handles(operations.REMOVE_SECRET)
def remove_secret(request: Dispatcher, secret: Named) -> Nothing:
    secret_store.remove(secret.name, request.caller, request.log)
    request.routes.forget_secret(secret.name)
    return Nothing()


@handles(operations.CHECK_KEY)
def check_key(request: Dispatcher, _: Nothing) -> KeyStatus:
    return secret_store.key_status()


@handles(operations.ROTATE_KEY)
def rotate_key(request: Dispatcher, rotation: KeyRotation) -> KeyStatus:
    return secret_store.rotate_key(rotation, request.caller, request.log)


@handles(operations.LIST_CONNECTORS, threads.READS)
def list_connectors(request: Dispatcher, _: Nothing) -> ConnectorList:
    return ConnectorList(connectors=connector_store.listed())


@handles(operations.GET_CONNECTOR, threads.READS)
def get_connector(request: Dispatcher, connector: Named) -> Connector:
    return connector_store.named(connector.name)


@handles(operations.ADD_CONNECTOR)
def add_connector(request: Dispatcher, connector: Connector) -> Connector:
    connector_store.add(connector, request.caller, request.log)
    return connector


@handles(operations.CHANGE_CONNECTOR)
def change_connector(request: Dispatcher, revision: ConnectorChange) -> Connector:
    connector_store.change(revision, request.caller, request.log)
    request.routes.forget_connector(revision.after.name)
    return revision.after


@handles(operations.REMOVE_CONNECTOR)
def remove_connector(request: Dispatcher, connector: Named) -> Nothing:
    connector_store.remove(connector.name, request.caller, request.log)
    request.routes.forget_connector(connector.name)
    request.routes.windows.pop(connector.name, None)
    return Nothing()


@handles(operations.COLLECT_FIRST_USES)
def collect_first_uses(request: Dispatcher, _: Nothing) -> FirstUses:
    waiting = request.routes.first_uses
    return FirstUses(uses=[waiting.pop(key) for key in list(waiting)])


@handles(operations.SET_DESTINATION)
def set_destination(request: Dispatcher, new: NewDestination) -> Nothing:
    destination_store.put(new, request.caller, request.log)
    return Nothing()


@handles(operations.REMOVE_DESTINATION)
def remove_destination(request: Dispatcher, destination: Named) -> Nothing:
    destination_store.remove(destination.name, request.caller, request.log)
    return Nothing()


@handles(operations.SEND, threads.SENDS)
def send_messages(request: Dispatcher, outgoing: Outgoing) -> SendResult:
    return destination_store.send(outgoing, request.caller, request.log)


@handles(operations.SEARCH_AUDIT, threads.READS)
def search_audit(request: Dispatcher, wanted: AuditSearch) -> AuditPage:
    if request.caller.surface is Surface.AGENT:
        own = {"surface": Surface.AGENT, "who": request.caller.actor.name}
        wanted = wanted.model_copy(update=own)
    request.log.flush().result()
    return search(wanted)


@handles(operations.VERIFY_AUDIT, threads.READS)
def verify_audit(request: Dispatcher, _: Nothing) -> ChainStatus:
    request.log.flush().result()
    return audit_chain.verify(settings.HOME)


@handles(operations.ACCEPT_FAULTS, threads.READS)
def accept_faults(request: Dispatcher, acceptance: Acceptance) -> ChainStatus:
    if verify_audit(request, Nothing()).ok:
        raise Refusal("The audit log has no damage to accept.")
    # Written first, because it is the next entry that fixes a removed tail as a gap.
    detail = f"Accepted the damage found up to here: {acceptance.reason}"
    request.log.add(AuditEvent.LOG, request.caller, detail=detail).result()
    audit_chain.accept(settings.HOME, audit_chain.verify(settings.HOME).faults)
    return audit_chain.verify(settings.HOME)


def search(wanted: AuditSearch) -> AuditPage:
    lookups = {
        "connector": wanted.connector,
        "surface": wanted.surface,
        "who": wanted.who,
        "event": wanted.event,
        "at__gte": wanted.since,
        "at__lt": wanted.until,
        "id__lt": wanted.before,
    }
    entries = AuditRow.objects.filter(**{key: value for key, value in lookups.items() if value})
    if wanted.status:
        entries = entries.filter(Q(status=wanted.status) | Q(result__status=wanted.status))
    if text := wanted.text:
        in_detail = Q(detail__icontains=text) | Q(result__detail__icontains=text)
        entries = entries.filter(Q(path__icontains=text) | in_detail)
    newest = entries.exclude(event=AuditEvent.RESULT).select_related("result").order_by("-id")
    found = list(newest[: wanted.limit + 1])
    shown = [_shown(entry) for entry in found[: wanted.limit]]
    return AuditPage(entries=shown, more=len(found) > wanted.limit)


def _shown(entry: AuditRow) -> AuditEntry:
    facts = {name: getattr(entry, name) for name in AuditEntry.model_fields}
    if result := getattr(entry, "result", None):
        facts |= {name: getattr(result, name) for name in ("status", "duration_ms", "reply_bytes")}
        facts["detail"] = " ".join(filter(None, [entry.detail, result.detail]))
    return AuditEntry(**facts)
