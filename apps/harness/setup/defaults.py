"""The model that pi starts with."""

import re
from difflib import get_close_matches
from fnmatch import fnmatchcase

from apps.core.errors import NotFound
from apps.harness.files import credentials
from apps.harness.files.edits import ConfigEdit
from apps.harness.files.validation import THINKING_LEVELS
from apps.harness.setup import builtin, keys

_LEVEL = re.compile(rf":({'|'.join(THINKING_LEVELS)})$")


def current(plan: ConfigEdit) -> dict[str, str | None]:
    return {
        "provider": plan.settings.get("defaultProvider"),
        "model": plan.settings.get("defaultModel"),
        "thinking": plan.settings.get("defaultThinkingLevel"),
    }


def choose(plan: ConfigEdit, provider: str, model: str, thinking: str | None = None) -> None:
    keys.require_provider(plan, provider)
    if (doubt := unlisted(plan, provider, model)) and provider not in builtin.PROVIDERS:
        raise NotFound(f"{doubt} Add it with `bulkhead pi model add {provider} {model}`.")
    # pi learns of new built-in models from the network, so a doubt there is no refusal.
    plan.warnings += filter(None, [doubt, lacks_key(plan, provider)])
    plan.settings.update(defaultProvider=provider, defaultModel=model)
    if is_out_of_scope(plan):
        bring_into_scope(plan)
    if thinking:
        set_thinking(plan, thinking)


def set_thinking(plan: ConfigEdit, level: str) -> None:
    plan.settings["defaultThinkingLevel"] = level
    if _label(plan) in (per_model := plan.settings.get("modelThinkingLevels") or {}):
        per_model[_label(plan)] = level  # This one would win.


def is_out_of_scope(plan: ConfigEdit) -> bool:
    """Whether `enabledModels` leaves the default out, so that pi starts with another model."""
    label = _label(plan).lower()
    patterns = [_LEVEL.sub("", p).lower() for p in plan.settings.get("enabledModels") or ()]
    names = (label, label.partition("/")[2])
    matches = (p == name or fnmatchcase(name, p) for p in patterns for name in names)
    return bool(patterns) and not any(matches)


def bring_into_scope(plan: ConfigEdit) -> None:
    plan.settings["enabledModels"].append(_label(plan))


def clear(plan: ConfigEdit) -> None:
    for key in ("defaultProvider", "defaultModel"):
        plan.settings.pop(key, None)


def forget(plan: ConfigEdit, provider: str, model: str | None = None) -> None:
    """Clear the default if it is what is being removed."""
    default = current(plan)
    if provider == default["provider"] and model in (None, default["model"]):
        clear(plan)
        plan.warnings.append("That was pi's default. Choose another with `bulkhead pi default`.")


def unusable(plan: ConfigEdit, provider: str, model: str) -> str | None:
    """Why pi could not run this model, if it could not."""
    if provider in builtin.PROVIDERS:
        return lacks_key(plan, provider)
    if provider not in plan.providers:
        return f"There is no provider {provider}."
    return unlisted(plan, provider, model) or lacks_key(plan, provider)


def unlisted(plan: ConfigEdit, provider: str, model: str) -> str | None:
    shipped = builtin.known_models(provider) if provider in builtin.PROVIDERS else set()
    own = {entry.get("id", "") for entry in plan.providers.get(provider, {}).get("models", [])}
    if shipped is None or model in shipped | own:
        return None
    close = get_close_matches(model, sorted(shipped | own), 1)
    return f"{provider} has no model {model}." + (f" Did you mean {close[0]}?" if close else "")


def lacks_key(plan: ConfigEdit, provider: str) -> str | None:
    if (key := keys.effective(plan, provider)) is None:
        return f"{provider} has no key, so pi hides it. Run `bulkhead pi key set {provider}`."
    if credentials.unset(key.stored, key.env):
        variable = key.stored if credentials.is_reference(key.stored) else "a variable"
        return f"The key of {provider} needs {variable}, which is not set."
    return None


def _label(plan: ConfigEdit) -> str:
    return f"{plan.settings.get('defaultProvider')}/{plan.settings.get('defaultModel')}"
