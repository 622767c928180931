"""The way from nothing to a working model, and the record of how far the user has come."""

from typing import Any, NamedTuple

from apps.core.errors import Refusal
from apps.harness import health
from apps.harness.files import state
from apps.harness.files.edits import ConfigEdit
from apps.harness.network import endpoints
from apps.harness.network.probe import ProviderProbe, probe
from apps.harness.setup import builtin, defaults, models, providers

ROUTES = ("cloud", "local", "gateway")


class Preset(NamedTuple):
    """A preset named like a built-in provider needs no address, since pi knows it."""

    route: str
    url: str = ""


PRESETS = {
    **dict.fromkeys(("anthropic", "openai", "google", "deepseek", "groq", "xai"), Preset("cloud")),
    "ollama": Preset("local", "http://127.0.0.1:11434/v1"),
    "lm-studio": Preset("local", "http://127.0.0.1:1234/v1"),
    "llama-server": Preset("local", "http://127.0.0.1:8080/v1"),
    "vllm": Preset("local", "http://127.0.0.1:8000/v1"),
    "openrouter": Preset("gateway"),
    "vercel-ai-gateway": Preset("gateway"),
    "litellm": Preset("gateway", "http://127.0.0.1:4000/v1"),
    "custom": Preset("gateway"),
}


def status() -> dict[str, Any]:
    saved = state.read("onboarding.json")
    return {
        "status": saved.get("status", "completed" if saved.get("done") else "not_started"),
        "reason": saved.get("blockedReason") or saved.get("deferredReason"),
        "completed_steps": saved.get("completedSteps", []),
        "answers": saved.get("answers", {}),
    }


def mark(status: str, reason: str | None = None) -> None:
    with state.editing("onboarding.json") as saved:
        saved.pop("blockedReason", None)
        saved.pop("deferredReason", None)
        saved.update(done=status == "completed", status=status)
        saved.update({f"{status}Reason": reason} if reason else {})


def advance(step: str, **answers: str | None) -> None:
    """Record a step with its answers, which never include a key."""
    with state.editing("onboarding.json") as saved:
        saved["completedSteps"] = list(dict.fromkeys([*saved.get("completedSteps", []), step]))
        saved.setdefault("answers", {}).update({k: v for k, v in answers.items() if v})


def resume(given: dict[str, str], *, restart: bool = False) -> dict[str, str]:
    """The answers to go on with. Another route or preset drops what was said about the last."""
    if "preset" in given:
        if given["preset"] not in PRESETS:
            raise Refusal(
                f"There is no preset {given['preset']}. Choose from {', '.join(PRESETS)}."
            )
        given = given | {"route": PRESETS[given["preset"]].route}
    if given.get("route", ROUTES[0]) not in ROUTES:
        raise Refusal(f"There is no route {given['route']}. Choose from {', '.join(ROUTES)}.")
    with state.editing("onboarding.json") as saved:
        earlier = saved.get("answers", {})
        changed = {question for question in given if given[question] != earlier.get(question)}
        if restart or changed & {"route", "preset"}:
            saved.update(completedSteps=[], answers={})
        elif changed:
            steps = saved.get("completedSteps", [])
            saved["completedSteps"] = [step for step in steps if step not in ("probe", "write")]
        return dict(saved.get("answers", {}) | given)


def place_provider(plan: ConfigEdit, name: str, url: str | None, api: str | None) -> None:
    if name in plan.providers or name in builtin.PROVIDERS:
        providers.change(plan, name, url=url, api=api)
    else:
        providers.add(plan, name, url or "", api)


def try_model(plan: ConfigEdit, provider: str, model: str, fields: dict[str, Any]) -> ProviderProbe:
    """Make the model the plan's default, and see that it answers before anything is written."""
    listed = {
        entry.get("id"): entry for entry in plan.providers.get(provider, {}).get("models", [])
    }
    if provider not in builtin.PROVIDERS and model not in listed:
        models.add(plan, provider, model, fields)
    defaults.choose(plan, provider, model)
    result = probe(endpoints.require(plan, provider, listed.get(model, {"id": model})))
    health.append([result])
    if not result.ok:
        raise Refusal(f"{provider}/{model} did not answer: {result.error}.")
    if result.developer_role is False:
        providers.set_developer_role(plan, provider, False)
    return result
