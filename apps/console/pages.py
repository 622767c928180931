"""What the Console's own pages share: who is asking, who may, and the admin's frame."""

from collections.abc import Callable, Sequence
from functools import lru_cache, wraps
from http import HTTPStatus
from typing import Any, Concatenate, ParamSpec, TypeVar, cast
from urllib.parse import urlsplit

from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.urls import resolve
from django.utils.http import url_has_allowed_host_and_scheme

from apps.console.models import Staff
from apps.core.actors import Actor, StaffRole

P = ParamSpec("P")
R = TypeVar("R")
View = Callable[Concatenate[HttpRequest, P], HttpResponseBase]


def actor(request: HttpRequest) -> Actor:
    """Middleware has sent anyone who is not logged in to the login page."""
    return cast(Staff, request.user).actor


def rights(request: HttpRequest) -> dict[str, bool]:
    """For a template, to offer only what would be allowed."""
    by = actor(request)
    return {
        "is_member": by.has(StaffRole.MEMBER),
        "is_admin": by.has(StaffRole.ADMIN),
        "is_limited": by.is_limited,
    }


def staff_view(
    rank: StaffRole = StaffRole.VIEWER, *, limited: bool = False
) -> Callable[[View[P]], View[P]]:
    """Make it a view of the admin site, which no cache keeps, for staff of `rank` and above.

    Whoever may use only some apps is refused, unless `limited` says that it keeps to theirs.
    """

    def decorate(view: View[P]) -> View[P]:
        @wraps(view)
        def guarded(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponseBase:
            actor(request).require(rank, "use this page")
            return admin.site.admin_view(view)(request, *args, **kwargs)

        guarded.rank = rank  # type: ignore[attr-defined]
        return open_to_limited(guarded) if limited else guarded

    return decorate


def open_to_limited(function: Callable[P, R]) -> Callable[P, R]:
    """Say, of a card or of a view that is no `staff_view`, that it keeps to the reader's apps."""

    @wraps(function)
    def marked(*args: P.args, **kwargs: P.kwargs) -> R:
        return function(*args, **kwargs)

    marked.is_open_to_limited = True  # type: ignore[attr-defined]
    return marked


def is_within_limits(by: Actor, view: object) -> bool:
    return not by.is_limited or getattr(view, "is_open_to_limited", False)


def may_open(by: Actor, path: str) -> bool:
    """Whether the page's own gate would let them in, so that no link leads to a refusal."""
    view = _view_at(path)
    return by.has(getattr(view, "rank", StaffRole.VIEWER)) and is_within_limits(by, view)


@lru_cache(maxsize=200)
def _view_at(path: str) -> object:
    return resolve(path).func


def page(
    request: HttpRequest,
    template: str,
    title: str,
    context: dict[str, Any] | None = None,
    *,
    trail: Sequence[tuple[str, str]] = (),
    status: int = 200,
) -> TemplateResponse:
    """Render a child of console/page.html. `trail` has the parent pages' titles and URLs."""
    frame = admin.site.each_context(request) | {"title": title, "trail": trail}
    return TemplateResponse(request, template, frame | (context or {}), status=status)


def plain_page(title: str, advice: str, status: HTTPStatus) -> HttpResponse:
    """For when no view could answer. It needs no database and no login."""
    text = render_to_string("console/failure.html", {"title": title, "advice": advice})
    return HttpResponse(text, status=status, headers={"Cache-Control": "no-store"})


def server_error(request: HttpRequest) -> HttpResponse:
    return plain_page(
        "Something went wrong",
        "Try again in a moment. If it goes on, the operator can see why with bulkhead status "
        "and bulkhead logs console.",
        HTTPStatus.INTERNAL_SERVER_ERROR,
    )


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return plain_page(
        "That form is out of date",
        "Nothing was changed. This happens after logging in again in another tab, or with cookies "
        "turned off. Go back, copy what you typed, and reload the page.",
        HTTPStatus.FORBIDDEN,
    )


def previous_page(request: HttpRequest) -> str:
    """The path of the page that the request came from, or else the Overview's."""
    path = urlsplit(request.headers.get("Referer", ""))._replace(scheme="", netloc="").geturl()
    return path if path.startswith("/") and url_has_allowed_host_and_scheme(path, None) else "/"
