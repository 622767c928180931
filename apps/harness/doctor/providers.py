"""Providers that pi would drop, or call at the wrong address."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from apps.harness.doctor.findings import ERROR, WARNING, Finding
from apps.harness.files.masking import mask_url
from apps.harness.files.plan import Plan
from apps.harness.files.schema import MODELS
from apps.harness.setup import addresses, builtin

_SUBSTANCE = ("models", "baseUrl", "headers", "compat", "modelOverrides", "apiKey", "oauth")


def examine(plan: Plan) -> Iterator[Finding]:
    for name, entry in plan.providers.items():
        yield from _completeness(plan, name, entry)
        yield from _models(name, entry.get("models", []))
        known = builtin.PROVIDERS.get(name, builtin.Builtin())
        api, own = entry.get("api") or known.api, entry.get("baseUrl") or known.base_url
        yield from _endpoint(name, entry, api, own)
        for model in entry.get("models", []):
            label, other_api = f"{name}/{model.get('id')}", model.get("api") or api
            yield from _endpoint(label, model, other_api, own)
            if own and other_api != api and "baseUrl" not in model:
                yield from _ending(label, model, own, other_api)


def _completeness(plan: Plan, name: str, entry: dict[str, Any]) -> Iterator[Finding]:
    if not any(map(entry.get, _SUBSTANCE)) and "authHeader" not in entry:
        message = f"{name} has no address and no models, which pi rejects. Remove it."
        yield Finding(ERROR, MODELS, message, partial(plan.providers.pop, name))
    elif name not in builtin.PROVIDERS:
        models = entry.get("models", [])
        for key, option in (("baseUrl", "--url"), ("api", "--api")):
            if not entry.get(key) and models and not all(model.get(key) for model in models):
                way_out = f"Run `bulkhead pi provider set {name} {option} …`."
                yield Finding(ERROR, MODELS, f"{name} has no {key}, so pi drops it. {way_out}")
        if not models and not entry.get("modelOverrides"):
            way_out = f"Run `bulkhead pi model discover {name}`."
            yield Finding(WARNING, MODELS, f"{name} has no models. {way_out}")


def _models(name: str, models: list[dict[str, Any]]) -> Iterator[Finding]:
    for model_id, count in Counter(model.get("id") for model in models).items():
        if model_id and count > 1:
            message = f"{name}/{model_id} is listed {count} times, and pi uses only the last."
            yield Finding(WARNING, MODELS, message)
    for model in models:
        if model.get("id", "").endswith(":cloud") and "_launch" not in model:
            message = f"{name}/{model['id']} is an Ollama cloud model with no _launch mark. Add it."
            yield Finding(WARNING, MODELS, message, partial(model.update, _launch=True))


def _endpoint(label: str, entry: dict[str, Any], api: str, own: str) -> Iterator[Finding]:
    if entry.get("api") and api not in builtin.APIS:
        message = f"{label} has the api {api}, which pi knows only if an extension adds it."
        yield Finding(WARNING, MODELS, f"{message} The usual ones are {', '.join(builtin.STYLES)}.")
    if not (url := entry.get("baseUrl")):
        return
    if (origin := addresses.origin(url)) is None:
        message = f"The baseUrl of {label} is not a web address. Start it with https:// or http://."
        yield Finding(ERROR, MODELS, message)
        return
    yield from _ending(label, entry, url, api)
    if addresses.is_exposed(url):
        message = f"{label} is called over http://, so the network can read keys and prompts."
        yield Finding(WARNING, MODELS, message)
    if addresses.origin(own) not in (None, origin):
        message = f"{label} has another origin than its provider, and pi sends the key to {origin}."
        yield Finding(WARNING, MODELS, message)


def _ending(label: str, entry: dict[str, Any], url: str, api: str) -> Iterator[Finding]:
    if (right := addresses.corrected(url, api)) != url:
        message = (
            f"The baseUrl of {label} ends in {url.removeprefix(right)}, which pi adds by itself. "
            f"Make it {mask_url(right)}."
        )
        yield Finding(ERROR, MODELS, message, partial(entry.update, baseUrl=right))
