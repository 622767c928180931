from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.urls import set_script_prefix

from apps.site import middleware


class AppAdmissionMiddleware(middleware.AdmissionMiddleware):
    """A site app is open when the site is, and its own links keep the share link."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        def under_the_link(request: HttpRequest) -> HttpResponse:
            set_script_prefix(request.path.removesuffix(request.path_info))
            return get_response(request)

        super().__init__(under_the_link)
