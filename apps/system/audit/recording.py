"""One call's entries: the first before anything is sent, and the second when it has ended."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from apps.system.api.audit import Event
from apps.system.api.wire import Declined
from apps.system.audit.writer import AuditLog
from apps.system.callers import Caller


@dataclass
class Recording:
    log: AuditLog
    caller: Caller
    connector: str
    method: str
    path: str
    request_bytes: int | None = None
    status: int | None = None
    reply_bytes: int = 0
    _entry: int | None = field(default=None, init=False)
    _began: float = field(default=0, init=False)

    async def begin(self, detail: str = "") -> None:
        """Return once the entry is durable. If this raises, there must be no call."""
        self._entry = await self._add(Event.CALL, detail=detail)
        self._began, self.status, self.reply_bytes = time.monotonic(), None, 0

    def end(self, detail: str = "") -> None:
        """Nobody waits for this entry. Whoever reads the log next will find it there."""
        if self._entry is None:
            return
        self.log.add(
            Event.RESULT,
            self.caller,
            call_id=self._entry,
            status=self.status,
            duration_ms=round(1000 * (time.monotonic() - self._began)),
            reply_bytes=self.reply_bytes,
            detail=detail,
        )
        self._entry = None

    async def fail(self, declined: Declined) -> None:
        if self._entry is not None:
            self.status = self.status or declined.cause.status
            self.end(str(declined))
            return
        with suppress(Declined):
            await self._add(Event.REFUSAL, status=declined.cause.status, detail=str(declined))

    async def _add(self, event: Event, **facts: str | int) -> int:
        written = self.log.add(
            event,
            self.caller,
            connector=self.connector,
            method=self.method,
            path=self.path,
            request_bytes=self.request_bytes,
            **facts,
        )
        return await asyncio.wrap_future(written)
