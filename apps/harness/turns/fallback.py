"""Counting failures, and choosing the steps to try once a model has failed twice in a row."""

from typing import Any

from apps.core.errors import Refusal
from apps.harness.files import state

LIMIT = 2

Step = dict[str, Any]


def label(step: Step) -> str:
    return f"{step['provider']}/{step['model']}"


def status() -> dict[str, Any]:
    standing = state.read("fallback.json")
    return {
        "profile": standing.get("activeProfile"),
        "failures": standing.get("failures", {}),
        "previous": standing.get("previousModel"),
    }


def record(model: Step, ok: bool) -> None:
    standing = state.read("fallback.json")
    if not standing.get("activeProfile") or (ok and not _failures(standing, model)):
        return
    with state.editing("fallback.json") as standing:
        failures = standing.setdefault("failures", {})
        if ok:
            failures.pop(label(model), None)
        else:
            failures[label(model)] = _failures(standing, model) + 1


def has_failed(model: Step) -> bool:
    standing = state.read("fallback.json")
    return _failures(standing, model) >= LIMIT and label(model) in map(label, _chain(standing))


def is_forgiven(model: Step) -> bool:
    standing = state.read("fallback.json")
    return not _failures(standing, model) and label(model) in map(label, _chain(standing))


def steps_after(model: Step) -> list[Step]:
    """The later steps that have not failed too. The chain does not wrap around."""
    standing = state.read("fallback.json")
    chain = _chain(standing)
    later = chain[[label(step) for step in chain].index(label(model)) + 1 :]
    return [step for step in later if _failures(standing, step) < LIMIT]


def remember(left: Step) -> None:
    with state.editing("fallback.json") as standing:
        standing["previousModel"] = {"provider": left["provider"], "model": left["model"]}


def forgive_previous(standing: dict[str, Any]) -> Step:
    """Take the model that was left out of `standing`, with its failures, and return its step."""
    if not (previous := standing.pop("previousModel", None)):
        raise Refusal("Fallback has not left a model, so there is none to go back to.")
    (standing.get("failures") or {}).pop(label(previous), None)
    return step_of(previous, standing)


def step_of(model: Step, standing: dict[str, Any]) -> Step:
    """The model with the thinking level that the active profile gives it."""
    return next((step for step in _chain(standing) if label(step) == label(model)), model)


def turn_off() -> None:
    with state.editing("fallback.json") as standing:
        for key in ("activeProfile", "failures", "previousModel"):
            standing.pop(key, None)


def _failures(standing: dict[str, Any], model: Step) -> int:
    return int(standing.get("failures", {}).get(label(model), 0))


def _chain(standing: dict[str, Any]) -> list[Step]:
    if not (active := standing.get("activeProfile")):
        return []
    profiles = state.read("profiles.json").get("profiles", [])
    return next((profile["chain"] for profile in profiles if profile["name"] == active), [])
