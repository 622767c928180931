"""What a policy can clean. An app adds its own tables with `@targets.source`, in `cleanup.py`."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches

from django.utils.module_loading import autodiscover_modules

from apps.core.errors import NotFound, Refusal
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
    "source",
]

Source = Callable[[], Iterable[Target]]
_sources: list[Source] = []


def source(function: Source) -> Source:
    _sources.append(function)
    return function


def all_targets() -> list[Target]:
    autodiscover_modules("cleanup")
    return [target for function in _sources for target in function()]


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
