"""Answering 503 with the reason when a request cannot be served just now."""

import sys
from collections.abc import Callable
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from apps.core.errors import Overloaded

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
