"""Who sees which columns. The others are masked: each value becomes a keyed placeholder."""

from apps.core.actors import Actor, Rank
from apps.tables.catalog import Label

#: Followed by 16 hexadecimal digits.
PREFIX = "masked:"


def clearance(by: Actor) -> Label:
    """The highest label whose columns `by` sees as they are."""
    if by.has(Rank.ADMIN) or by.has_shell:
        return Label.RESTRICTED
    return Label.CONFIDENTIAL if by.has(Rank.MEMBER) and not by.is_agent else Label.INTERNAL


def revealed(by: Actor) -> set[str]:
    """The columns above that which an admin has shown to the agent, each as APP.NAME.COLUMN."""
    return set()
