"""Prices and context sizes from the models.dev catalog."""

from typing import Any, Required

from apps.core.errors import NotFound
from apps.harness.files import validation
from apps.harness.files.edits import ConfigEdit
from apps.harness.files.validation import Count, Object, Price, record
from apps.harness.network import fetch
from apps.harness.setup import addresses, keys, models

URL = "https://models.dev/api.json"
_FILE = "catalog-cache.json"
_PRICES = {
    "input": "input",
    "output": "output",
    "cacheRead": "cache_read",
    "cacheWrite": "cache_write",
}
_Listing = record(models=Required[dict[str, Object]])
_SIZES = {"contextWindow": "context", "maxTokens": "output"}

#: By provider: `{api, models: {id: fields under pi's names}}`.
Catalog = dict[str, dict[str, Any]]


def load(url: str | None = None, *, refresh: bool = False) -> fetch.Cached:
    return fetch.cached(_FILE, url or fetch.last_url(_FILE) or URL, _digest, refresh=refresh)


def search(catalog: Catalog, text: str) -> list[dict[str, Any]]:
    return [
        {
            "provider": provider,
            "id": model,
            "context_window": fields.get("contextWindow"),
            "input_price": fields.get("cost", {}).get("input"),
            "output_price": fields.get("cost", {}).get("output"),
        }
        for provider, entry in catalog.items()
        for model, fields in entry["models"].items()
        if text.lower() in f"{provider}/{model}".lower()
    ]


def fill(
    plan: ConfigEdit, catalog: Catalog, only: str | None = None, source: str | None = None
) -> None:
    """Give models the prices and sizes that they lack. What is written already stays."""
    if only:
        keys.require_provider(plan, only)
    if source and source not in catalog:
        raise NotFound(f"The catalog has no provider {source}. Try `bulkhead pi catalog search`.")
    for name, entry in plan.providers.items():
        for model in entry.get("models", []) if only in (None, name) else ():
            if not {"cost", *_SIZES} <= model.keys():
                _fill_model(plan, name, model, _offers(catalog, name, entry, model, source))


def _offers(
    catalog: Catalog, name: str, entry: dict[str, Any], model: dict[str, Any], source: str | None
) -> list[dict[str, Any]]:
    """What the model's own provider lists, or else what every provider of that model lists."""
    url = entry.get("baseUrl", "").rstrip("/")
    local = addresses.is_loopback(url)
    same_url = (
        key for key, listed in catalog.items() if url and not local and listed["api"] == url
    )
    own = source or next(same_url, name if name in catalog else None)
    listings = [catalog[own]] if own else catalog.values()
    offers = [e["models"][model["id"]] for e in listings if model.get("id") in e["models"]]
    # Another provider's price says nothing about a model that runs on this machine.
    return (
        [{k: v for k, v in o.items() if k != "cost"} for o in offers]
        if local and not own
        else offers
    )


def _fill_model(
    plan: ConfigEdit, name: str, model: dict[str, Any], offers: list[dict[str, Any]]
) -> None:
    label = f"{name}/{model.get('id')}"
    if not offers:
        plan.warnings.append(f"The catalog does not list {label}.")
    for field in (*_SIZES, "cost"):
        values = [offer[field] for offer in offers if field in offer]
        if not values or field in model:
            continue
        if all(value == values[0] for value in values):
            model[field] = values[0]
        else:
            plan.warnings.append(
                f"Providers differ on the {field} of {label}. Name one with --from."
            )


def _digest(document: Any) -> Catalog:
    entries = document.items() if isinstance(document, dict) else ()
    catalog = {
        name: {
            "api": str(entry.get("api") or "").rstrip("/"),
            "models": {model: _fields(facts) for model, facts in entry["models"].items()},
        }
        for name, entry in entries
        if validation.fits(entry, _Listing)
    }
    if not catalog:
        raise fetch.FetchFailed("the answer is not a catalog in the form of models.dev")
    return catalog


def _fields(facts: dict[str, Any]) -> dict[str, Any]:
    fields = _renamed(facts.get("limit"), _SIZES, Count)
    if cost := _rates(facts.get("cost")):
        if long := _rates(facts["cost"].get("context_over_200k")):
            cost["tiers"] = [{"inputTokensAbove": 200_000, **long}]
        fields["cost"] = cost
    return fields


def _rates(cost: Any) -> dict[str, Any]:
    rates = _renamed(cost, _PRICES, Price)
    return models.complete_cost(rates) if {"input", "output"} <= rates.keys() else {}


def _renamed(facts: Any, names: dict[str, str], kind: Any) -> dict[str, Any]:
    known = facts if isinstance(facts, dict) else {}
    return {
        ours: known[theirs]
        for ours, theirs in names.items()
        if validation.fits(known.get(theirs), kind)
    }
