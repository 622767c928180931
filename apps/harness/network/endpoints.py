"""Where a provider's requests go, and with which credentials."""

from dataclasses import dataclass, field
from typing import Any

from apps.core.errors import Refusal
from apps.harness.files import credentials
from apps.harness.files.edits import ConfigEdit
from apps.harness.setup import addresses, builtin, keys
from apps.harness.setup.builtin import ANTHROPIC, GOOGLE, RESPONSES


@dataclass(frozen=True)
class ProviderEndpoint:
    provider: str
    api: str
    base_url: str
    headers: dict[str, str] = field(repr=False)
    model: str | None = None
    reasoning: bool = False
    compat: dict[str, Any] = field(default_factory=dict)

    @property
    def is_openai(self) -> bool:
        return addresses.origin(self.base_url) == "https://api.openai.com:443"

    @property
    def gets_developer_role(self) -> bool:
        """Whether pi sends this model its instructions as `developer`."""
        usual = self.api == RESPONSES or self.is_openai
        return self.reasoning and bool(self.compat.get("supportsDeveloperRole", usual))


def representatives(plan: ConfigEdit, provider: str) -> list[dict[str, Any]]:
    """One model for each API and address of the provider: the default, or else one that reasons."""
    entry = plan.providers.get(provider, {})
    is_default = plan.settings.get("defaultProvider") == provider
    default = plan.settings.get("defaultModel") if is_default else None
    models = [model for model in entry.get("models", []) if model.get("id")]
    chosen: dict[tuple[Any, Any], dict[str, Any]] = {}
    for model in sorted(models, key=lambda m: (m["id"] != default, not m.get("reasoning"))):
        settings = entry | model
        chosen.setdefault((settings.get("api"), settings.get("baseUrl")), model)
    if not chosen and default and provider in builtin.PROVIDERS:
        return [{"id": default}]
    return list(chosen.values()) or [{}]


def require(
    plan: ConfigEdit, provider: str, model: dict[str, Any] | None = None
) -> ProviderEndpoint:
    keys.require_provider(plan, provider)
    try:
        return resolve(plan, provider, model)
    except Refusal as reason:
        raise Refusal(f"{provider} can't be called: {reason}.") from None


def resolve(
    plan: ConfigEdit, provider: str, model: dict[str, Any] | None = None
) -> ProviderEndpoint:
    """A refusal's message is a clause that says why the provider can't be called."""
    entry, model = plan.providers.get(provider, {}), model or {}
    known = builtin.PROVIDERS.get(provider, builtin.Builtin())
    api = model.get("api") or entry.get("api") or known.api
    url = model.get("baseUrl") or entry.get("baseUrl") or known.base_url
    if api not in builtin.STYLES:
        raise Refusal("the harness does not speak its API")
    if addresses.origin(url) is None:
        raise Refusal("it has no usable baseUrl")
    policy = entry.get("credentialPolicy")
    authorized = policy.get("authorizedOrigin") if isinstance(policy, dict) else None
    own = addresses.origin(str(authorized or entry.get("baseUrl") or known.base_url or url))
    if addresses.origin(url) != own:
        raise Refusal(f"its key belongs to {own}, and is not sent to {addresses.origin(url)}")
    return ProviderEndpoint(
        provider=provider,
        api=api,
        base_url=url.rstrip("/"),
        headers=_headers(plan, provider, api, entry.get("headers", {}) | model.get("headers", {})),
        model=model.get("id"),
        reasoning=bool(model.get("reasoning")),
        compat=entry.get("compat", {}) | model.get("compat", {}),
    )


def _headers(plan: ConfigEdit, provider: str, api: str, written: dict[str, str]) -> dict[str, str]:
    headers = {"anthropic-version": "2023-06-01"} if api == ANTHROPIC else {}
    key = keys.effective(plan, provider)
    if key and not key.stored:
        raise Refusal("it uses a login, which only pi can renew")
    if key is None and provider in builtin.PROVIDERS:
        raise Refusal("it has no key")
    if key:
        secret = credentials.resolve(key.stored, key.env)
        if name := {ANTHROPIC: "x-api-key", GOOGLE: "x-goog-api-key"}.get(api):
            headers[name] = secret
        if not name or plan.providers.get(provider, {}).get("authHeader"):
            headers["authorization"] = f"Bearer {secret}"
    for name, value in written.items():
        headers[name.lower()] = credentials.resolve(value, key.env if key else None)
    return headers
