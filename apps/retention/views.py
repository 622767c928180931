from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import Refusal
from apps.retention import policies, policy_requests, run_requests
from apps.retention.forms import PolicyForm
from apps.retention.models import Policy
from apps.retention.preview import preview


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    rows = [
        (each, problem, policies.is_paused(each), each.runs.first())
        for each, problem in policies.listed()
    ]
    return page(request, "retention/index.html", "Cleanup", {"rows": rows} | rights(request))


@staff_view(StaffRole.MEMBER)
def add(request: HttpRequest) -> HttpResponse:
    form = PolicyForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            added = policy_requests.add(form.draft(), by=actor(request))
            if isinstance(added, Policy):
                return redirect(added)
            messages.info(request, "The policy waits for an admin's approval.")
            return redirect(added.url)
    return _page(request, "retention/add.html", "New policy", {"form": form})


@staff_view()
def policy(request: HttpRequest, policy_id: int) -> HttpResponse:
    found = policies.find(policy_id)
    runs = list(found.runs.all()[:50])
    cutoffs = policies.shown_cutoffs(found, [each.cutoff for each in runs], by=actor(request))
    for each, cutoff in zip(runs, cutoffs, strict=True):
        each.cutoff = cutoff
    context: dict[str, Any] = {"policy": found, "paused": policies.is_paused(found), "runs": runs}
    try:
        context["preview"] = seen = preview(found)
        context["facts"] = policies.facts(found, seen)
    except Refusal as refusal:
        context |= {"problem": refusal, "facts": policies.facts(found)}
    return _page(request, "retention/policy.html", str(found), context)


@require_POST
@staff_view(StaffRole.MEMBER)
def run(request: HttpRequest, policy_id: int) -> HttpResponse:
    seen = request.POST.get("most", "")
    most = int(seen) if seen.isdecimal() and len(seen) < 19 else 0
    return redirect(run_requests.start(policies.find(policy_id), by=actor(request), most=most))


@require_POST
@staff_view(StaffRole.MEMBER)
def switch(request: HttpRequest, policy_id: int) -> HttpResponse:
    found = policies.find(policy_id)
    (policies.resume if "on" in request.POST else policies.pause)(found, by=actor(request))
    return redirect(found)


@require_POST
@staff_view(StaffRole.ADMIN)
def remove(request: HttpRequest, policy_id: int) -> HttpResponse:
    policies.remove(policies.find(policy_id), by=actor(request))
    messages.success(request, "The policy is removed. Its runs can still be undone, in Changes.")
    return redirect("retention:index")


def _page(request: HttpRequest, template: str, title: str, context: dict[str, Any]) -> HttpResponse:
    trail = [("Cleanup", reverse("retention:index"))]
    return page(request, template, title, context | rights(request), trail=trail)
