"""Adding to the log. One thread owns the chain's end, and entries that wait share a commit."""

import asyncio
import json
import logging
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from datetime import UTC, datetime
from queue import SimpleQueue
from typing import Any

import psycopg

from apps.core import hints, postgres
from apps.core.home import Home
from apps.core.surfaces import Database, Role
from apps.system import audit_chain
from apps.system.api.audit import AuditEvent
from apps.system.api.protocol import Caller, RefusalCause, SystemRefusal
from apps.system.audit_chain import ChainLink

logger = logging.getLogger(__name__)

MAX_TEXT_LENGTH = 4000
LINGER_SECONDS = 0.05

_INSERT = "INSERT INTO system_entry SELECT * FROM json_populate_recordset(NULL::system_entry, %s)"
_BLANK = dict.fromkeys(audit_chain.FIELDS) | dict.fromkeys(
    ("who", "surface", "connector", "method", "path", "detail"), ""
)


@dataclass
class _Waiting:
    #: None for someone who only waits for the entries ahead.
    facts: dict[str, Any] | None
    written: Future[int] = field(default_factory=Future)
    #: The caller's, whose hints word a failure.
    context: Context = field(default_factory=copy_context)

    def __post_init__(self) -> None:
        self.written.set_running_or_notify_cancel()

    @property
    def is_result(self) -> bool:
        return self.facts is not None and self.facts["event"] is AuditEvent.RESULT


class AuditLog:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._queue: SimpleQueue[_Waiting] = SimpleQueue()
        #: Set when the queue has something that someone waits for.
        self._awaited = threading.Event()
        self._connection: postgres.Connection | None = None
        self._end = audit_chain.ORIGIN
        audit_chain.folder(home).mkdir(mode=0o700, exist_ok=True)
        threading.Thread(target=self._work, name="audit", daemon=True).start()

    def add(self, event: AuditEvent, caller: Caller, **facts: str | int | None) -> Future[int]:
        """The future gives the entry's id once it is durable, or raises a `SystemRefusal`."""
        facts |= {"who": caller.actor.name, "surface": caller.surface}
        return self._enqueue(_Waiting(_entry(event, facts)))

    def flush(self) -> Future[int]:
        return self._enqueue(_Waiting(None))

    def _enqueue(self, waiting: _Waiting) -> Future[int]:
        self._queue.put(waiting)
        if not waiting.is_result:
            self._awaited.set()
        return waiting.written

    def _work(self) -> None:
        while True:
            batch = self._gather()
            entries = [waiting.facts for waiting in batch if waiting.facts]
            try:
                self._write(entries)
            except Exception as error:
                self._fail(batch, error)
            else:
                for waiting in batch:
                    waiting.written.set_result(waiting.facts["id"] if waiting.facts else 0)

    def _gather(self) -> list[_Waiting]:
        """Nobody waits for a result, so it lingers to share the next call's commit."""
        first = self._queue.get()
        if first.is_result:
            self._awaited.wait(LINGER_SECONDS)
        self._awaited.clear()
        return [first, *(self._queue.get() for _ in range(self._queue.qsize()))]

    def _write(self, entries: list[dict[str, Any]]) -> None:
        if not entries:
            return
        if self._connection is not None:
            try:
                self._append(self._connection, entries)
                return
            except (psycopg.OperationalError, psycopg.errors.UniqueViolation):
                self._disconnect()  # PostgreSQL was restarted, or the chain's end has moved.
        self._connection = postgres.connect(
            self._home, Database.SYSTEM, Role.SYSTEM, statement_timeout="5s"
        )
        self._find_end(self._connection)
        self._append(self._connection, entries)

    def _find_end(self, connection: postgres.Connection) -> None:
        """Go on from the head if the table has fallen behind it, so that the gap stays in view."""
        row = connection.execute("SELECT id, hash FROM system_entry ORDER BY id DESC LIMIT 1")
        last = self._end = ChainLink(*row.fetchone() or audit_chain.ORIGIN)
        head = audit_chain.read_head(self._home)
        if head is None:
            if last.id:
                self._append(
                    connection, [_entry(AuditEvent.LOG, {"detail": audit_chain.HEAD_LOST})]
                )
            audit_chain.write_head(self._home, self._end)
        elif head.id >= last.id:
            self._end = head
        elif head.id and not _holds(connection, head):
            self._end = ChainLink(last.id, head.hash)

    def _append(self, connection: postgres.Connection, entries: list[dict[str, Any]]) -> None:
        end = self._end
        for entry in entries:
            entry |= {"id": end.id + 1, "previous": end.hash}
            entry["hash"] = audit_chain.digest([entry[name] for name in audit_chain.FIELDS])
            end = ChainLink(entry["id"], entry["hash"])
        connection.execute(_INSERT, [json.dumps(entries)])
        self._end = end
        audit_chain.write_head(self._home, end)

    def _fail(self, batch: list[_Waiting], error: Exception) -> None:
        logger.error("%s entries could not be written to the audit log: %s", len(batch), error)
        self._disconnect()
        for waiting in batch:
            if waiting.facts:
                logs = waiting.context.run(hints.command, "logs", "system")
                message = f"The audit log cannot be written, so nothing was done. See {logs}."
                waiting.written.set_exception(SystemRefusal(RefusalCause.UNAVAILABLE, message))
            else:
                waiting.written.set_result(0)

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def _holds(connection: postgres.Connection, link: ChainLink) -> bool:
    query = "SELECT 1 FROM system_entry WHERE id = %s AND hash = %s"
    return connection.execute(query, link).fetchone() is not None


def _entry(event: AuditEvent, facts: dict[str, str | int | None]) -> dict[str, Any]:
    at = datetime.now(UTC).strftime(audit_chain.TIME_FORMAT)
    storable = {name: _storable(fact) for name, fact in facts.items()}
    return _BLANK | storable | {"event": event, "at": at}


def _storable(fact: str | int | None) -> str | int | None:
    """One caller's odd text must not fail the commit that it shares with others."""
    if not isinstance(fact, str):
        return fact
    if len(fact) <= MAX_TEXT_LENGTH and fact.isprintable():
        return fact
    text = fact if len(fact) <= MAX_TEXT_LENGTH else f"{fact[:MAX_TEXT_LENGTH]}…"
    return text.replace("\x00", "\\x00").encode(errors="backslashreplace").decode()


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
        self._entry = await self._add(AuditEvent.CALL, detail=detail)
        self._began, self.status, self.reply_bytes = time.monotonic(), None, 0

    def end(self, detail: str = "") -> None:
        """Nobody waits for this entry. Whoever reads the log next will find it there."""
        if self._entry is None:
            return
        self.log.add(
            AuditEvent.RESULT,
            self.caller,
            call_id=self._entry,
            status=self.status,
            duration_ms=round(1000 * (time.monotonic() - self._began)),
            reply_bytes=self.reply_bytes,
            detail=detail,
        )
        self._entry = None

    async def fail(self, refusal: SystemRefusal) -> None:
        if self._entry is not None:
            self.status = self.status or refusal.cause.status
            self.end(str(refusal))
            return
        with suppress(SystemRefusal):
            await self._add(AuditEvent.REFUSAL, status=refusal.cause.status, detail=str(refusal))

    async def _add(self, event: AuditEvent, **facts: str | int) -> int:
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
