"""A difference between an installation and its declaration.

Each part of the stack lists its drift. `verify` reports that list and `provision` repairs it, so
the two cannot disagree about what is right.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Drift:
    problem: str
    repair: Callable[[], object]


def repair(drift: Iterable[Drift]) -> list[str]:
    """Repair each difference as it is found, and return what was wrong."""
    problems = []
    for difference in drift:
        difference.repair()
        problems.append(difference.problem)
    return problems
