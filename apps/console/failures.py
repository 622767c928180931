"""What Django shows when no view could answer. These pages need no database and no login."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string


def server_error(request: HttpRequest) -> HttpResponse:
    return _page(
        "Something went wrong",
        "Try again in a moment. If it goes on, the operator can see why with bulkhead status "
        "and bulkhead logs console.",
        HTTPStatus.INTERNAL_SERVER_ERROR,
    )


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return _page(
        "That form is out of date",
        "Nothing was changed. This happens after logging in again in another tab, or with cookies "
        "turned off. Go back, copy what you typed, and reload the page.",
        HTTPStatus.FORBIDDEN,
    )


def _page(title: str, advice: str, status: HTTPStatus) -> HttpResponse:
    text = render_to_string("console/failure.html", {"title": title, "advice": advice})
    return HttpResponse(text, status=status)
