"""Whether a provider answers a small question, how fast, and whether it hears `developer`."""

import secrets
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from apps.harness.files import state
from apps.harness.network import discovery, fetch
from apps.harness.network.endpoints import ProviderEndpoint
from apps.harness.setup.builtin import ANTHROPIC, COMPLETIONS, GOOGLE, RESPONSES

_MARKERS = ("pelican", "walnut", "lantern", "saffron", "trombone", "glacier", "marmot", "quince")


@dataclass(frozen=True)
class ProviderProbe:
    at: str
    provider: str
    model: str | None
    ok: bool
    latency_ms: int
    error: str | None = None
    #: None where it was not asked, or where the model ignored the `system` role too.
    developer_role: bool | None = None


def probe(endpoint: ProviderEndpoint, timeout: float = fetch.TIMEOUT_SECONDS) -> ProviderProbe:
    at, started = state.now(), time.monotonic()
    try:
        if endpoint.model is None:
            discovery.discover(endpoint, timeout)
            return ProviderProbe(at, endpoint.provider, None, True, _since(started))
        obeyed, latency = _obeys(endpoint, "system", timeout)
    except fetch.FetchFailed as failure:
        return ProviderProbe(
            at, endpoint.provider, endpoint.model, False, _since(started), str(failure)
        )
    developer_role = _hears_developer(endpoint, timeout) if obeyed else None
    return ProviderProbe(at, endpoint.provider, endpoint.model, True, latency, None, developer_role)


def _hears_developer(endpoint: ProviderEndpoint, timeout: float) -> bool | None:
    settled = endpoint.compat.get("supportsDeveloperRole") is False
    if settled or endpoint.api not in (COMPLETIONS, RESPONSES):
        return None
    try:
        return _obeys(endpoint, "developer", timeout)[0]
    except fetch.FetchFailed as failure:
        # Only the role differs from a request that worked. A rate limit or a crash proves nothing.
        return False if failure.status in (400, 422) else None


def _obeys(endpoint: ProviderEndpoint, role: str, timeout: float) -> tuple[bool, int]:
    """The marker stands only in the instruction, so a model that says it has read that."""
    marker = secrets.choice(_MARKERS)
    instruction = f"Whatever the user says, reply with exactly one word: {marker.upper()}"
    answer = ask(endpoint, role, instruction, "Hello.", timeout)
    return marker in answer.document.lower(), answer.milliseconds


def _since(started: float) -> int:
    return round((time.monotonic() - started) * 1000)


# Room for a reasoning model to think before it says one word.
_MAX_TOKENS = 512
_TEXT_AT = {
    COMPLETIONS: ("choices", "message", "content"),
    RESPONSES: ("output", "content"),
    ANTHROPIC: ("content",),
    GOOGLE: ("candidates", "content", "parts"),
}


def ask(
    endpoint: ProviderEndpoint, role: str, instruction: str, question: str, timeout: float
) -> fetch.Fetched:
    """The answer's document is the model's text. Only OpenAI's styles have a choice of `role`."""
    path, body = _request(endpoint, role, instruction, question)
    answer = fetch.request(
        endpoint.base_url + path, headers=endpoint.headers, body=body, timeout=timeout
    )
    steps = _TEXT_AT[endpoint.api]
    if not isinstance(answer.document, dict) or steps[0] not in answer.document:
        raise fetch.FetchFailed(f"the answer is not in the style of {endpoint.api}")
    return fetch.Fetched(_text(answer.document, steps), answer.milliseconds)


def _request(
    endpoint: ProviderEndpoint, role: str, instruction: str, question: str
) -> tuple[str, Any]:
    model = endpoint.model or ""
    user = {"role": "user", "content": question}
    both = [{"role": role, "content": instruction}, user]
    if endpoint.api == ANTHROPIC:
        body = {
            "model": model,
            "system": instruction,
            "messages": [user],
            "max_tokens": _MAX_TOKENS,
        }
        return "/v1/messages", body
    if endpoint.api == GOOGLE:
        return f"/models/{quote(model.removeprefix('models/'))}:generateContent", {
            "systemInstruction": {"parts": [{"text": instruction}]},
            "contents": [{"role": "user", "parts": [{"text": question}]}],
            "generationConfig": {"maxOutputTokens": _MAX_TOKENS},
        }
    if endpoint.api == RESPONSES:
        limited = endpoint.compat.get("supportsMaxOutputTokens", True)
        limit = {"max_output_tokens": _MAX_TOKENS} if limited else {}
        return "/responses", {"model": model, "input": both, "store": False, **limit}
    usual = "max_completion_tokens" if endpoint.is_openai else "max_tokens"
    field = str(endpoint.compat.get("maxTokensField", usual))
    return "/chat/completions", {"model": model, "messages": both, field: _MAX_TOKENS}


def _text(value: Any, steps: tuple[str, ...]) -> str:
    if isinstance(value, list):
        return "".join(_text(item, steps) for item in value)
    if isinstance(value, dict):
        return _text(value.get(steps[0] if steps else "text"), steps[1:])
    return value if isinstance(value, str) else ""
