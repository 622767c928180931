"""Asking a provider which models it has."""

from collections.abc import Iterator
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any, Required
from urllib.parse import urlencode

from apps.core.errors import NotFound, Refusal
from apps.harness.files import validation
from apps.harness.files.edits import ConfigEdit
from apps.harness.files.validation import Count, Name, Object, Price, record
from apps.harness.network import endpoints, fetch
from apps.harness.network.endpoints import ProviderEndpoint
from apps.harness.setup import builtin, models
from apps.harness.setup.builtin import ANTHROPIC, GOOGLE

MAX_PAGES = 50

_SIZES = {
    "contextWindow": (
        "context_length",
        "context_window",
        "max_model_len",
        "max_input_tokens",
        "inputTokenLimit",
    ),
    "maxTokens": ("max_completion_tokens", "max_output_tokens", "outputTokenLimit"),
}
_PRICES = {
    "input": "prompt",
    "output": "completion",
    "cacheRead": "input_cache_read",
    "cacheWrite": "input_cache_write",
}


def offered(plan: ConfigEdit, provider: str) -> dict[str, dict[str, Any]]:
    try:
        return discover(endpoints.require(plan, provider))
    except fetch.FetchFailed as failure:
        raise Refusal(
            f"{provider} did not list its models: {failure}. Check its address and key, or name "
            "the model yourself."
        ) from None


def add_offered(plan: ConfigEdit, provider: str, patterns: list[str]) -> list[str]:
    """Add the models that match a pattern and that pi does not have. Returns their ids."""
    found = offered(plan, provider)
    matching = [model for model in found if any(fnmatchcase(model, p) for p in patterns)]
    if not matching:
        examples = f" It has {', '.join(list(found)[:5])}." if found else ""
        raise NotFound(
            f"{provider} offers no model that matches {' or '.join(patterns)}.{examples}"
        )
    listed = {entry.get("id") for entry in plan.providers.get(provider, {}).get("models", [])}
    listed |= builtin.known_models(provider) or set()
    added = [model for model in matching if model not in listed]
    for model in added:
        models.add(plan, provider, model, found[model])
    return added


def discover(
    endpoint: ProviderEndpoint, timeout: float = fetch.TIMEOUT_SECONDS
) -> dict[str, dict[str, Any]]:
    """Each model's id, with what the provider says of it under pi's names."""
    found = {}
    for entry in _entries(endpoint, timeout):
        name = entry.get("id") or str(entry.get("name", "")).removeprefix("models/")
        methods = entry.get("supportedGenerationMethods")
        chats = not (methods and isinstance(methods, list)) or "generateContent" in methods
        if chats and validation.fits(name, Name):
            found[name] = _fields(entry)
    return found


def _entries(endpoint: ProviderEndpoint, timeout: float) -> Iterator[dict[str, Any]]:
    url = endpoint.base_url + ("/v1/models" if endpoint.api == ANTHROPIC else "/models")
    key, query = "models" if endpoint.api == GOOGLE else "data", ""
    for _ in range(MAX_PAGES):
        page = fetch.request(url + query, headers=endpoint.headers, timeout=timeout).document
        page = {key: page} if isinstance(page, list) else page
        # Ollama says null while it has no models.
        if not validation.fits(page, record(**{key: Required[list[Object] | None]})):
            raise fetch.FetchFailed("the answer is not a list of models")
        yield from page[key] or ()
        if page.get("nextPageToken"):
            query = "?" + urlencode({"pageToken": page["nextPageToken"]})
        elif page.get("has_more") and page.get("last_id"):
            query = "?" + urlencode({"after_id": page["last_id"]})
        else:
            return
    raise fetch.FetchFailed(f"the list of models has more than {MAX_PAGES} pages")


def _fields(entry: dict[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {
        field: entry[name]
        for field, names in _SIZES.items()
        for name in names
        if validation.fits(entry.get(name), Count)
    }
    return fields | ({"cost": cost} if (cost := _cost(entry.get("pricing"))) else {})


def _cost(pricing: Any) -> dict[str, Any] | None:
    """OpenRouter's prices are dollars per token, as text, and negative where they vary."""
    if not validation.fits(pricing, record(**dict.fromkeys(_PRICES.values(), str))):
        return None
    try:
        named = {
            field: Decimal(pricing[name]) for field, name in _PRICES.items() if name in pricing
        }
        cost = {field: float(price * 10**6) for field, price in named.items()}
    except ArithmeticError:
        return None
    sound = {"input", "output"} <= cost.keys() and validation.fits(cost, dict[str, Price])
    return models.complete_cost(cost) if sound else None
