"""What the Console's own pages share: who is asking, who may, and the admin's frame."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, cast

from django.contrib import admin
from django.http import HttpRequest, HttpResponseBase
from django.template.response import TemplateResponse
from django.views.decorators.cache import never_cache

from apps.console.models import Staff
from apps.core.actors import Actor, StaffRole

P = ParamSpec("P")
View = Callable[Concatenate[HttpRequest, P], HttpResponseBase]


def actor(request: HttpRequest) -> Actor:
    """Middleware has sent anyone who is not logged in to the login page."""
    return cast(Staff, request.user).actor


def rights(request: HttpRequest) -> dict[str, bool]:
    """For a template, to offer only what would be allowed."""
    by = actor(request)
    return {"is_member": by.has(StaffRole.MEMBER), "is_admin": by.has(StaffRole.ADMIN)}


def staff_view(rank: StaffRole = StaffRole.VIEWER) -> Callable[[View[P]], View[P]]:
    """Admit staff of `rank` and above, and keep the page out of every cache."""

    def decorate(view: View[P]) -> View[P]:
        @wraps(view)
        def guarded(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponseBase:
            actor(request).require(rank, "use this page")
            return view(request, *args, **kwargs)

        return never_cache(guarded)

    return decorate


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
