"""The service's sockets, headers and refusals.

It takes operations as `apps.core.rpc` does, and `/call/CONNECTOR/PATH` is the proxy.
"""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import unquote

from pydantic import AfterValidator, BaseModel, ConfigDict

from apps.core.actors import AGENT, Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.home import Home
from apps.core.rpc import Endpoint

#: ROLE:NAME of whoever asks, after `AGENT_MARK` if that is an agent. It then has the agent
#: surface's rights on either socket. On the agent's socket, anyone else is taken for `agent`.
ACTOR_HEADER = "bulkhead-actor"
AGENT_MARK = "agent "
#: The highest label of the data that the caller has read.
LABEL_HEADER = "bulkhead-label"

NAME_PATTERN = "[A-Za-z0-9][A-Za-z0-9_-]{0,62}"
HEADER_NAME_PATTERN = r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,200}"
#: An SDK in one of the Console's processes names nobody.
UNNAMED = Actor("console", StaffRole.MEMBER)


class Surface(StrEnum):
    """The site is absent on purpose: a connector could hand it internal data."""

    AGENT = "agent"
    CONSOLE = "console"

    @property
    def service(self) -> str:
        return f"system-{self}"

    def socket(self, home: Home) -> Path:
        return home.socket(self.service)

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint("system", max_request_bytes=2 * 2**20, folder=self.service)


class RefusalCause(StrEnum):
    INVALID = "invalid"
    FORBIDDEN = "forbidden"
    UNAPPROVED = "unapproved"
    UNKNOWN = "unknown"
    TOO_LARGE = "too_large"
    RATE = "rate"
    FAULT = "fault"
    UPSTREAM = "upstream"
    UNAVAILABLE = "unavailable"
    TIMEOUT = "timeout"

    @property
    def status(self) -> int:
        return _STATUSES[self]


_STATUSES = {
    RefusalCause.INVALID: 400,
    RefusalCause.FORBIDDEN: 403,
    RefusalCause.UNAPPROVED: 403,
    RefusalCause.UNKNOWN: 404,
    RefusalCause.TOO_LARGE: 413,
    RefusalCause.RATE: 429,
    RefusalCause.FAULT: 500,
    RefusalCause.UPSTREAM: 502,
    RefusalCause.UNAVAILABLE: 503,
    RefusalCause.TIMEOUT: 504,
}


class SystemRefusal(Refusal):
    """A refusal by the system service, with a cause that a program can act on."""

    def __init__(self, cause: RefusalCause, message: str, retry_after: int | None = None) -> None:
        super().__init__(message, code=cause.value, retry_after=retry_after)

    @property
    def cause(self) -> RefusalCause:
        return RefusalCause(self.code)

    @property
    def retry_after(self) -> int | None:
        return self.facts.get("retry_after")


class UnknownName(SystemRefusal, NotFound):
    """There is no such secret or connector."""


class SystemMessage(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True
    )


def _check_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError("use up to 63 letters, digits, - and _, and start with a letter or digit")
    return name


Name = Annotated[str, AfterValidator(_check_name)]


class Named(SystemMessage):
    name: Name


class Nothing(SystemMessage):
    pass


@dataclass(frozen=True)
class Caller:
    surface: Surface
    actor: Actor

    @classmethod
    def on(cls, surface: Surface, claim: str | None) -> Self:
        is_agent = bool(claim and claim.startswith(AGENT_MARK))
        if surface is Surface.AGENT and not is_agent:
            return cls(surface, AGENT)
        if claim is None:
            return cls(surface, UNNAMED)
        role, _, name = claim.removeprefix(AGENT_MARK).partition(":")
        if role not in list(StaffRole) or not name:
            raise SystemRefusal(
                RefusalCause.INVALID, "Name the actor as ROLE:NAME, such as member:ana."
            )
        if is_agent:
            rank = StaffRole.VIEWER if role == StaffRole.VIEWER else AGENT.rank
            return cls(Surface.AGENT, Actor(unquote(name)[:150], rank, is_agent=True))
        return cls(surface, Actor(unquote(name), StaffRole(role)))
