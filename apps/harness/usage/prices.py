"""What a request cost, by the prices in models.json."""

from typing import Any

from apps.harness import shapes
from apps.harness.files.schema import PRICES

#: A `cost` of models.json by provider and model.
Prices = dict[str, dict[str, dict[str, Any]]]

_RATES = dict.fromkeys(PRICES, shapes.PRICE)
_COST = {**_RATES, "tiers": [{"inputTokensAbove!": shapes.NUMBER, **_RATES}]}
_PRICED = {"id!": shapes.NAME, "cost!": {}}


def collect(models_json: dict[str, Any]) -> Prices:
    """Every price that can be read, even from a file that pi would reject."""
    prices: Prices = {}
    for provider, entry in _members(models_json, "providers"):
        listed = entry.get("models") if isinstance(entry.get("models"), list) else []
        costs = {m["id"]: m["cost"] for m in listed if shapes.fits(m, _PRICED)}  # type: ignore[union-attr]
        for model, override in _members(entry, "modelOverrides"):
            if isinstance(override.get("cost"), dict):
                costs[model] = costs.get(model, {}) | override["cost"]
        if usable := {model: cost for model, cost in costs.items() if shapes.fits(cost, _COST)}:
            prices[provider] = usable
    return prices


def compute(cost: dict[str, Any] | None, counts: tuple[int, int, int, int]) -> float | None:
    """Dollars for input, output, cache read and cache write, or None if a price is lacking."""
    if cost is None:
        return None if any(counts) else 0.0
    rates, prompt = cost, counts[0] + counts[2] + counts[3]
    if reached := [tier for tier in cost.get("tiers", ()) if prompt > tier["inputTokensAbove"]]:
        rates = max(reached, key=lambda tier: tier["inputTokensAbove"])
    try:
        return (
            float(sum(rates[name] * n for name, n in zip(PRICES, counts, strict=True) if n)) / 1e6
        )
    except KeyError:
        return None


def _members(holder: dict[str, Any], key: str) -> list[tuple[str, dict[str, Any]]]:
    members = holder[key].items() if isinstance(holder.get(key), dict) else ()
    return [(name, member) for name, member in members if isinstance(member, dict)]
