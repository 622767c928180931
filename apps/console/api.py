"""The API's routes for the inbox."""

from datetime import datetime
from typing import Annotated, Any, Self

from ninja import Router
from pydantic import Field

from apps.api.bodies import Input, Number, Output
from apps.api.calls import ApiRequest
from apps.api.idempotency import repeatable
from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request, RequestState
from apps.core.actors import StaffRole

router = Router(tags=["Requests"])


class RequestSummary(Output):
    request: int
    kind: str
    title: str
    state: RequestState
    url: str
    asked_by: str
    asked_at: datetime
    findings: list[str]
    message: str
    digest: str
    decided_by: str
    decided_at: datetime | None
    reason: str

    @classmethod
    def of(cls, request: Request, **more: Any) -> Self:
        return cls.model_validate(request.summary() | {"url": request.url} | more)


class RequestList(Output):
    requests: list[RequestSummary]


class RequestReview(RequestSummary):
    details: dict[str, Any] | None = Field(description="What it would do. Only for an admin.")
    evidence: list[str] = Field(description="The findings with their values. Only for an admin.")


class Approval(Input):
    digest: str = Field(description="Of the request as it was shown. Nothing else is approved.")
    override: str = Field("", max_length=2_000, description="Why its findings do not matter.")


class Rejection(Input):
    reason: str = Field("", max_length=2_000)


@router.get("/requests", response=RequestList, summary="List requests, the newest first")
def list_requests(
    request: ApiRequest,
    all: Annotated[bool, Field(description="Decided ones too.")] = False,
    limit: Annotated[int, Field(ge=1, le=10_000)] = 200,
) -> RequestList:
    """An agent gets its own."""
    found = workflow.list_requests(all, limit, request.actor.is_agent, by=request.actor)
    return RequestList(requests=list(map(RequestSummary.of, found)))


@router.get("/requests/{number}", response=RequestReview, summary="Show a request")
def show_request(request: ApiRequest, number: Number) -> RequestReview:
    asked = workflow.show_request(number, by=request.actor)
    if not request.actor.has(StaffRole.ADMIN) or asked.details is None:
        return RequestReview.of(asked, details=None, evidence=[])
    kind = kinds.named(asked.kind)
    evidence = kind.evidence(kind.details_of(asked))
    return RequestReview.of(asked, details=asked.details, evidence=evidence)


@router.post("/requests/{number}/approve", response=RequestSummary, summary="Approve a request")
@repeatable
def approve_request(request: ApiRequest, number: Number, body: Approval) -> RequestSummary:
    """It is carried out before the answer comes. An agent never decides."""
    done = workflow.approve_request(number, body.digest, body.override, by=request.actor)
    return RequestSummary.of(done)


@router.post("/requests/{number}/reject", response=RequestSummary, summary="Reject a request")
@repeatable
def reject_request(
    request: ApiRequest, number: Number, body: Rejection | None = None
) -> RequestSummary:
    """A program may also withdraw its own."""
    reason = body.reason if body else ""
    return RequestSummary.of(workflow.reject_request(number, reason, by=request.actor))
