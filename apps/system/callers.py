"""Who is asking. The socket gives the surface, and only the Console may name a person."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote

from apps.core.actors import AGENT, Actor, StaffRole
from apps.system.api.wire import Cause, Declined, Surface

#: An SDK in one of the Console's processes names nobody.
UNNAMED = Actor("console", StaffRole.MEMBER)


@dataclass(frozen=True)
class Caller:
    surface: Surface
    actor: Actor

    @classmethod
    def on(cls, surface: Surface, claim: str | None) -> Self:
        if surface is Surface.AGENT:
            return cls(surface, AGENT)
        if claim is None:
            return cls(surface, UNNAMED)
        rank, _, name = claim.partition(":")
        if rank not in list(StaffRole) or not name:
            raise Declined(Cause.INVALID, "Name the actor as RANK:NAME, such as member:ana.")
        return cls(surface, Actor(unquote(name), StaffRole(rank)))
