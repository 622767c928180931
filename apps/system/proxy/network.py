"""Connections that go only to addresses that have been checked."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit
from zlib import MAX_WBITS, decompressobj
from zlib import error as zlib_error

import httpcore2

from apps.core.errors import Refusal
from apps.system.api import addresses
from apps.system.api.protocol import RefusalCause, SystemRefusal
from apps.system.proxy import headers
from apps.system.proxy.headers import Headers

CONNECT_SECONDS = 10
#: For each connector. Further calls wait their turn.
MAX_CONNECTIONS = 100
PIECE_BYTES = 256 * 1024

Pool = httpcore2.AsyncConnectionPool


class _CheckedBackend(httpcore2.AsyncNetworkBackend):
    """Connects to the very address that it checked, so a name cannot change in between."""

    def __init__(self, allow_private: bool) -> None:
        self._allow_private, self._plain = allow_private, httpcore2.AnyIOBackend()

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        *others, last = candidates = [str(entry[4][0]) for entry in found]
        for address in map(ip_address, candidates):
            if reason := addresses.objection(address, allow_private=self._allow_private):
                raise SystemRefusal(RefusalCause.FORBIDDEN, f"{host} is out of bounds: {reason}.")
        for other in others:
            try:
                return await self._plain.connect_tcp(other, port, timeout)
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout):
                continue
        return await self._plain.connect_tcp(last, port, timeout)


@cache
def trusting(authority: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cadata=authority or None)
    except (ssl.SSLError, TypeError):
        raise Refusal(
            "The certificate authority is not a certificate in PEM form.", field="authority"
        ) from None


@cache
def pool(connector: str, allow_private: bool, authority: str) -> Pool:
    """A pool for each connector, so that a slow upstream holds up no other."""
    return new_pool(allow_private, authority)


def new_pool(allow_private: bool = False, authority: str = "") -> Pool:
    return Pool(
        ssl_context=trusting(authority),
        max_connections=MAX_CONNECTIONS,
        keepalive_expiry=4,
        network_backend=_CheckedBackend(allow_private),
    )


async def send(
    connections: Pool, method: str, url: str, target: str, sent: Headers, body: bytes
) -> httpcore2.Response:
    """The origin is that of `url`, whatever `target` says. No redirect is followed."""
    origin = urlsplit(url)
    framing = [(b"host", origin.netloc.encode()), (b"accept-encoding", b"identity")]
    if body or method in {"POST", "PUT", "PATCH"}:
        framing.append((b"content-length", b"%d" % len(body)))
    if headers.first(sent, "user-agent") is None:
        framing.append((b"user-agent", b"Bulkhead"))
    where = httpcore2.URL(
        scheme=origin.scheme, host=origin.hostname or "", port=origin.port, target=target or "/"
    )
    request = httpcore2.Request(
        method,
        where,
        headers=framing + sent,
        content=body,
        extensions={"timeout": {"connect": CONNECT_SECONDS}},
    )
    return await connections.handle_async_request(request)


async def content(reply: httpcore2.Response, max_bytes: int) -> AsyncIterator[bytes]:
    """The body, unpacked if the upstream packed it unasked, since a secret could hide in that."""
    encodings = {v.lower() for k, v in reply.headers if k.lower() == b"content-encoding"}
    encodings -= {b"", b"identity"}
    if encodings - {b"gzip", b"deflate"}:
        raise SystemRefusal(
            RefusalCause.UPSTREAM, "The reply is compressed in a way that was not asked for."
        )
    size = 0
    async for piece in _unpacked(reply) if encodings else reply.aiter_stream():
        size += len(piece)
        if size > max_bytes:
            raise too_large(max_bytes)
        yield piece


def too_large(max_bytes: int) -> SystemRefusal:
    return SystemRefusal(
        RefusalCause.UPSTREAM, f"The reply is larger than the limit of {max_bytes:,} bytes."
    )


async def _unpacked(reply: httpcore2.Response) -> AsyncIterator[bytes]:
    unpacker = None
    async for packed in reply.aiter_stream():
        while packed:
            if unpacker is None or unpacker.eof:
                unpacker = decompressobj(32 + MAX_WBITS)
            yield unpacker.decompress(packed, PIECE_BYTES)
            packed = unpacker.unused_data if unpacker.eof else unpacker.unconsumed_tail
    if unpacker is not None and not unpacker.eof:
        raise zlib_error("the compressed reply ends early")


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Word a failure of the network. The message may quote the upstream, so scrub it."""
    try:
        yield
    except httpcore2.TimeoutException:
        message = f"{urlsplit(url).netloc} took no connection within {CONNECT_SECONDS} seconds."
        raise SystemRefusal(RefusalCause.TIMEOUT, message) from None
    except httpcore2.ProtocolError:
        # Its text may quote a part of the reply, and so a part of a secret.
        message = f"{urlsplit(url).netloc} broke off, or did not answer in HTTP."
        raise SystemRefusal(RefusalCause.UPSTREAM, message) from None
    except (httpcore2.NetworkError, OSError, UnicodeError, zlib_error) as error:
        fault = str(error) or "the connection was lost"
        message = f"The call to {urlsplit(url).netloc} failed: {fault}."
        raise SystemRefusal(RefusalCause.UPSTREAM, message) from None
