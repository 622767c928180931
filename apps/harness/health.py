"""The history of probes, in health.jsonl."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING

from apps.core.files import write_atomically
from apps.harness import home, shapes
from apps.harness.files import masking

if TYPE_CHECKING:
    from apps.harness.network.probe import Probe

KEPT = 10_000
_SHAPE = {"at!": shapes.NAME, "provider!": shapes.NAME, "ok!": shapes.BOOLEAN}


@dataclass(frozen=True)
class Reading:
    at: str
    provider: str
    ok: bool
    latency_ms: float | None
    error: str | None


@dataclass(frozen=True)
class Standing:
    provider: str
    probes: int
    succeeded: int
    median_latency_ms: float | None
    last: Reading


def record(probes: Iterable["Probe"]) -> None:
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


def history(provider: str | None = None) -> list[Reading]:
    """Oldest first. A line that is not a probe is passed over."""
    readings = filter(None, map(_reading, _lines()))
    return [reading for reading in readings if provider in (None, reading.provider)]


def broken_lines() -> int:
    return sum(_reading(line) is None for line in _lines() if line.strip())


def standings(readings: list[Reading]) -> list[Standing]:
    found = []
    for provider in sorted({reading.provider for reading in readings}):
        own = [reading for reading in readings if reading.provider == provider]
        latencies = [r.latency_ms for r in own if r.ok and r.latency_ms is not None]
        typical = median(latencies) if latencies else None
        found.append(Standing(provider, len(own), sum(r.ok for r in own), typical, own[-1]))
    return found


def _reading(line: bytes) -> Reading | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not shapes.fits(entry, _SHAPE):
        return None
    latency = entry["latencyMs"] if shapes.NUMBER.holds(entry.get("latencyMs")) else None
    error = masking.redact(str(entry["error"])) if entry.get("error") else None
    return Reading(entry["at"], entry["provider"], entry["ok"], latency, error)


def _lines() -> list[bytes]:
    try:
        return (home.state_dir() / "health.jsonl").read_bytes().splitlines()
    except FileNotFoundError:
        return []
