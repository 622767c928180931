from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin

_LOGIN = {"admin:login", "accounts:second_step", "accounts:enrol"}


class PopupMiddleware(MiddlewareMixin):
    """Lets a hosted assistant keep hold of the popup in which it has opened the consent.

    Django's opener policy on any response along the way would make the popup look closed.
    """

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        view = request.resolver_match.view_name if request.resolver_match else ""
        wanted = request.GET.get("next", "") if view in _LOGIN else request.path
        if wanted.partition("?")[0] == reverse("oauth:authorize"):
            response["Cross-Origin-Opener-Policy"] = "unsafe-none"
        return response
