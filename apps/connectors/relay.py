"""A loopback address for one connector, for an SDK that cannot use a Unix socket."""

import secrets
import socket
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Any

import httpx
import uvicorn
from django.conf import settings

from apps.connectors import client
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.system.api.connectors import Connector
from apps.system.api.protocol import RefusalCause, SystemRefusal
from apps.system.exchange import Exchange, Receive, Send, server_settings
from apps.system.proxy.headers import FRAMING


class Relay:
    """Every local user can reach a port, the site's too, so the address has a password in it."""

    def __init__(self, connector: Connector, by: Actor) -> None:
        self.connector, self.by = connector, by
        self.password = secrets.token_urlsafe(24)
        path = str(client.surface_of(by).socket(settings.HOME))
        self._service = httpx.AsyncHTTPTransport(uds=path, verify=False)

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        exchange = Exchange(scope, receive, send)
        try:
            await self._pass_on(exchange)
        except SystemRefusal as declined:
            await exchange.decline(declined)
        except httpx.TransportError:
            await exchange.decline(
                SystemRefusal(RefusalCause.UNAVAILABLE, "The system service is silent.")
            )

    async def _pass_on(self, exchange: Exchange) -> None:
        password, slash, path = exchange.path[1:].partition("/")
        if not secrets.compare_digest(password.encode(), self.password.encode()):
            raise SystemRefusal(
                RefusalCause.FORBIDDEN, "Use the whole address that the relay printed."
            )
        query = f"?{exchange.query}" if exchange.query else ""
        sent = httpx.Headers([pair for pair in exchange.scope["headers"] if _is_kept(pair[0])])
        sent.update(client.identity(self.by))
        request = httpx.Request(
            exchange.scope["method"],
            client.base_url(self.connector.name),
            headers=sent,
            content=await exchange.body(self.connector.max_request_bytes),
            extensions={"target": f"/call/{self.connector.name}{slash}{path}{query}".encode()},
        )
        async with aclosing(await self._service.handle_async_request(request)) as reply:
            kept = [pair for pair in reply.headers.raw if _is_kept(pair[0])]
            await exchange.start(reply.status_code, kept)
            if await exchange.write_all(reply.aiter_raw()):
                await exchange.write(b"")


def _is_kept(header: bytes) -> bool:
    return header.lower() not in FRAMING - {b"content-encoding"}


def serve(connector: Connector, port: int, *, by: Actor, announce: Callable[[str], None]) -> None:
    """Run until interrupted."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise Refusal(f"Port {port} cannot be used: {error.strerror}. Choose another.") from None
    relay = Relay(connector, by)
    announce(f"http://127.0.0.1:{listener.getsockname()[1]}/{relay.password}")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(server_settings(relay)).run([listener])
