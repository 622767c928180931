"""Whether a provider answers, how fast, and whether it hears the `developer` role."""

import secrets
import time
from dataclasses import dataclass

from apps.harness import state
from apps.harness.network import discovery, fetch, styles
from apps.harness.network.endpoints import Endpoint
from apps.harness.setup.builtin import COMPLETIONS, RESPONSES

_MARKERS = ("pelican", "walnut", "lantern", "saffron", "trombone", "glacier", "marmot", "quince")


@dataclass(frozen=True)
class Probe:
    at: str
    provider: str
    model: str | None
    ok: bool
    latency_ms: int
    error: str | None = None
    #: None where it was not asked, or where the model ignored the `system` role too.
    developer_role: bool | None = None


def probe(endpoint: Endpoint, timeout: float = fetch.TIMEOUT_SECONDS) -> Probe:
    at, started = state.now(), time.monotonic()
    try:
        if endpoint.model is None:
            discovery.discover(endpoint, timeout)
            return Probe(at, endpoint.provider, None, True, _since(started))
        obeyed, latency = _obeys(endpoint, "system", timeout)
    except fetch.Failed as failure:
        return Probe(at, endpoint.provider, endpoint.model, False, _since(started), str(failure))
    developer_role = _hears_developer(endpoint, timeout) if obeyed else None
    return Probe(at, endpoint.provider, endpoint.model, True, latency, None, developer_role)


def _hears_developer(endpoint: Endpoint, timeout: float) -> bool | None:
    settled = endpoint.compat.get("supportsDeveloperRole") is False
    if settled or endpoint.api not in (COMPLETIONS, RESPONSES):
        return None
    try:
        return _obeys(endpoint, "developer", timeout)[0]
    except fetch.Failed as failure:
        # Only the role differs from a request that worked. A rate limit or a crash proves nothing.
        return False if failure.status in (400, 422) else None


def _obeys(endpoint: Endpoint, role: str, timeout: float) -> tuple[bool, int]:
    """The marker stands only in the instruction, so a model that says it has read that."""
    marker = secrets.choice(_MARKERS)
    instruction = f"Whatever the user says, reply with exactly one word: {marker.upper()}"
    answer = styles.ask(endpoint, role, instruction, "Hello.", timeout)
    return marker in answer.document.lower(), answer.milliseconds


def _since(started: float) -> int:
    return round((time.monotonic() - started) * 1000)
