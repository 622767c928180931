from typing import Any

from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.console import submissions
from apps.console.forms import confirmation, refusals_shown_on
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import Outdated
from apps.retention import actions, sweep
from apps.retention.forms import PolicyForm
from apps.retention.models import CleanupResult, Policy
from apps.retention.policies import CleanupPreview

RUNS_SHOWN = 50


@staff_view(StaffRole.MEMBER, limited=True)
def add(request: HttpRequest) -> HttpResponse:
    by = actor(request)
    form, previewed = PolicyForm(request.POST or None, by=by), None
    if form.is_valid():
        with refusals_shown_on(form):
            if "preview" in request.POST:
                submissions.allow_repeat(request)
                previewed = actions.preview_policy(form.draft(), by=by)
            else:
                added = actions.add_policy(form.draft(), by=by)
                if not isinstance(added, Policy):
                    messages.info(request, "The policy waits for an admin's approval.")
                return redirect(added)
    return _page(request, "retention/add.html", "New policy", {"form": form, "policy": previewed})


@staff_view(limited=True)
def policy(request: HttpRequest, policy_id: int) -> HttpResponse:
    found = actions.show_policy(policy_id, by=actor(request))
    runs = actions.list_runs(policy_id, by=actor(request))[:RUNS_SHOWN]
    # Signed, since a cutoff of one's own choice would test guesses at a masked column.
    shown = found.preview and _signer(policy_id).sign_object(found.preview.model_dump())
    context = {"policy": found, "runs": runs, "shown": shown}
    return _page(request, "retention/policy.html", found.title, context)


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def run(request: HttpRequest, policy_id: int) -> HttpResponse:
    by, confirm = actor(request), confirmation(request)
    try:
        shown = CleanupPreview(**_signer(policy_id).unsign_object(request.POST.get("shown", "")))
        started = actions.start_run(policy_id, by=by, confirm=confirm, shown=shown)
    except signing.BadSignature:
        messages.error(request, "Nothing was deleted, since that page was out of date.")
    except Outdated as refusal:
        messages.error(request, str(refusal))
    else:
        if started.result == CleanupResult.WAITING:
            return redirect(sweep.queue(started, by=by))
        messages.info(request, started.message)
    return redirect("retention:policy", policy_id)


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def switch(request: HttpRequest, policy_id: int) -> HttpResponse:
    turn = actions.resume_policy if "on" in request.POST else actions.pause_policy
    return redirect(turn(policy_id, by=actor(request)))


@require_POST
@staff_view(StaffRole.ADMIN)
def remove(request: HttpRequest, policy_id: int) -> HttpResponse:
    actions.remove_policy(policy_id, by=actor(request), confirm=confirmation(request))
    messages.success(request, "The policy is removed. Its runs are still listed in Changes.")
    return redirect("retention:index")


def _signer(policy_id: int) -> signing.Signer:
    return signing.Signer(salt=f"cleanup preview {policy_id}")


def _page(request: HttpRequest, template: str, title: str, context: dict[str, Any]) -> HttpResponse:
    trail = [("Cleanup", reverse("retention:index"))]
    return page(request, template, title, context | rights(request), trail=trail)
