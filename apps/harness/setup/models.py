"""Adding, changing and removing a provider's models."""

from typing import Any

from apps.core.errors import NotFound, Refusal
from apps.harness.files.edits import ConfigEdit
from apps.harness.setup import builtin, defaults, keys


def add(plan: ConfigEdit, provider: str, model: str, fields: dict[str, Any]) -> None:
    """`fields` has pi's names. For a model that is there already, this is `change`."""
    keys.require_provider(plan, provider)
    if not model or model != model.strip() or not model.isprintable():
        raise Refusal("A model's id can't be empty, or start or end with a space.")
    if not _matching(plan, provider, model):
        entry: dict[str, Any] = {"id": model}
        if model.endswith(":cloud"):
            entry["_launch"] = True
        plan.provider_entry(provider).setdefault("models", []).append(entry)
    change(plan, provider, model, fields)


def change(plan: ConfigEdit, provider: str, model: str, fields: dict[str, Any]) -> None:
    keys.require_provider(plan, provider)
    if entries := _matching(plan, provider, model):
        entry = entries[-1]
        if "cost" in fields:
            fields = fields | {"cost": complete_cost(entry.get("cost", {}) | fields["cost"])}
    elif provider not in builtin.PROVIDERS:
        raise _unknown(provider, model)
    elif fields:
        entry = plan.provider_entry(provider).setdefault("modelOverrides", {}).setdefault(model, {})
        if "cost" in fields:
            fields = fields | {"cost": entry.get("cost", {}) | fields["cost"]}
    else:
        return
    entry.update(fields)


def complete_cost(cost: dict[str, Any]) -> dict[str, Any]:
    """pi needs all four prices. A cache with no price of its own costs as much as input."""
    if not {"input", "output"} <= cost.keys():
        raise Refusal("A price needs both --input-price and --output-price.")
    return cost | {key: cost.get(key, cost["input"]) for key in ("cacheRead", "cacheWrite")}


def remove(plan: ConfigEdit, provider: str, model: str) -> None:
    entry = plan.providers.get(provider, {})
    overridden = entry.get("modelOverrides", {}).pop(model, None) is not None
    if _matching(plan, provider, model):
        entry["models"] = [kept for kept in entry["models"] if kept.get("id") != model]
        if provider not in builtin.PROVIDERS or defaults.unlisted(plan, provider, model):
            defaults.forget(plan, provider, model)
    elif not overridden:
        raise _unknown(provider, model)
    # pi rejects a provider that says nothing.
    if not any(entry.values()):
        del plan.providers[provider]


def listing(plan: ConfigEdit, only: str | None = None) -> list[dict[str, Any]]:
    if only:
        keys.require_provider(plan, only)
    default = (plan.settings.get("defaultProvider"), plan.settings.get("defaultModel"))
    return [
        {
            "provider": provider,
            "id": model.get("id"),
            "default": (provider, model.get("id")) == default,
            "context_window": model.get("contextWindow"),
            "max_tokens": model.get("maxTokens"),
            "reasoning": model.get("reasoning", False),
            "input_price": model.get("cost", {}).get("input"),
            "output_price": model.get("cost", {}).get("output"),
        }
        for provider, entry in plan.providers.items()
        if only in (None, provider)
        for model in entry.get("models", [])
    ]


def _matching(plan: ConfigEdit, provider: str, model: str) -> list[dict[str, Any]]:
    entries = plan.providers.get(provider, {}).get("models", [])
    return [entry for entry in entries if entry.get("id") == model]


def _unknown(provider: str, model: str) -> NotFound:
    return NotFound(
        f"models.json has no model {model} of {provider}. `bulkhead pi model list` shows them."
    )
