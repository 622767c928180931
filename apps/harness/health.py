"""The history of probes, in health.jsonl."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Required

from apps.core.files import write_atomically
from apps.harness import home
from apps.harness.files import credentials, validation
from apps.harness.files.validation import Name, Number, record

if TYPE_CHECKING:
    from apps.harness.network.probe import ProviderProbe

KEPT = 10_000
_SHAPE = record(at=Required[Name], provider=Required[Name], ok=Required[bool])


@dataclass(frozen=True)
class RecordedProbe:
    at: str
    provider: str
    ok: bool
    latency_ms: float | None
    error: str | None


@dataclass(frozen=True)
class ProviderHealth:
    provider: str
    probes: int
    succeeded: int
    median_latency_ms: float | None
    last: RecordedProbe


def append(probes: Iterable["ProviderProbe"]) -> None:
    entries = [
        {
            "at": p.at,
            "provider": p.provider,
            "ok": p.ok,
            "latencyMs": p.latency_ms,
            "error": p.error,
        }
        for p in probes
    ]
    if entries:
        with home.exclusively():
            lines = [*_lines(), *(json.dumps(entry).encode() for entry in entries)][-KEPT:]
            path = home.make_state_dir() / "health.jsonl"
            write_atomically(path, b"\n".join(lines) + b"\n", mode=0o600)


def history(provider: str | None = None) -> list[RecordedProbe]:
    """Oldest first. A line that is not a probe is passed over."""
    readings = filter(None, map(_reading, _lines()))
    return [reading for reading in readings if provider in (None, reading.provider)]


def broken_lines() -> int:
    return sum(_reading(line) is None for line in _lines() if line.strip())


def by_provider(readings: list[RecordedProbe]) -> list[ProviderHealth]:
    found = []
    for provider in sorted({reading.provider for reading in readings}):
        own = [reading for reading in readings if reading.provider == provider]
        latencies = [r.latency_ms for r in own if r.ok and r.latency_ms is not None]
        typical = median(latencies) if latencies else None
        found.append(ProviderHealth(provider, len(own), sum(r.ok for r in own), typical, own[-1]))
    return found


def _reading(line: bytes) -> RecordedProbe | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not validation.fits(entry, _SHAPE):
        return None
    latency = entry["latencyMs"] if validation.fits(entry.get("latencyMs"), Number) else None
    error = credentials.redact(str(entry["error"])) if entry.get("error") else None
    return RecordedProbe(entry["at"], entry["provider"], entry["ok"], latency, error)


def _lines() -> list[bytes]:
    try:
        return (home.state_dir() / "health.jsonl").read_bytes().splitlines()
    except FileNotFoundError:
        return []
