"""Who is acting, and with how much authority."""

from dataclasses import dataclass, field
from enum import StrEnum

from apps.core.errors import NotAllowed


class StaffRole(StrEnum):
    """From the least authority to the most."""

    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"
    OWNER = "owner"

    def reaches(self, other: "StaffRole") -> bool:
        ranks = list(StaffRole)
        return ranks.index(self) >= ranks.index(other)


_HOLDERS = {
    StaffRole.VIEWER: "staff",
    StaffRole.MEMBER: "a member, admin or owner",
    StaffRole.ADMIN: "an admin or owner",
    StaffRole.OWNER: "an owner",
}


@dataclass(frozen=True)
class Actor:
    name: str
    rank: StaffRole
    #: The agent in a program that `agent run` or a job started. That owns the tables, so no mask
    #: could keep anything from it.
    has_shell: bool = field(default=False, compare=False)
    #: The agent's conversation, to which an admin may have shown a column.
    conversation: str = field(default="", compare=False)

    @property
    def is_agent(self) -> bool:
        return self == AGENT

    def has(self, rank: StaffRole) -> bool:
        return self.rank.reaches(rank)

    def require(self, rank: StaffRole, action: str) -> None:
        """Refuse below `rank`. `action` finishes the sentence "Only an admin may …"."""
        if not self.has(rank):
            raise NotAllowed(f"Only {_HOLDERS[rank]} may {action}. Ask one to do it for you.")


#: The operator controls the machine, and so could make themselves an owner at any time.
OPERATOR = Actor("operator", StaffRole.OWNER)
AGENT = Actor("agent", StaffRole.MEMBER)
#: Acts for schedules, on authority that a person gave earlier.
SCHEDULER = Actor("scheduler", StaffRole.MEMBER)

RESERVED_NAMES = frozenset(actor.name for actor in (OPERATOR, AGENT, SCHEDULER))
