"""Carrying out the API's operations, for those who may ask for them."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from django.conf import settings

from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.system import connector_store, secret_store, threads
from apps.system.api import operations
from apps.system.api.audit import Acceptance, Entries, Event, Search, Verdict
from apps.system.api.connectors import MEGABYTE, Connector, Connectors, FirstUses, Revision
from apps.system.api.operations import In, Operation, Out
from apps.system.api.secrets import KeyRotation, KeyStatus, NewSecret, SecretInfo, Secrets
from apps.system.api.wire import Declined, Named, Nothing, Surface
from apps.system.audit import checking, searching
from apps.system.audit.writer import AuditLog
from apps.system.callers import Caller
from apps.system.exchange import JSON, Exchange, as_declined
from apps.system.proxy.routes import Routes

MAX_REQUEST_SIZE = 2 * MEGABYTE

Handler = Callable[["Desk", In], Out]
_handlers: dict[str, tuple[Operation[Any, Any], ThreadPoolExecutor, Handler[Any, Any]]] = {}


def handles(
    operation: Operation[In, Out], where: ThreadPoolExecutor = threads.CHANGES
) -> Callable[[Handler[In, Out]], Handler[In, Out]]:
    def register(handler: Handler[In, Out]) -> Handler[In, Out]:
        _handlers[operation.path] = (operation, where, handler)
        return handler

    return register


class Desk:
    def __init__(self, exchange: Exchange, caller: Caller, routes: Routes, log: AuditLog) -> None:
        self.exchange, self.caller, self.routes, self.log = exchange, caller, routes, log

    async def answer(self) -> None:
        try:
            await self.exchange.reply(200, [JSON], await self._carry_out())
        except Exception as error:
            declined = as_declined(error)
            facts = {"path": self.exchange.path, "detail": str(declined)}
            entry = self.log.add(Event.REFUSAL, self.caller, status=declined.cause.status, **facts)
            with suppress(Declined):
                await asyncio.wrap_future(entry)
            await self.exchange.decline(declined)

    async def _carry_out(self) -> bytes:
        if self.exchange.scope["method"] != "POST" or self.exchange.path not in _handlers:
            raise NotFound("There is no such operation. A connector is at /call/NAME/PATH.")
        operation, where, handler = _handlers[self.exchange.path]
        if self.caller.surface is Surface.AGENT and not operation.agent_may:
            raise NotAllowed(f"The agent may not {operation.action}. Ask an admin to do it.")
        self.caller.actor.require(operation.rank, operation.action)
        asked = operation.takes.model_validate_json(await self.exchange.body(MAX_REQUEST_SIZE))
        result = await threads.run(where, handler, self, asked)
        return str(result.model_dump_json()).encode()


@handles(operations.LIST_SECRETS, threads.READS)
def list_secrets(desk: Desk, _: Nothing) -> Secrets:
    secrets = secret_store.listed()
    if desk.caller.surface is Surface.AGENT:
        secrets = [secret for secret in secrets if Surface.AGENT in secret.surfaces]
    return Secrets(secrets=secrets)


@handles(operations.SET_SECRET)
def set_secret(desk: Desk, new: NewSecret) -> SecretInfo:
    secret = secret_store.put(new, desk.caller, desk.log)
    desk.routes.forget_secret(new.name)
    return secret


@handles(operations.REMOVE_SECRET)
def remove_secret(desk: Desk, secret: Named) -> Nothing:
    secret_store.remove(secret.name, desk.caller, desk.log)
    desk.routes.forget_secret(secret.name)
    return Nothing()


@handles(operations.CHECK_KEY)
def check_key(desk: Desk, _: Nothing) -> KeyStatus:
    return secret_store.key_status()


@handles(operations.ROTATE_KEY)
def rotate_key(desk: Desk, rotation: KeyRotation) -> KeyStatus:
    return secret_store.rotate_key(rotation, desk.caller, desk.log)


@handles(operations.LIST_CONNECTORS, threads.READS)
def list_connectors(desk: Desk, _: Nothing) -> Connectors:
    return Connectors(connectors=connector_store.listed())


@handles(operations.GET_CONNECTOR, threads.READS)
def get_connector(desk: Desk, connector: Named) -> Connector:
    return connector_store.named(connector.name)


@handles(operations.ADD_CONNECTOR)
def add_connector(desk: Desk, connector: Connector) -> Connector:
    connector_store.add(connector, desk.caller, desk.log)
    return connector


@handles(operations.CHANGE_CONNECTOR)
def change_connector(desk: Desk, revision: Revision) -> Connector:
    connector_store.change(revision, desk.caller, desk.log)
    desk.routes.forget_connector(revision.after.name)
    return revision.after


@handles(operations.REMOVE_CONNECTOR)
def remove_connector(desk: Desk, connector: Named) -> Nothing:
    connector_store.remove(connector.name, desk.caller, desk.log)
    desk.routes.forget_connector(connector.name)
    desk.routes.windows.pop(connector.name, None)
    return Nothing()


@handles(operations.COLLECT_FIRST_USES)
def collect_first_uses(desk: Desk, _: Nothing) -> FirstUses:
    waiting = desk.routes.first_uses
    return FirstUses(uses=[waiting.pop(key) for key in list(waiting)])


@handles(operations.SEARCH_AUDIT, threads.READS)
def search_audit(desk: Desk, wanted: Search) -> Entries:
    if desk.caller.surface is Surface.AGENT:
        wanted = wanted.model_copy(update={"surface": Surface.AGENT})
    desk.log.flush().result()
    return searching.search(wanted)


@handles(operations.VERIFY_AUDIT, threads.READS)
def verify_audit(desk: Desk, _: Nothing) -> Verdict:
    desk.log.flush().result()
    return checking.verify(settings.HOME)


@handles(operations.ACCEPT_FAULTS, threads.READS)
def accept_faults(desk: Desk, acceptance: Acceptance) -> Verdict:
    if verify_audit(desk, Nothing()).ok:
        raise Refusal("The audit log has no damage to accept.")
    # Written first, because it is the next entry that fixes a removed tail as a gap.
    detail = f"Accepted the damage found up to here: {acceptance.reason}"
    desk.log.add(Event.LOG, desk.caller, detail=detail).result()
    checking.accept(settings.HOME, checking.verify(settings.HOME).faults)
    return checking.verify(settings.HOME)
