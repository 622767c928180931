from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.console import work
from apps.console.approvals import checking, deciding, kinds
from apps.console.approvals.forms import ApprovalForm, RejectionForm
from apps.console.approvals.models import UNDECIDED, Request, State
from apps.console.models import Work
from apps.console.pages import actor, page, staff_view
from apps.core.actors import Actor, StaffRole
from apps.core.progress import Progress


@staff_view()
def inbox(request: HttpRequest, decided: bool = False) -> HttpResponse:
    everything = Request.objects.all()
    found = (everything.exclude if decided else everything.filter)(state__in=UNDECIDED)
    listed = Paginator(found, 50).get_page(request.GET.get("page"))
    nouns = {name: kind.noun for name, kind in kinds.all_kinds().items()}
    rows = [(asked, nouns.get(asked.kind, asked.kind)) for asked in listed]
    context = {"rows": rows, "listed": listed, "decided": decided}
    return page(request, "approvals/inbox.html", "Inbox", context)


@staff_view()
def review(request: HttpRequest, pk: int) -> HttpResponse:
    asked, by = Request.objects.numbered(pk), actor(request)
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
        "form": form if asked.state == State.WAITING and by.has(StaffRole.ADMIN) else None,
        "rejection": RejectionForm() if deciding.may_reject(asked, by) else None,
        "may_ask": by.has(StaffRole.MEMBER),
        "is_admin": by.has(StaffRole.ADMIN),
    }
    if asked.details is not None:
        kind = kinds.named(asked.kind)
        details = kind.details_of(asked)
        context |= {
            "kind": kind,
            "details": details,
            "evidence": kind.evidence(details) if by.has(StaffRole.ADMIN) else [],
            "withheld": kind.why_withheld(details, asked, by=by),
        }
        context |= kind.review_for(details, asked, by)
    trail = [("Inbox", reverse("approvals:inbox"))]
    return page(request, "approvals/review.html", str(asked), context, trail=trail)


def approve(
    *, by: Actor, progress: Progress, number: int, digest: str, override: str = ""
) -> work.Result:
    progress("Carrying it out", 0, 0)
    approved = deciding.approve(number, by=by, digest=digest, override=override)
    return work.Result(approved.message, reverse("approvals:inbox"))


@require_POST
@staff_view(StaffRole.MEMBER)
def reject(request: HttpRequest, pk: int) -> HttpResponse:
    form = RejectionForm(request.POST)
    if not form.is_valid():
        messages.error(request, form.errors["reason"].as_text())
        return redirect("approvals:review", pk)
    rejected = deciding.reject(pk, by=actor(request), **form.cleaned_data)
    messages.success(request, f"Rejected: {rejected}")
    return redirect("approvals:inbox")


@require_POST
@staff_view(StaffRole.ADMIN)
def check(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect(start_check(Request.objects.numbered(pk), by=actor(request)))


def start_check(asked: Request, *, by: Actor) -> Work:
    """For a kind's own view, once it has removed what held the request."""
    back = asked.get_absolute_url()
    return work.start(f"Check: {asked}", check_again, by=by, retry_url=back, number=asked.pk)


def check_again(*, by: Actor, progress: Progress, number: int) -> work.Result:
    progress("Checking", 0, 0)
    return work.Result("Checked again.", checking.check_again(number, by=by).get_absolute_url())


def waiting(request: HttpRequest) -> int:
    return Request.objects.waiting_for(actor(request)).count()
