"""The Console's part in /mcp. nginx asks it who the bearer is, and has it word each refusal.

It never gets a request's body or cookies. deploy/templates/nginx-mcp.conf has the rest.
"""

import json
from datetime import datetime
from http import HTTPStatus

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from pydantic import BaseModel

from apps.console.oauth.models import SCOPE
from apps.console.tokens.authentication import NotAuthenticated, authenticate
from apps.core.actors import Actor
from apps.core.errors import NotAllowed, Refusal

#: nginx takes it from the Console's answer, and gives it to the MCP server.
BEARER_HEADER = "X-Bearer"


class Bearer(BaseModel, frozen=True, defer_build=True):
    """Whose token a request came with. The MCP server never sees the token itself."""

    actor: Actor
    #: It tells a token from an earlier one of the same name.
    issued_at: datetime

    def as_header(self) -> str:
        return json.dumps(self.model_dump(mode="json"))


def identify(request: HttpRequest) -> Bearer:
    if request.headers.get("Origin", settings.CONSOLE_URL) != settings.CONSOLE_URL:
        raise NotAllowed("A page of another site may not call this address.", code="wrong_origin")
    match request.headers.get("Authorization", "").split():
        case [scheme, secret] if scheme.lower() == "bearer":
            token = authenticate(secret, for_mcp=True)
            return Bearer(actor=token.as_agent, issued_at=token.created_at)
    raise NotAuthenticated(
        "Log in through your MCP client, or send a token as `Authorization: Bearer TOKEN`.",
        code="no_token",
    )


@login_not_required
@never_cache
def admit(request: HttpRequest) -> HttpResponse:
    try:
        bearer = identify(request)
    except (NotAuthenticated, NotAllowed):
        return HttpResponse(status=HTTPStatus.FORBIDDEN)
    return HttpResponse(status=HTTPStatus.NO_CONTENT, headers={BEARER_HEADER: bearer.as_header()})


@login_not_required
@never_cache
def refuse(request: HttpRequest) -> HttpResponse:
    """Say why a request did not reach the MCP server. `admit` can give nginx only a status."""
    try:
        identify(request)
    except NotAuthenticated as refusal:
        return _challenge(request, refusal)
    except NotAllowed as refusal:
        return _error(refusal, HTTPStatus.FORBIDDEN)
    if request.headers.get("X-Method", request.method) == "POST":
        # The request was admitted, so the status that brought it here was the MCP server's.
        wrong = Refusal("The MCP server gave no valid answer.", code="unavailable")
        return _error(wrong, HTTPStatus.BAD_GATEWAY)
    only_post = Refusal("Send each message by POST. There is no stream.", code="method_not_allowed")
    response = _error(only_post, HTTPStatus.METHOD_NOT_ALLOWED)
    response["Allow"] = "POST"
    return response


def _challenge(request: HttpRequest, refusal: NotAuthenticated) -> HttpResponse:
    status, has_token = HTTPStatus.UNAUTHORIZED, refusal.code != "no_token"
    if not has_token and request.headers.get("Accept", "").startswith("text/html"):
        context = {"title": "This address is for agents", "console_url": settings.CONSOLE_URL}
        response = render(request, "agent/mcp.html", context, status=status)
    else:
        response = _error(refusal, status)
    metadata = f"{settings.CONSOLE_URL}/.well-known/oauth-protected-resource/mcp"
    challenge = f'Bearer resource_metadata="{metadata}", scope="{SCOPE}"'
    response["WWW-Authenticate"] = challenge + ', error="invalid_token"' * has_token
    return response


def _error(refusal: Refusal, status: HTTPStatus) -> HttpResponse:
    return JsonResponse(error_document(refusal), status=status)


def error_document(refusal: Refusal) -> dict[str, str]:
    """In OAuth's form, which MCP's clients show to their user."""
    return {"error": refusal.code, "error_description": str(refusal)}
