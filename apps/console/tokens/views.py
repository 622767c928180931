"""The Console's pages for agents and tokens."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse_lazy
from django.views.decorators.http import require_POST

from apps.console.forms import confirmation, refusals_shown_on
from apps.console.pages import actor, page, rights, staff_view
from apps.console.tokens import actions
from apps.console.tokens.forms import TokenForm
from apps.core.actors import StaffRole

TITLE = "Agents and tokens"
TRAIL: Any = [(TITLE, reverse_lazy("tokens:index"))]


@staff_view(limited=True)
def index(request: HttpRequest) -> HttpResponse:
    tokens = sorted(actions.list_tokens(by=actor(request)), key=lambda t: t.state != "active")
    return page(request, "tokens/index.html", TITLE, {"tokens": tokens} | rights(request))


@staff_view(StaffRole.MEMBER, limited=True)
def add(request: HttpRequest) -> HttpResponse:
    by = actor(request)
    form = TokenForm(request.POST or None, by=by)
    if form.is_valid():
        with refusals_shown_on(form):
            issued = actions.create_token(**form.arguments, by=by)
            context = {"token": issued.token, "secret": issued.secret, "url": settings.CONSOLE_URL}
            title = f"The token of {issued.token}"
            return page(request, "tokens/issued.html", title, context, trail=TRAIL)
    return page(request, "tokens/add.html", "Add an agent or a token", {"form": form}, trail=TRAIL)


@require_POST
@staff_view(limited=True)
def revoke(request: HttpRequest) -> HttpResponse:
    name = request.POST.get("name", "")
    token = actions.revoke_token(name, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"{token} is revoked.")
    return redirect("tokens:index")
