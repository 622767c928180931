"""The MCP server behind /mcp, which all remote agents share. It runs as the agent's OS user.

Only nginx can connect, and says in a header whose token each request came with.
"""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import ContextVar
from http import HTTPStatus
from typing import TypeVar

import anyio
import anyio.to_thread
from django.db import connections
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import Tool
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from apps.agent import conversations
from apps.agent.admission import BEARER_HEADER, Bearer, error_document
from apps.agent.part import MAX_BODY_BYTES
from apps.agent.server import ToolServer
from apps.agent.toolkit import Caller
from apps.core.actors import Actor
from apps.core.errors import Overloaded, Refusal

T = TypeVar("T")

#: A call takes a thread, and connections of logins that may have 20.
CALLS_EACH, CALLS_IN_ALL = 3, 12
#: Clients send several calls at once, so the others wait, but not until their client gives up.
WAIT_SECONDS = 20
REQUESTS_EACH = 16

_bearer: ContextVar[Bearer] = ContextVar("bearer")


class RemoteToolServer(ToolServer):
    def __init__(self) -> None:
        super().__init__()
        self._shared = anyio.Semaphore(CALLS_IN_ALL)
        self._own: dict[str, anyio.Semaphore] = defaultdict(lambda: anyio.Semaphore(CALLS_EACH))

    def actor(self) -> Actor:
        return _bearer.get().actor

    async def caller(self) -> Caller:
        return await _in_thread(conversations.join)

    async def list_tools(self) -> list[Tool]:
        with suppress(Refusal):
            await _in_thread(conversations.greet)
        return await super().list_tools()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as taken:
            with anyio.move_on_after(WAIT_SECONDS) as wait:
                await taken.enter_async_context(self._own[self.actor().name])
                await taken.enter_async_context(self._shared)
            if wait.cancelled_caught:
                raise Overloaded(
                    f"Nothing was done, since other calls are still running. An agent may run "
                    f"{CALLS_EACH} at once, and all together {CALLS_IN_ALL}. Try again shortly."
                )
            yield


async def _in_thread(function: Callable[[Bearer], T]) -> T:
    def run() -> T:
        try:
            return function(_bearer.get())
        finally:
            connections.close_all()

    return await anyio.to_thread.run_sync(run)


class BearerMiddleware:
    """Notes whose request it is, and refuses those that are too many for one token."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self._under_way = app, Counter[str]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        bearer = Bearer.model_validate_json(Headers(scope=scope)[BEARER_HEADER])
        name = bearer.actor.name
        if self._under_way[name] >= REQUESTS_EACH:
            busy = Overloaded(f"{name} has {REQUESTS_EACH} requests under way. Wait for one.")
            status, headers = HTTPStatus.TOO_MANY_REQUESTS, {"Retry-After": "1"}
            return await JSONResponse(error_document(busy), status, headers)(scope, receive, send)
        _bearer.set(bearer)
        self._under_way[name] += 1
        try:
            return await self.app(scope, receive, send)
        finally:
            self._under_way[name] -= 1


def application() -> ASGIApp:
    """It keeps nothing between requests, so no client notices when the process has been away."""
    transport = RemoteToolServer().streamable_http_app(
        json_response=True,
        stateless_http=True,
        max_request_body_size=MAX_BODY_BYTES,
        # The Console has checked the origin.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    return BearerMiddleware(transport)
