"""Defaults, packages and profiles that name something which is gone."""

import shutil
from collections.abc import Iterator
from functools import partial

from apps.core.errors import Refusal
from apps.harness import state
from apps.harness.doctor.findings import ERROR, INFO, WARNING, Finding
from apps.harness.files.plan import Plan
from apps.harness.files.schema import SETTINGS
from apps.harness.setup import builtin, defaults, packages, profiles, sources
from apps.harness.turns import fallback


def examine(plan: Plan) -> Iterator[Finding]:
    yield from _default(plan)
    for source in packages.listing(plan):
        if (path := sources.local_path(source)) and not path.exists():
            message = f"The package {source} is not there. Restore it, or remove it from pi."
            yield Finding(WARNING, SETTINGS, message, partial(packages.drop, plan, [source]))
    if unreadable := list(_state_files()):
        yield from unreadable
    else:
        yield from _active_profile(plan)
        yield from _interpreter(plan)


def _default(plan: Plan) -> Iterator[Finding]:
    provider, model = plan.settings.get("defaultProvider"), plan.settings.get("defaultModel")
    way_out = "Choose one with `bulkhead pi default PROVIDER MODEL`."
    if provider and provider not in plan.providers and provider not in builtin.PROVIDERS:
        message = f"The default provider {provider} does not exist, unless an extension adds it."
        # Only pi can see what another package registers.
        sure = provider not in plan.auth and packages.listing(plan) == packages.extensions(plan)
        fix = partial(defaults.clear, plan) if sure else None
        yield Finding(ERROR, SETTINGS, f"{message} {way_out}", fix)
    elif not provider or not model:
        if provider or model:
            message = "defaultProvider and defaultModel only work together."
            yield Finding(WARNING, SETTINGS, f"{message} {way_out}")
    elif doubt := defaults.unlisted(plan, provider, model):
        sure = provider not in builtin.PROVIDERS
        fix = partial(defaults.clear, plan) if sure else None
        message = f"The default model is stale: {doubt} {way_out}"
        yield Finding(ERROR if sure else WARNING, SETTINGS, message, fix)
    elif problem := defaults.lacks_key(plan, provider):
        yield Finding(WARNING, SETTINGS, f"pi can't start with its default model. {problem}")
    elif defaults.is_out_of_scope(plan):
        message = f"enabledModels does not name {provider}/{model}, so pi may start with another."
        yield Finding(
            WARNING, SETTINGS, f"{message} Add it.", partial(defaults.bring_into_scope, plan)
        )


def _state_files() -> Iterator[Finding]:
    for name in state.SHAPES:
        try:
            state.read(name)
        except Refusal as refusal:
            yield Finding(ERROR, name, str(refusal))


def _active_profile(plan: Plan) -> Iterator[Finding]:
    if not (active := fallback.status()["profile"]):
        return
    try:
        profile = profiles.find(active)
    except Refusal as refusal:
        yield Finding(WARNING, "fallback.json", f"Fallback is off. {refusal}")
        return
    for doubt in profiles.doubts(plan, profile):
        yield Finding(WARNING, "profiles.json", doubt)
    if not packages.extensions(plan):
        yield Finding(INFO, SETTINGS, "Fallback needs the extension. Run `bulkhead pi install`.")


def _interpreter(plan: Plan) -> Iterator[Finding]:
    python = state.read("extension.json").get("python", "bulkhead")
    if packages.extensions(plan) and not shutil.which(python):
        message = f"The extension can't start {python}. Run `bulkhead pi install`."
        yield Finding(WARNING, "extension.json", message)
