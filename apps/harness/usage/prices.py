"""What requests cost by the prices in models.json, added up by model and quarter of an hour.

Every time zone starts its day on a quarter, so one tally serves them all.
"""

from array import array
from collections.abc import Set
from typing import Any, Required

from apps.harness.files import validation
from apps.harness.files.schema import PRICES
from apps.harness.files.validation import Name, Number, Object, Price, list_of, record
from apps.harness.usage import prices
from apps.harness.usage.logs import Log

#: A `cost` of models.json by provider and model.
Prices = dict[str, dict[str, dict[str, Any]]]

_RATES = dict.fromkeys(PRICES, Price)
_COST = record(**_RATES, tiers=list_of(record(inputTokensAbove=Required[Number], **_RATES)))
_PRICED = record(id=Required[Name], cost=Required[Object])


def collect(models_json: dict[str, Any]) -> Prices:
    """Every price that can be read, even from a file that pi would reject."""
    prices: Prices = {}
    for provider, entry in _members(models_json, "providers"):
        listed = entry.get("models") if isinstance(entry.get("models"), list) else []
        costs = {m["id"]: m["cost"] for m in listed if validation.fits(m, _PRICED)}  # type: ignore[union-attr]
        for model, override in _members(entry, "modelOverrides"):
            if isinstance(override.get("cost"), dict):
                costs[model] = costs.get(model, {}) | override["cost"]
        if usable := {model: cost for model, cost in costs.items() if validation.fits(cost, _COST)}:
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


QUARTER = 900

#: Records, input, output, cache read, cache write, dollars, and the records with no known price.
Sums = list[Any]
#: The quarter, the provider, the model and their sums.
QuarterTotals = list[tuple[int, str, str, Sums]]


def tally(log: Log, identities: bytes, counted: Set[int], known: prices.Prices) -> QuarterTotals:
    """Leaves out the records whose identities are `counted` elsewhere, and repeats."""
    # A gateway may answer under a dated name that models.json does not have.
    costs = [
        known.get(provider, {}).get(answered) or known.get(provider, {}).get(asked)
        for provider, answered, asked in log.models
    ]
    seen = set(counted)
    groups: dict[tuple[int, int], Sums] = {}
    for identity, usage in zip(array("q", identities), log.records, strict=True):
        if identity in seen:
            continue
        seen.add(identity)
        seconds, model, fresh, output, read, written, cost = usage
        if cost is None:
            cost = prices.compute(costs[model], (fresh, output, read, written))
        if (sums := groups.get(key := (seconds // QUARTER, model))) is None:
            sums = groups[key] = [0, 0, 0, 0, 0, 0.0, 0]
        sums[0] += 1
        sums[1] += fresh
        sums[2] += output
        sums[3] += read
        sums[4] += written
        if cost is None:
            sums[6] += 1
        else:
            sums[5] += cost
    return [(quarter, *log.models[model][:2], sums) for (quarter, model), sums in groups.items()]
