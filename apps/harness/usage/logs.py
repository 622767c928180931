"""Reading one session log."""

import json
import zlib
from array import array
from datetime import datetime
from functools import partial
from typing import Annotated, Any

import msgspec

MAX_LINE_BYTES = 256 * 2**20
BROKEN_LINES_NAMED = 5
_CARRIERS = ("message", "compaction", "branch_summary", "usage")

#: Seconds, a place in `Log.models`, input, output, cache read, cache write, and the recorded cost.
UsageRecord = tuple[int, int, int, int, int, int, float | None]
_Label = tuple[str, str | None, str | None, str | None]  # The kind, then as in `Log.models`.
_Count = Annotated[int, msgspec.Meta(ge=0, le=10**13)] | None
_Moment = Annotated[datetime, msgspec.Meta(tz=True)] | None


class _Cost(msgspec.Struct, rename="camel", gc=False):
    total: float | None = None
    total_from_provider: bool | None = None
    input: float | None = None
    output: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None


class _Usage(msgspec.Struct, rename="camel", gc=False):
    input: _Count = None
    output: _Count = None
    cache_read: _Count = None
    cache_write: _Count = None
    cost: _Cost | float | None = None


class _Message(msgspec.Struct, rename="camel", gc=False):
    role: str | None = None
    provider: str | None = None
    model: str | None = None
    response_model: str | None = None
    usage: _Usage | None = None


class _LogLine(msgspec.Struct, gc=False):
    type: str
    timestamp: _Moment = None
    message: _Message | None = None
    provider: str | None = None
    model: str | None = None
    usage: _Usage | None = None


class LogHeader(msgspec.Struct, array_like=True):
    id: str = ""
    project: str = ""
    started: float | None = None
    forked: bool = False
    broken: int = 0
    broken_lines: list[int] = []
    strange: int = 0  #: Entries that have usage where no known release of pi puts it.


class Log(msgspec.Struct, array_like=True):
    #: The provider, the model that answered and the model that was asked for.
    models: list[tuple[str, str, str]] = []
    records: list[UsageRecord] = []


_decode = msgspec.json.Decoder(_LogLine).decode


def read(path: str) -> tuple[LogHeader, Log, bytes]:
    """The third value has 8 bytes for each record, which are the same in every copy of it."""
    reader = _LogReader()
    with open(path, "rb", buffering=2**18) as file:  # noqa: PTH123
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES), b""), 1):
            try:
                entry = _decode(line)
            except (ValueError, RecursionError):
                if (entry := reader.salvage(line, number)) is None:  # type: ignore[assignment]
                    continue
            if (message := entry.message) is not None:
                if message.usage is not None:
                    reader.add_message(entry, message, message.usage, number)
            elif entry.usage is not None or entry.type == "session":
                reader.add_other(entry, line, number)
    return reader.session, reader.log, reader.identities.tobytes()


class _LogReader:
    def __init__(self) -> None:
        self.session, self.log, self.identities = LogHeader(), Log(), array("q")
        self.labels: dict[_Label, tuple[int, int]] = {}

    def add_message(self, entry: _LogLine, message: _Message, usage: _Usage, line: int) -> None:
        at, role = entry.timestamp, entry.type == "message" and message.role
        if role == "assistant":
            model = message.response_model or message.model
            self.add(at, ("assistant", message.provider, model, message.model), usage, line)
        elif role == "toolResult":
            self.add(at, ("toolResult", None, None, None), usage, line)
        else:
            self.session.strange += 1

    def add_other(self, entry: _LogLine, text: bytes, line: int) -> None:
        if entry.type == "session" and not self.session.id:
            header, session = _loads(text), self.session
            session.id, session.project = (_text(header.get(key)) for key in ("id", "cwd"))
            session.forked = bool(header.get("parentSession") or header.get("branchedFrom"))
            session.started = entry.timestamp.timestamp() if entry.timestamp else None
        elif entry.usage and entry.type in _CARRIERS:
            named = (entry.provider, entry.model) if entry.type == "usage" else (None, None)
            self.add(entry.timestamp, (entry.type, *named, None), entry.usage, line)
        elif entry.usage:
            self.session.strange += 1

    def add(self, at: datetime | None, label: _Label, usage: _Usage, line: int) -> None:
        if at is None or not 1970 <= at.year < 9999:
            return self.count_broken(line)
        if (known := self.labels.get(label)) is None:
            known = self.labels[label] = len(self.log.models), zlib.crc32(ascii(label[:3]).encode())
            self.log.models.append((_text(label[1]), _text(label[2]), _text(label[3])))
        seconds = at.timestamp()
        counts = usage.input or 0, usage.output or 0, usage.cache_read or 0, usage.cache_write or 0
        # Unlike that of a string, the hash of numbers is the same in every process.
        self.identities.append(hash((round(seconds * 1000), known[1], counts)))
        self.log.records.append((int(seconds), known[0], *counts, _recorded(usage.cost)))
        return None

    def salvage(self, line: bytes, number: int) -> _LogLine | None:
        """msgspec is stricter than pi, which writes half a surrogate pair when it cuts a text."""
        try:
            value = _loads(line) if line.strip() else {"type": ""}
            if value["type"] in (*_CARRIERS, "session") or not isinstance(value["type"], str):
                return msgspec.convert(value, _LogLine, strict=False)
        except (ValueError, RecursionError, KeyError, TypeError):
            self.count_broken(number)
        return None

    def count_broken(self, line: int) -> None:
        self.session.broken += 1
        if self.session.broken <= BROKEN_LINES_NAMED:
            self.session.broken_lines.append(line)


def _recorded(cost: _Cost | float | None) -> float | None:
    """pi records 0 for a model whose price it doesn't know, so only a provider's 0 is a cost."""
    if isinstance(cost, _Cost):
        if cost.total == 0 and cost.total_from_provider:
            return 0.0
        cost = cost.total or sum(
            filter(None, (cost.input, cost.output, cost.cache_read, cost.cache_write))
        )
    return cost if cost and 0 < cost < 1e12 else None


def _loads(line: bytes) -> Any:
    return json.loads(line.decode("utf-8-sig", errors="replace"))


def _text(value: Any) -> str:
    return str(value or "").encode(errors="replace").decode()
