from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase


class ApiMiddleware:
    """Answers the API's calls before sessions, CSRF, form replay and the login page get a say."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if not request.path_info.startswith("/api/"):
            return self.get_response(request)
        from apps.api import handler  # An idle Console does without the API.

        return handler.handle(request)
