"""The smallest question in each of the four API styles, and the text of its answer."""

from typing import Any
from urllib.parse import quote

from apps.harness.network import fetch
from apps.harness.network.endpoints import Endpoint
from apps.harness.setup.builtin import ANTHROPIC, COMPLETIONS, GOOGLE, RESPONSES

# Room for a reasoning model to think before it says one word.
_MAX_TOKENS = 512
_TEXT_AT = {
    COMPLETIONS: ("choices", "message", "content"),
    RESPONSES: ("output", "content"),
    ANTHROPIC: ("content",),
    GOOGLE: ("candidates", "content", "parts"),
}


def ask(
    endpoint: Endpoint, role: str, instruction: str, question: str, timeout: float
) -> fetch.Answer:
    """The answer's document is the model's text. Only OpenAI's styles have a choice of `role`."""
    path, body = _request(endpoint, role, instruction, question)
    answer = fetch.request(
        endpoint.base_url + path, headers=endpoint.headers, body=body, timeout=timeout
    )
    steps = _TEXT_AT[endpoint.api]
    if not isinstance(answer.document, dict) or steps[0] not in answer.document:
        raise fetch.Failed(f"the answer is not in the style of {endpoint.api}")
    return fetch.Answer(_text(answer.document, steps), answer.milliseconds)


def _request(endpoint: Endpoint, role: str, instruction: str, question: str) -> tuple[str, Any]:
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
