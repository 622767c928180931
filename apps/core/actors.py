"""Who is acting, and with how much authority."""

from collections.abc import Collection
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


class Clearance(StrEnum):
    """The highest label whose columns someone sees unmasked, from the lowest up."""

    INTERNAL = "internal"
    CONFIDENTIAL = "confidential"
    RESTRICTED = "restricted"

    def reaches(self, other: "Clearance") -> bool:
        levels = list(Clearance)
        return levels.index(self) >= levels.index(other)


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
    #: A model, under whichever name. It may ask, and never decides.
    is_agent: bool = False
    #: The only apps that they may use. None is all, and an admin always has all.
    apps: frozenset[str] | None = None
    #: What a token was made with. A read-only one has a viewer's rank.
    unmasked: Clearance | None = None
    is_read_only: bool = False
    #: The agent in a program that `agent run` or a job started. That owns the tables, so no mask
    #: could keep anything from it.
    has_shell: bool = field(default=False, compare=False)
    #: The agent's conversation, to which an admin may have shown a column.
    conversation: str = field(default="", compare=False)

    @property
    def clearance(self) -> Clearance:
        if self.unmasked:
            return self.unmasked
        if self.has(StaffRole.ADMIN) or self.has_shell:
            return Clearance.RESTRICTED
        is_trusted = self.has(StaffRole.MEMBER) and not self.is_agent
        return Clearance.CONFIDENTIAL if is_trusted else Clearance.INTERNAL

    @property
    def is_token(self) -> bool:
        """A named agent or a program, whose access can end while it works."""
        return self.unmasked is not None

    @property
    def is_limited(self) -> bool:
        return self.apps is not None

    def may_use(self, app: str) -> bool:
        return self.apps is None or app in self.apps

    def has_apps(self, apps: Collection[str] | None) -> bool:
        """Whether they may use each of these. None is all."""
        return not self.is_limited if apps is None else all(map(self.may_use, apps))

    @property
    def app_list(self) -> list[str] | None:
        """For storing as JSON."""
        return None if self.apps is None else sorted(self.apps)

    def require_app(self, app: str) -> None:
        if not self.may_use(app):
            raise NotAllowed(f"{self._limit}, and so not {app}.", code="app_not_allowed")

    def require_every_app(self, action: str) -> None:
        """For what reaches across apps. `action` is as for `require`."""
        if self.is_limited:
            raise NotAllowed(f"{self._limit}, and so may not {action}.", code="app_not_allowed")

    @property
    def _limit(self) -> str:
        names = ", ".join(sorted(self.apps or ()))
        return f"{self.name} may use only {names}" if names else f"{self.name} may use no app"

    def has(self, rank: StaffRole) -> bool:
        return self.rank.reaches(rank)

    def require(self, rank: StaffRole, action: str) -> None:
        """Refuse below `rank`. `action` finishes the sentence "Only an admin may …"."""
        if not self.has(rank):
            self.require_writable(action)
            raise NotAllowed(f"Only {_HOLDERS[rank]} may {action}. Ask one to do it for you.")

    def require_writable(self, action: str) -> None:
        """For what a viewer may do, and yet changes something."""
        if self.is_read_only:
            raise NotAllowed(f"{self.name} is read-only, so may not {action}.", code="read_only")


#: The operator controls the machine, and so could make themselves an owner at any time.
OPERATOR = Actor("operator", StaffRole.OWNER)
#: The agent on this machine: `agent run`, its commands and the MCP server on standard input.
AGENT = Actor("agent", StaffRole.MEMBER, is_agent=True)
#: Acts for schedules, on authority that a person gave earlier.
SCHEDULER = Actor("scheduler", StaffRole.MEMBER)

RESERVED_NAMES = frozenset(actor.name for actor in (OPERATOR, AGENT, SCHEDULER))
