"""Kinds of request."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from apps.console.approvals.models import Check, Request
from apps.core.actors import Actor
from apps.core.errors import Refusal, describe_invalid
from apps.core.hooks import Hook

SourceT = TypeVar("SourceT", bound=BaseModel)
DetailsT = TypeVar("DetailsT", bound=BaseModel)


@dataclass(frozen=True)
class Proposal(Generic[DetailsT]):
    """What the Console made of a request's source. The agent can read all of it but `details`."""

    title: str
    #: What it is about, such as `page:revenue`. A newer request on a subject voids the older.
    subject: str
    #: Exactly what the reviewer is shown, and what approval acts on.
    details: DetailsT
    #: Warnings that block approval, unless an admin overrides them with a reason.
    findings: Sequence[str] = ()
    #: What a person must do first. It holds the request until it is checked again.
    obstacle: str = ""


class RequestKind(ABC, Generic[SourceT, DetailsT]):
    #: Stored with every request, so it must never change.
    name: str
    #: What the inbox calls it.
    noun: str
    source_model: type[SourceT]
    details_model: type[DetailsT]
    #: The middle of the review page. It gets `details`, `asked` and whatever `review` adds.
    template: str
    #: Whether what a waiting request shows can go out of date, so that it may be checked again.
    goes_stale = False
    #: False of what any member may ask and only the Console can do. That is done once checked.
    needs_approval = True

    @abstractmethod
    def prepare(self, source: SourceT) -> Proposal[DetailsT]:
        """Work out what is asked for, or raise `Refusal`. The source may be the agent's."""

    def prepare_for(self, source: SourceT, asker: Actor) -> Proposal[DetailsT]:
        """For a kind that depends on who asks, which the source cannot be trusted to say."""
        return self.prepare(source)

    @abstractmethod
    def apply(self, details: DetailsT, request: Request, *, by: Actor) -> str:
        """Do it, in the approval's transaction, and say what was done, or raise `Refusal`."""

    def describe_failure(self, refusal: Refusal) -> str:
        """What whoever asked may know of why `apply` refused. It may be the agent."""
        return ""

    @abstractmethod
    def describe(self, details: DetailsT) -> str:
        """The review, for a terminal."""

    def evidence(self, details: DetailsT) -> list[str]:
        """The findings with what others are not told, for an admin who meets them."""
        return []

    def why_withheld(self, details: DetailsT, request: Request, *, by: Actor) -> str:
        """Why `by` may not see the details, if that is so."""
        return ""

    def review(self, details: DetailsT) -> dict[str, Any]:
        return {}

    def review_for(self, details: DetailsT, request: Request, by: Actor) -> dict[str, Any]:
        """For a kind that shows each reader something else."""
        return self.review(details)

    def forget(self, request: Request) -> None:
        """Erase what must not be kept of a request that has been decided, or is void."""
        return

    def source_of(self, request: Request | Check) -> SourceT:
        try:
            return self.source_model.model_validate_json(request.source)
        except ValidationError as error:
            fault = describe_invalid(error)
            raise Refusal(f"This is not a valid {self.name} request: {fault}") from None

    def details_of(self, request: Request) -> DetailsT:
        return self.details_model.model_validate(request.details)


REQUEST_KINDS = Hook[RequestKind[Any, Any]]("REQUEST_KINDS")


def all_kinds() -> dict[str, RequestKind[Any, Any]]:
    return {kind.name: kind for kind in REQUEST_KINDS}


def named(name: str) -> RequestKind[Any, Any]:
    if name not in (kinds := all_kinds()):
        raise Refusal(f"There is no kind of request {name!r}. Use {', '.join(sorted(kinds))}.")
    return kinds[name]
