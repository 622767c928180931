"""What a policy can clean."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches

from apps.core.errors import NotFound, Refusal
from apps.core.hooks import Hook
from apps.retention.targets.base import Column, Forecast, Kind, Sweep, Target

__all__ = [
    "Column",
    "Forecast",
    "Kind",
    "Sweep",
    "Target",
    "all_targets",
    "find",
    "named",
]

CLEANUP_TARGETS = Hook[Callable[[], Iterable[Target]]]("CLEANUP_TARGETS")


def all_targets() -> list[Target]:
    return [target for source in CLEANUP_TARGETS for target in source()]


def named(name: str) -> list[Target]:
    targets = all_targets()
    return [each for each in targets if each.name == name] or [
        each for each in targets if name.lower() in map(str.lower, (each.name, *each.aliases))
    ]


def find(name: str) -> Target:
    """By its whole name, or by a short one that only it has."""
    matches = named(name)
    if len(matches) > 1:
        raise Refusal(f"{name} could be {' or '.join(each.name for each in matches)}. Say which.")
    if matches:
        return matches[0]
    if "audit" in name.lower():
        raise NotFound(f"There is no table {name}, and no policy can clean the audit log.")
    names = [each.name for each in all_targets()]
    nearest = get_close_matches(name, names, 10, cutoff=0)
    raise NotFound(f"There is no table {name}. A policy can clean {', '.join(nearest)}.")
