from http import HTTPStatus
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from apps.console.forms import ConfirmationNeeded
from apps.console.hints import ConsoleHints
from apps.console.models import Staff
from apps.console.pages import page
from apps.core import hints
from apps.core.errors import NotAllowed, NotFound, Refusal


class RefusalMiddleware(MiddlewareMixin):
    """Shows a refusal that no form has caught as a page, and not as a server error."""

    def __call__(self, request: HttpRequest) -> Any:
        with hints.using(ConsoleHints()):
            return super().__call__(request)

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        reason = str(exception)
        match exception:
            case ConfirmationNeeded():
                return _ask(request, exception)
            case Http404():
                title, status = "Not found", HTTPStatus.NOT_FOUND
                reason = "There is nothing at this address. It may have been removed."
            case NotAllowed():
                title, status = "Not allowed", HTTPStatus.FORBIDDEN
            case NotFound():
                title, status = "Not found", HTTPStatus.NOT_FOUND
            case Refusal():
                title, status = "That did not work", HTTPStatus.BAD_REQUEST
            case _:
                return None
        return page(request, "console/refused.html", title, {"reason": reason}, status=status)


def _ask(request: HttpRequest, needed: ConfirmationNeeded) -> HttpResponse:
    own = {"csrfmiddlewaretoken", "confirmed"}
    fields = [
        (name, each) for name, sent in request.POST.lists() if name not in own for each in sent
    ]
    context = vars(needed) | {"fields": fields, "is_asked_again": "confirmed" in request.POST}
    return page(request, "console/confirm.html", "Are you sure?", context)


def client_address(request: HttpRequest) -> str:
    """Only nginx can reach the Console's socket, and it always overwrites this header."""
    return request.headers.get("X-Real-IP", "127.0.0.1")


def login_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """One count of failures per person, however their name is spelled."""
    typed = (credentials or request.POST).get("username", "")
    return Staff.normalize_username(str(typed)).strip().lower()
