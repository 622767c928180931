"""Keys: a built-in provider's go to auth.json, and a custom one's to models.json."""

import os
from dataclasses import dataclass, field

from apps.core.errors import NotFound
from apps.harness.files import credentials
from apps.harness.files.edits import ConfigEdit
from apps.harness.files.schema import AUTH, MODELS
from apps.harness.setup import builtin

#: pi hides a provider that has no key, even if its server wants none.
PLACEHOLDER = "none"


@dataclass(frozen=True)
class Key:
    place: str
    stored: str = field(repr=False)  #: As written. Empty where pi signs in some other way.
    env: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def description(self) -> str:
        if credentials.is_command(self.stored):
            return "command"
        if credentials.is_reference(self.stored):
            return self.stored + (" (not set)" if credentials.unset(self.stored, self.env) else "")
        return "stored" if self.stored else "login"


def effective(plan: ConfigEdit, provider: str) -> Key | None:
    """The key that pi would use."""
    if (entry := plan.auth.get(provider)) is not None:
        return Key(AUTH, entry.get("key", ""), entry.get("env", {}))
    if stored := plan.providers.get(provider, {}).get("apiKey"):
        return Key(MODELS, stored)
    known = builtin.PROVIDERS.get(provider)
    if known and os.environ.get(known.variable):
        return Key("environment", f"${known.variable}")
    if any(map(os.environ.get, builtin.OTHER_VARIABLES.get(provider, ()))):
        return Key("environment", "")
    return None


def require_provider(plan: ConfigEdit, provider: str) -> None:
    if provider not in plan.providers and provider not in builtin.PROVIDERS:
        raise NotFound(
            f"There is no provider {provider}. `bulkhead pi provider list` shows yours, and "
            f"`bulkhead pi provider add {provider} --url URL` adds it."
        )


def store(plan: ConfigEdit, provider: str, stored: str) -> None:
    """`stored` is in pi's notation: see `references.for_secret` and `for_variable`."""
    require_provider(plan, provider)
    credentials.refuse_command(stored)
    if provider not in builtin.PROVIDERS:
        plan.providers[provider]["apiKey"] = stored
        if plan.auth.pop(provider, None) is not None:
            plan.warnings.append(f"The entry for {provider} in auth.json would win, so it goes.")
        return
    if plan.auth.get(provider, {}).get("type") == "oauth":
        plan.warnings.append(f"The key replaces your login to {provider}.")
        plan.auth[provider] = {}
    plan.auth.setdefault(provider, {}).update(type="api_key", key=stored)


def remove(plan: ConfigEdit, provider: str) -> None:
    entry = plan.providers.get(provider, {})
    if plan.auth.pop(provider, None) is None and "apiKey" not in entry:
        raise NotFound(f"No key is stored for {provider}. `bulkhead pi key list` shows them.")
    if entry.pop("apiKey", None) is not None and not entry:
        del plan.providers[provider]


def listing(plan: ConfigEdit) -> list[dict[str, str]]:
    rows = []
    for provider in sorted({*plan.auth, *plan.providers, *builtin.PROVIDERS}):
        keys = {"key": effective(plan, provider)}
        for name, value in plan.providers.get(provider, {}).get("headers", {}).items():
            if credentials.is_secret_header(name):
                keys[f"header {name}"] = Key(MODELS, value)
        rows += [
            {"provider": provider, "kind": kind, "place": key.place, "value": key.description}
            for kind, key in keys.items()
            if key
        ]
    return rows
