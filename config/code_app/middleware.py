from urllib.parse import unquote, urlsplit

from django.http import HttpRequest, HttpResponse, HttpResponseForbidden
from django.utils.deprecation import MiddlewareMixin

from apps.core.actors import Actor, StaffRole

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


class StaffRequest(HttpRequest):
    staff: Actor


class StaffMiddleware(MiddlewareMixin):
    """Gives a Console app `request.staff`. nginx has asked the Console who that is."""

    def process_request(self, request: StaffRequest) -> HttpResponse | None:
        if request.path_info == "/-/health":
            return None
        rank, _, name = request.headers.get("X-Staff", "").partition(" ")
        if not name:
            return _forbidden("Open this app from the Console.")
        request.staff = Actor(unquote(name), StaffRole(rank))
        if request.method in SAFE_METHODS or request.staff.has(StaffRole.MEMBER):
            return None
        return _forbidden("A viewer may look, but not change anything.")


class SameOriginMiddleware(MiddlewareMixin):
    """Stops forged requests without a cookie, of which an app has none."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        origin = request.headers.get("Origin")
        if request.method in SAFE_METHODS or not origin:
            return None
        if urlsplit(origin).netloc == request.get_host():
            return None
        return _forbidden("This form was sent from another site.")


def _forbidden(why: str) -> HttpResponse:
    return HttpResponseForbidden(why, content_type="text/plain")
