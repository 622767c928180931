"""What happens around every route."""

import json
from contextlib import ExitStack
from datetime import datetime
from functools import lru_cache
from http import HTTPStatus
from itertools import count
from typing import Any, cast
from urllib.parse import unquote_to_bytes

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.urls import Resolver404, resolve
from django.utils import timezone
from pydantic import BaseModel

from apps.agent import audit
from apps.api import errors, routes
from apps.api.calls import ApiRequest
from apps.api.hints import ApiHints
from apps.api.limits import PREFIX
from apps.core import hints, lock_waits
from apps.core.errors import InvalidInput, NotFound, Refusal
from apps.core.text import UNSTORABLE
from apps.tables import connections
from apps.tables.middleware import Closing

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
}


def handle(plain: HttpRequest) -> HttpResponseBase:
    request, began, refusal = cast(ApiRequest, plain), timezone.now(), None

    def is_agent() -> bool:
        return hasattr(request, "actor") and request.actor.is_agent

    with (
        ExitStack() as request.slots,
        hints.using(ApiHints()),
        connections.on_behalf_of(lambda: request.actor.name if hasattr(request, "actor") else ""),
        lock_waits.as_agent_if(is_agent),
    ):
        try:
            response = _route(request)
        except Exception as error:
            refusal = errors.as_refusal(error)
            response = errors.response_to(refusal)
        if is_agent() and not isinstance(refusal, errors.TooManyCalls):
            _record(request, response, refusal, began)
        if isinstance(response, StreamingHttpResponse):
            response.streaming_content = Closing(iter(response), request.slots.pop_all())
        else:
            response["Content-Length"] = len(cast(HttpResponse, response).content)
    for name, value in HEADERS.items():
        response[name] = value
    # Django would log the address of every refused call, and a filter in it may hold a value.
    vars(response)["_has_been_logged"] = True
    return response


def _route(request: ApiRequest) -> HttpResponseBase:
    request.get_host()
    try:
        match = request.resolver_match = resolve(request.path_info, routes)
    except Resolver404:
        match = None
    if match is None or match.url_name == "api-root":
        raise NotFound(f"There is no such route. {PREFIX}openapi.json lists them.", code="no_route")
    # Django would read a stray byte as another character, and a filter would then match other rows.
    query = request.META.get("QUERY_STRING", "").encode("latin-1")
    text = unquote_to_bytes(query).decode(errors="surrogateescape")
    if UNSTORABLE.search(request.path_info + text):
        raise InvalidInput("The address has a NUL, or is not UTF-8.")
    response: HttpResponseBase = match.func(request, **match.kwargs)
    if response.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
        allowed = ", ".join(sorted(response["Allow"].split(", ")))
        raise Refusal(f"This takes only {allowed}.", code="method_not_allowed", allowed=allowed)
    return response


@lru_cache(1_000)
def _reads(*same: str) -> "count[int]":
    """Counts the reads that would leave equal entries, so that paging buries nothing."""
    return count()


def _record(
    request: ApiRequest, response: HttpResponseBase, refusal: Refusal | None, began: datetime
) -> None:
    """An agent's call goes into Activity, as one over MCP does."""
    arguments: dict[str, Any] = {}
    for name, value in getattr(request, "arguments", {}).items():
        is_model = isinstance(value, BaseModel)
        arguments |= value.model_dump(exclude_unset=True) if is_model else {name: value}
    # Lists and objects may be rows, which Activity could neither mask nor erase.
    kept = {name: value for name, value in arguments.items() if isinstance(value, str | int)}
    kept.pop("after", None)  # A cursor has a row's values too, and differs with each page.
    is_read = request.method == "GET" and not refusal
    if is_read and next(_reads(request.actor.conversation, request.path, f"{kept} {began:%F %R}")):
        return
    made = {"request": refusal.facts.get("request")} if refusal else {}
    if not refusal and request.method != "GET" and isinstance(response, HttpResponse):
        made = json.loads(response.content)
    route = request.resolver_match.route if request.resolver_match else ""
    audit.record(
        f"{request.method} /{route}",
        kept,
        began,
        str(refusal or "It was answered."),
        by=request.actor.name,
        ok=refusal is None,
        client="REST API",
        session=request.actor.conversation or None,
        change=made.get("change"),
        request=made.get("request"),
    )
