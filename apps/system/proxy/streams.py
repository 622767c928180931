"""A connection to an upstream, on asyncio's own streams.

httpcore's would go through AnyIO, which gives way to every other task before each read and write.
Calls that arrive together then advance in step, and each takes as long as all of them.
"""

import asyncio
import ssl
from collections.abc import Iterable
from typing import Any, Self, SupportsIndex

import httpcore2


class _Reader(asyncio.StreamReader):
    """A failure waits behind what arrived before it, which may be a whole reply."""

    _unread = 0
    _failure: Exception | None = None

    @property
    def has_news(self) -> bool:
        return bool(self._unread or self.at_eof() or self.exception())

    def feed_data(self, data: Iterable[SupportsIndex]) -> None:
        arrived = bytes(data)
        self._unread += len(arrived)
        super().feed_data(arrived)

    def set_exception(self, exc: Exception) -> None:
        self._failure = exc
        if not self._unread:
            super().set_exception(exc)

    async def read(self, n: int = -1) -> bytes:
        data = await super().read(n)
        self._unread -= len(data)
        if self._failure:
            self.set_exception(self._failure)
        return data


class Stream(httpcore2.AsyncNetworkStream):
    """Reads and writes have no time limit of their own, since the whole call has one."""

    def __init__(self, reader: _Reader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def connect(cls, address: str, port: int, timeout: float | None) -> Self:
        loop, reader = asyncio.get_running_loop(), _Reader()
        protocol = asyncio.StreamReaderProtocol(reader)
        try:
            async with asyncio.timeout(timeout):
                transport, _ = await loop.create_connection(lambda: protocol, address, port)
        except TimeoutError:
            raise httpcore2.ConnectTimeout from None
        return cls(reader, asyncio.StreamWriter(transport, protocol, reader, loop))

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> Self:
        await self._writer.start_tls(
            ssl_context, server_hostname=server_hostname, ssl_handshake_timeout=timeout
        )
        return self

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return await self._reader.read(max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        try:
            if buffer:
                self._writer.write(buffer)
                await self._writer.drain()
        except OSError as error:
            # After this one, httpcore looks for an early answer, such as a 413.
            raise httpcore2.WriteError from error

    async def aclose(self) -> None:
        self._writer.transport.abort()

    def get_extra_info(self, info: str) -> Any:
        """An idle connection that is readable has been closed or misused, and is not used again."""
        if info == "is_readable":
            return self._reader.has_news
        return self._writer.get_extra_info(info)
