"""One call through the proxy: check it, record it, send it, and relay the reply."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from http import HTTPStatus
from urllib.parse import urlsplit

import httpcore2

from apps.system import threads
from apps.system.api.connectors import Connector, FirstUse, Schema
from apps.system.api.protocol import LABEL_HEADER, Caller, RefusalCause, SystemRefusal
from apps.system.audit_log import AuditLog, Recording
from apps.system.exchange import Exchange, as_system_refusal
from apps.system.proxy import headers, network, oauth
from apps.system.proxy.credentials import Credential
from apps.system.proxy.routes import Route, Routes, check_call
from apps.system.proxy.scrubbing import Scrubber

PREFIX = "/call/"
#: A reply that says it is no larger is sent whole, so that a failure has a message.
SMALL_REPLY = 64 * 1024
#: A body that is checked is held in memory, and parsed.
MAX_CHECKED_SIZE = 32 * 2**20
MAX_MESSAGE_LENGTH = 1000
_BODILESS = {HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED}


class ProxyCall:
    def __init__(self, exchange: Exchange, caller: Caller, routes: Routes, log: AuditLog) -> None:
        self.exchange, self.caller, self.routes = exchange, caller, routes
        self.name, slash, rest = exchange.path.removeprefix(PREFIX).partition("/")
        self.method, self.path = exchange.scope["method"], slash + rest
        target = _target(self.path, exchange.query)
        self.recording = Recording(log, caller, self.name[:100], self.method, target)
        self.scrubber = Scrubber()

    async def answer(self) -> None:
        try:
            await self._make(await self.routes.named(self.name))
        except Exception as error:
            fault = as_system_refusal(error)
            message = self.scrubber.clean_text(str(fault))[:MAX_MESSAGE_LENGTH]
            refusal = type(fault)(fault.cause, message, fault.retry_after)
            await self.recording.fail(refusal)
            await self.exchange.decline(refusal)
        finally:
            self.recording.end("The service stopped during the call.")

    async def _make(self, route: Route) -> None:
        connector = route.connector
        if isinstance(route.source, Credential):
            self._scrub_for(route.source)
        self._admit(route)
        try:
            async with asyncio.timeout(connector.timeout):
                body = await self._request_body(connector)
                with network.explained(connector.url):
                    async with aclosing(await self._send(route, body)) as reply:
                        await self._relay(connector, reply)
        except TimeoutError:
            message = f"The call took longer than {connector.name}'s {connector.timeout:g} seconds."
            raise SystemRefusal(RefusalCause.TIMEOUT, message) from None

    def _scrub_for(self, credential: Credential) -> None:
        self.scrubber = credential.scrubber
        self.recording.path = self.scrubber.clean_text(self.recording.path)

    def _admit(self, route: Route) -> None:
        surface, label = self.caller.surface, self.exchange.header(LABEL_HEADER)
        try:
            check_call(route, self.caller, self.method, self.path, self.exchange.query, label)
        except SystemRefusal as refusal:
            if refusal.cause is RefusalCause.UNAPPROVED:
                call = f"{self.method} {self.recording.path}"[:MAX_MESSAGE_LENGTH]
                self.routes.first_uses[self.name, surface] = FirstUse(
                    connector=self.name, surface=surface, who=self.caller.actor.name, call=call
                )
            raise
        self.routes.windows[self.name].admit(route.connector.rate, time.monotonic())

    async def _request_body(self, connector: Connector) -> bytes:
        if self.exchange.header("content-encoding") not in {None, "identity"}:
            raise SystemRefusal(RefusalCause.INVALID, "Send the request uncompressed.")
        body = await self.exchange.body(connector.max_request_bytes)
        self.recording.request_bytes = len(body)
        schema = connector.request_schema
        if schema is not None and (body or self.method in {"POST", "PUT", "PATCH"}):
            if "json" not in (self.exchange.header("content-type") or "").partition(";")[0]:
                raise SystemRefusal(
                    RefusalCause.INVALID, f"{connector.name} takes only application/json."
                )
            await _hold_against(schema, body, "request", RefusalCause.INVALID)
        return body

    async def _send(self, route: Route, body: bytes) -> httpcore2.Response:
        connector, source = route.connector, route.source
        if not isinstance(source, oauth.OAuthSession):
            return await self._send_with(source, connector, body)
        credential = await source.credential(connector, self.caller)
        reply = await self._send_with(credential, connector, body)
        if reply.status != HTTPStatus.UNAUTHORIZED:
            return reply
        await reply.aclose()
        self.recording.end("The access token was rejected, so it is renewed.")
        source.discard(credential)
        renewed = await source.credential(connector, self.caller)
        return await self._send_with(renewed, connector, body)

    async def _send_with(
        self, credential: Credential | None, connector: Connector, body: bytes
    ) -> httpcore2.Response:
        query = self.exchange.query
        sent = headers.for_upstream(self.exchange.scope["headers"], connector.headers)
        if credential is not None:
            self._scrub_for(credential)
            query, sent = credential.add_to(query, sent)
        target = _target(urlsplit(connector.url).path + self.path or "/", query)
        pool = network.pool(connector.name, connector.allow_private, connector.authority)
        await self.recording.begin()
        reply = await network.send(pool, self.method, connector.url, target, sent, body)
        self.recording.status = reply.status
        return reply

    async def _relay(self, connector: Connector, reply: httpcore2.Response) -> None:
        returned = headers.for_caller(reply.headers, self.scrubber)
        if not 200 <= reply.status <= 599:
            raise SystemRefusal(
                RefusalCause.UPSTREAM, f"{reply.status} is not the status of an HTTP reply."
            )
        if self.method == "HEAD" or reply.status in _BODILESS:
            await reply.aread()
            self.recording.end()
            await self.exchange.start(reply.status, returned)
            await self.exchange.write(b"")
            return
        length = headers.first(reply.headers, "content-length")
        if length and int(length) > connector.max_reply_bytes:
            raise network.too_large(connector.max_reply_bytes)
        schema = connector.reply_schema if reply.status < 300 else None
        if schema is not None or (length and int(length) <= SMALL_REPLY):
            body = await self._whole(reply, connector.max_reply_bytes, schema)
            self.recording.end()
            await self.exchange.reply(reply.status, returned, body)
        else:
            await self.exchange.start(reply.status, returned)
            stayed = await self.exchange.write_all(self._cleaned(reply, connector.max_reply_bytes))
            self.recording.end("" if stayed else "The caller left before the reply ended.")
            await self.exchange.write(b"")

    async def _whole(self, reply: httpcore2.Response, most: int, schema: Schema | None) -> bytes:
        pieces = network.content(reply, min(most, MAX_CHECKED_SIZE))
        received = b"".join([piece async for piece in pieces])
        self.recording.reply_bytes = len(received)
        body = self.scrubber.clean(received)
        if schema is not None:
            await _hold_against(schema, body, "reply", RefusalCause.UPSTREAM)
        return body

    async def _cleaned(self, reply: httpcore2.Response, max_bytes: int) -> AsyncIterator[bytes]:
        held = b""
        async for piece in network.content(reply, max_bytes):
            self.recording.reply_bytes += len(piece)
            ready, held = self.scrubber.split(held + piece)
            yield ready
        yield held


def _target(path: str, query: str) -> str:
    return f"{path}?{query}" if query else path


async def _hold_against(schema: Schema, body: bytes, side: str, cause: RefusalCause) -> None:
    from apps.system.proxy import schemas  # Few connectors have one, and it is large.

    if fault := await threads.run(threads.READS, schemas.fault, schema, body):
        raise SystemRefusal(cause, f"The {side} {fault}.")
