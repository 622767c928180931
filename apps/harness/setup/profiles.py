"""Profiles: named chains of models, of which pi uses the first that works."""

from typing import Any

from apps.core.errors import NotFound, Refusal
from apps.harness.files import state
from apps.harness.files.edits import ConfigEdit
from apps.harness.files.validation import THINKING_LEVELS
from apps.harness.setup import defaults
from apps.harness.turns import fallback


def save(name: str, steps: list[str], description: str | None = None) -> dict[str, Any]:
    if not name.strip():
        raise Refusal("A profile needs a name.")
    chain = [read_step(text) for text in steps]
    if len({fallback.label(step) for step in chain}) < len(chain):
        raise Refusal("A model stands twice in the chain. Name each one once.")
    with state.editing("profiles.json") as saved:
        profiles = saved.setdefault("profiles", [])
        profile: dict[str, Any] = next((p for p in profiles if p["name"] == name), {})
        if not profile:
            profiles.append(profile)
        previous = {fallback.label(step): step for step in profile.get("chain", [])}
        for step in previous.values():
            step.pop("thinkingLevel", None)
        profile.update(name=name, chain=[previous.get(fallback.label(s), {}) | s for s in chain])
        if description is not None:
            profile["description"] = description
    return profile


def listing() -> list[dict[str, Any]]:
    profiles: list[dict[str, Any]] = state.read("profiles.json").get("profiles", [])
    return profiles


def find(name: str) -> dict[str, Any]:
    for profile in listing():
        if profile["name"] == name:
            return profile
    raise NotFound(f"There is no profile {name}. `bulkhead pi profile list` shows them.")


def remove(name: str) -> None:
    find(name)
    with state.editing("profiles.json") as saved:
        saved["profiles"] = [profile for profile in saved["profiles"] if profile["name"] != name]
    if fallback.status()["profile"] == name:
        fallback.turn_off()


def use(plan: ConfigEdit, name: str) -> dict[str, Any]:
    """Make the first usable step pi's default, and the profile the one to fall back along."""
    reasons = []
    for step in find(name)["chain"]:
        if reason := defaults.unusable(plan, step["provider"], step["model"]):
            reasons.append(f"Skipped {fallback.label(step)}. {reason}")
            continue
        plan.warnings += reasons
        defaults.choose(plan, step["provider"], step["model"], step.get("thinkingLevel"))
        standing = plan.value("fallback.json")
        standing.update(activeProfile=name, failures={})
        standing.pop("previousModel", None)
        return dict(step)
    raise Refusal("\n".join([f"No step of {name} can be used.", *reasons]))


def doubts(plan: ConfigEdit, profile: dict[str, Any]) -> list[str]:
    """Why steps would be skipped as things stand. They may be set up later."""
    try:
        reasons = {
            fallback.label(s): defaults.unusable(plan, s["provider"], s["model"])
            for s in profile["chain"]
        }
    except Refusal as refusal:
        return [str(refusal)]
    return [
        f"{profile['name']} skips {step}. {reason}" for step, reason in reasons.items() if reason
    ]


def go_back(plan: ConfigEdit) -> dict[str, Any]:
    """Forgive the model that fallback left, and make it the default again."""
    standing = plan.value("fallback.json")
    step = fallback.forgive_previous(standing)
    defaults.choose(plan, step["provider"], step["model"], step.get("thinkingLevel"))
    return step


def written(step: dict[str, Any]) -> str:
    return ":".join(filter(None, [fallback.label(step), step.get("thinkingLevel")]))


def read_step(text: str) -> dict[str, str]:
    """A model's id may hold slashes and colons, so only a known level counts as one."""
    provider, _, model = text.strip().partition("/")
    name, colon, level = model.rpartition(":")
    step = {"provider": provider, "model": model}
    if colon and level in THINKING_LEVELS:
        step.update(model=name, thinkingLevel=level)
    if not all(step.values()):
        raise Refusal(f"Write a step as PROVIDER/MODEL or PROVIDER/MODEL:LEVEL, not as {text}.")
    return step
