"""One HTTP request and its reply, over ASGI."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import psycopg
import uvicorn
from django.db import OperationalError
from pydantic import ValidationError

from apps.core import hints
from apps.core.errors import NotAllowed, NotFound, Refusal, describe_invalid
from apps.core.rpc import REFUSAL_HEADER, RecordedHints, RefusalReply
from apps.system.api.protocol import RefusalCause, SystemRefusal, UnknownName
from apps.system.proxy import headers
from apps.system.proxy.headers import Headers

logger = logging.getLogger(__name__)

Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]
JSON = (b"content-type", b"application/json")
GRACE_SECONDS = 5


def server_settings(application: Callable[..., Awaitable[None]]) -> uvicorn.Config:
    return uvicorn.Config(
        application,
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=60,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )


@dataclass
class Exchange:
    scope: dict[str, Any]
    receive: Receive
    send: Send
    has_started: bool = False
    hints: RecordedHints = field(default_factory=RecordedHints)

    @property
    def path(self) -> str:
        """As it was sent, with its percent signs."""
        return str(self.scope["raw_path"].decode("latin-1"))

    @property
    def query(self) -> str:
        return str(self.scope["query_string"].decode("latin-1"))

    def header(self, name: str) -> str | None:
        return headers.first(self.scope["headers"], name)

    async def body(self, max_bytes: int) -> bytes:
        body = bytearray()
        while True:
            message = await self.receive()
            if message["type"] == "http.disconnect":
                raise SystemRefusal(
                    RefusalCause.INVALID, "The caller left before its request was complete."
                )
            body += message["body"]
            if len(body) > max_bytes:
                fault = f"The request is larger than the limit of {max_bytes:,} bytes."
                raise SystemRefusal(RefusalCause.TOO_LARGE, fault)
            if not message.get("more_body"):
                return bytes(body)

    async def start(self, status: int, reply_headers: Headers) -> None:
        self.has_started = True
        await self.send({"type": "http.response.start", "status": status, "headers": reply_headers})

    async def write(self, body: bytes, *, more: bool = False) -> None:
        await self.send({"type": "http.response.body", "body": body, "more_body": more})

    async def write_all(self, pieces: AsyncIterator[bytes]) -> bool:
        """Say whether the caller stayed to the end. The reply is left open."""
        # The request has been read, so all that can still arrive is word that the caller left.
        left = asyncio.ensure_future(self.receive())
        try:
            async for piece in pieces:
                if left.done():
                    return False
                await self.write(piece, more=True)
        finally:
            left.cancel()
        return True

    async def reply(self, status: int, reply_headers: Headers, body: bytes) -> None:
        await self.start(status, [*reply_headers, (b"content-length", b"%d" % len(body))])
        await self.write(body)

    async def decline(self, refusal: Refusal) -> None:
        """A reply that has begun is left unfinished, which every HTTP client takes for an error."""
        if self.has_started:
            return
        marks = [JSON, (REFUSAL_HEADER.encode(), refusal.code.encode())]
        if (wait := refusal.facts.get("retry_after")) is not None:
            marks.append((b"retry-after", b"%d" % wait))
        status = as_system_refusal(refusal).cause.status
        await self.reply(status, marks, RefusalReply.dump(refusal, self.hints))


def as_system_refusal(error: Exception) -> SystemRefusal:
    match error:
        case SystemRefusal():
            return error
        case NotAllowed():
            return SystemRefusal(RefusalCause.FORBIDDEN, str(error))
        case NotFound():
            return UnknownName(RefusalCause.UNKNOWN, str(error))
        case Refusal():
            return SystemRefusal(RefusalCause.INVALID, str(error))
        case ValidationError():
            return SystemRefusal(RefusalCause.INVALID, describe_invalid(error))
        case OperationalError() | psycopg.OperationalError():
            return SystemRefusal(
                RefusalCause.UNAVAILABLE,
                f"system_db does not answer. See {hints.command('status')}.",
            )
    # Where it happened, and not what it says, which could be a secret.
    kind, frames = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    logger.error("Unexpected %s at:\n%s", kind, frames)
    return SystemRefusal(
        RefusalCause.FAULT,
        f"An unexpected {kind} stopped this. See {hints.command('logs', 'system')}.",
    )
