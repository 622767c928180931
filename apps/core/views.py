"""What every web surface answers: health and readiness, and 503 when it cannot serve just now."""

import sys
from collections.abc import Callable
from http import HTTPStatus

from django.conf import settings
from django.db import Error, connections
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.views.decorators.cache import never_cache

from apps.core.errors import Overloaded
from apps.core.surfaces import Database

#: A replica that has lost its primary may hold a page that has since been taken down.
_IS_CURRENT = "SELECT NOT pg_is_in_recovery() OR EXISTS (SELECT FROM pg_stat_wal_receiver)"


@never_cache
def health(request: HttpRequest) -> HttpResponse:
    """Answers whenever this process does."""
    return HttpResponse("ok", content_type="text/plain")


@never_cache
def ready(request: HttpRequest) -> HttpResponse:
    """Succeeds while every database that this surface cannot serve without is fit to be read."""
    states = {database.value: _state(database) for database in settings.READY_DATABASES}
    is_ready = set(states.values()) == {"ok"}
    status = HTTPStatus.OK if is_ready else HTTPStatus.SERVICE_UNAVAILABLE
    return JsonResponse({"ready": is_ready, "databases": states}, status=status)


def _state(database: Database) -> str:
    connection = connections[database.alias]
    if connection.connection and not connection.is_usable():
        connection.close()
    try:
        with connection.cursor() as cursor:
            cursor.execute(_IS_CURRENT)
            return "ok" if cursor.fetchone() == (True,) else "not streaming"
    except Error:
        return "unreachable"


View = Callable[[HttpRequest], HttpResponse]


class OverloadMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        return response_to(exception) if isinstance(exception, Overloaded) else None


class PlainOverloadMiddleware(MiddlewareMixin):
    """For code apps, whose visitors must not learn who or what is in the way."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, Overloaded):
            return None
        return _unavailable("The database is busy. Try again in a moment.", "text/plain")


def handler500(otherwise: View) -> View:
    """An error in middleware, as in loading the session, reaches no `process_exception`."""

    def handle(request: HttpRequest) -> HttpResponse:
        error = sys.exception()
        return response_to(error) if isinstance(error, Overloaded) else otherwise(request)

    return handle


def response_to(error: Overloaded) -> HttpResponse:
    """The page needs no database."""
    text = render_to_string("console/failure.html", {"title": "Busy", "advice": str(error)})
    return _unavailable(text, "text/html; charset=utf-8")


def _unavailable(text: str, content_type: str) -> HttpResponse:
    headers = {"Retry-After": "10", "Cache-Control": "no-store"}
    return HttpResponse(text, content_type, status=HTTPStatus.SERVICE_UNAVAILABLE, headers=headers)
