import logging

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.console import work
from apps.console.approvals import kinds, workflow
from apps.console.approvals.forms import ApprovalForm, RejectionForm
from apps.console.approvals.models import Request, RequestState
from apps.console.models import Run
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.progress import Progress

logger = logging.getLogger(__name__)

REVIEW = "approvals/review.html"


@staff_view(limited=True)
def review(request: HttpRequest, pk: int) -> HttpResponse:
    by = actor(request)
    asked = workflow.show_request(pk, by=by)
    form = ApprovalForm(asked, request.POST if request.method == "POST" else None)
    if form.is_bound:
        by.require(StaffRole.ADMIN, "approve a request")
    if form.is_valid():
        back, title = asked.get_absolute_url(), f"Approve: {asked}"
        return redirect(
            work.start(title, approve, by=by, retry_url=back, number=pk, **form.cleaned_data)
        )
    context: dict[str, object] = {
        "asked": asked,
        "form": form if asked.state == RequestState.WAITING and by.has(StaffRole.ADMIN) else None,
        "rejection": RejectionForm() if workflow.may_reject(asked, by) else None,
        **rights(request),
    }
    trail = [("Inbox", reverse("approvals:inbox"))]
    try:
        shown = page(request, REVIEW, str(asked), context | _details(asked, by), trail=trail)
        return shown.render()
    except Refusal as refusal:
        fault = str(refusal) if by.has(StaffRole.ADMIN) else ""
    except Exception:
        logger.exception("Showing request %s failed", pk)
        fault = ""
    # What it is about may be gone. It cannot be approved unseen, but it can still be rejected.
    context |= {"form": None, "withheld": f"What this asks for cannot be shown. {fault}"}
    return page(request, REVIEW, str(asked), context, trail=trail)


def _details(asked: Request, by: Actor) -> dict[str, object]:
    if asked.details is None:
        return {}
    kind = kinds.named(asked.kind)
    details = kind.details_of(asked)
    return {
        "kind": kind,
        "details": details,
        "evidence": kind.evidence(details) if by.has(StaffRole.ADMIN) else [],
        "withheld": kind.why_withheld(details, asked, by=by),
    } | kind.review_for(details, asked, by)


def approve(
    *, by: Actor, progress: Progress, number: int, digest: str, override: str = ""
) -> work.WorkResult:
    progress("Carrying it out", 0, 0)
    approved = workflow.approve_request(number, by=by, digest=digest, override=override)
    return work.WorkResult(approved.message, reverse("approvals:inbox"))


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def reject(request: HttpRequest, pk: int) -> HttpResponse:
    form = RejectionForm(request.POST)
    if not form.is_valid():
        messages.error(request, form.errors["reason"].as_text())
        return redirect("approvals:review", pk)
    rejected = workflow.reject_request(pk, by=actor(request), **form.cleaned_data)
    messages.success(request, f"Rejected: {rejected}")
    return redirect("approvals:inbox")


@require_POST
@staff_view(StaffRole.ADMIN)
def check(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect(start_check(Request.objects.numbered(pk), by=actor(request)))


def start_check(asked: Request, *, by: Actor) -> Run:
    """For a kind's own view, once it has removed what held the request."""
    back = asked.get_absolute_url()
    return work.start(f"Check: {asked}", check_again, by=by, retry_url=back, number=asked.pk)


def check_again(*, by: Actor, progress: Progress, number: int) -> work.WorkResult:
    progress("Checking", 0, 0)
    return work.WorkResult(
        "Checked again.", workflow.check_request(number, by=by).get_absolute_url()
    )


def waiting(request: HttpRequest) -> int:
    return Request.objects.waiting_for(actor(request)).count()
