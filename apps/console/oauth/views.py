"""The pages for people: the consent, and how to connect."""

from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import auth
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.views.decorators.debug import sensitive_post_parameters

from apps.console.forms import refusals_shown_on
from apps.console.oauth import actions, clients, instructions, metadata, redirects
from apps.console.oauth.forms import ConsentForm
from apps.console.oauth.models import Consent
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Database

if TYPE_CHECKING:
    from apps.console.oauth.server import AuthorizationRequest


@staff_view(limited=True)
def connect(request: HttpRequest) -> HttpResponse:
    url, tls = metadata.mcp_url(), settings.HOME.config.tls
    is_loopback = instructions.is_loopback(url)
    context = rights(request) | {
        "url": url,
        "is_loopback": is_loopback,
        "can_log_in": tls or is_loopback,
        "may_be_public": tls and not is_loopback,
        "networks": tls and tls.console_networks,
        "clients": instructions.for_clients(url),
        "variable": instructions.VARIABLE,
    }
    return page(request, "oauth/connect.html", "Connect an agent", context)


# A consent whose login had ended is not kept to be sent later. Its question is asked again.
@sensitive_post_parameters()
@staff_view(limited=True)
def authorize(request: HttpRequest) -> HttpResponse:
    """Anyone can register any address, so only a person's click sends the browser to one."""
    from apps.console.oauth.server import AuthorizationRequest

    try:
        asked = AuthorizationRequest(request, clients.find(request.GET.get("client_id", "")))
    except Refusal as refusal:
        return _refuse(request, str(refusal), refusal.facts.get("back"), HTTPStatus.BAD_REQUEST)
    if "decline" in request.POST:
        return _answer(request, asked, None)
    if not actor(request).has(StaffRole.MEMBER):
        reason = "As a viewer you cannot connect an agent. An admin can make a token for you."
        return _refuse(request, reason, asked.answer(None)["Location"], HTTPStatus.FORBIDDEN)
    return _ask(request, asked)


def _ask(request: HttpRequest, asked: "AuthorizationRequest") -> HttpResponse:
    by, client, uri = actor(request), asked.client, asked.redirect_uri
    earlier = actions.earlier_agents(client, uri, by)
    form = ConsentForm(request.POST or None, by=by, client=client, earlier=earlier)
    if form.is_valid():
        with refusals_shown_on(form), transaction.atomic(using=Database.CONSOLE.alias):
            consent = actions.connect_agent(
                **form.arguments, client=client, redirect_uri=uri, by=by
            )
            return _answer(request, asked, consent)
    context = {
        "form": form,
        "client": client,
        "earlier": earlier,
        "is_local": redirects.is_local(uri),
        "destination": redirects.destination(uri),
        "logs_out": _gets_cookies(request, uri),
    }
    response = page(request, "oauth/consent.html", "Connect an agent?", context)
    response["Content-Security-Policy"] = "frame-ancestors 'none'"
    return response


def _answer(
    request: HttpRequest, asked: "AuthorizationRequest", consent: Consent | None
) -> HttpResponse:
    response = asked.answer(consent)
    if _gets_cookies(request, asked.redirect_uri):
        auth.logout(request)  # Or the client would have all of the person's rights.
    return response


def _gets_cookies(request: HttpRequest, uri: str) -> bool:
    """Browsers send a host's cookies to all its ports."""
    return redirects.destination(uri) == urlsplit(request.build_absolute_uri("/")).hostname


def _refuse(request: HttpRequest, reason: str, back: str | None, status: int) -> HttpResponse:
    if back and _gets_cookies(request, back):
        back = None
    context = {"reason": reason, "back": back, "destination": back and redirects.destination(back)}
    return page(request, "oauth/refused.html", "This agent cannot connect", context, status=status)
