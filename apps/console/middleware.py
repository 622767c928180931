from http import HTTPStatus
from typing import Any

from django.contrib import auth
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParser
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin

from apps.console import submissions
from apps.console.accounts import sessions, two_step
from apps.console.forms import ConfirmationNeeded
from apps.console.hints import ConsoleHints
from apps.console.models import Staff
from apps.console.pages import is_within_limits, page, previous_page
from apps.core import hints
from apps.core.errors import NotAllowed, NotFound, Refusal

#: All that is open to someone who must set up a device and has not.
BEFORE_ENROLMENT = {"accounts:enrol", "accounts:link", "admin:logout"}


class SecondStepMiddleware(MiddlewareMixin):
    """Stands before every view, those that need no login included: they may still honour one."""

    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        if not isinstance(request.user, Staff):
            return None
        device, match = two_step.device_of(request.user), request.resolver_match
        if not sessions.is_bound_to(request, device):
            auth.logout(request)
            return None
        if "CSRF_COOKIE" not in request.META:
            sessions.sign_csrf_secret(request, request.user)
        if device or (match and match.view_name in BEFORE_ENROLMENT) or not two_step.is_required():
            return None
        return redirect_to_login(request.get_full_path(), "accounts:enrol")


class RefusalMiddleware(MiddlewareMixin):
    """Shows a refusal that no form has caught as a page, and not as a server error."""

    def __call__(self, request: HttpRequest) -> Any:
        with hints.using(ConsoleHints()):
            return super().__call__(request)

    def process_view(self, request: HttpRequest, *view: Any) -> None:
        submissions.note_admitted(request)

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        return _page_for(request, exception)


class AppLimitMiddleware(MiddlewareMixin):
    """Keeps someone who may use only some apps from every view that does not say it is for them."""

    def process_view(self, request: HttpRequest, view: object, *rest: Any) -> HttpResponse | None:
        if not isinstance(request.user, Staff) or not getattr(view, "login_required", True):
            return None
        try:
            if not is_within_limits(request.user.actor, view):
                request.user.actor.require_every_app("use this page")
        except NotAllowed as refusal:
            return _page_for(request, refusal)
        return None


def _page_for(request: HttpRequest, exception: Exception) -> HttpResponse | None:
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
    submissions.allow_repeat(request)
    context = vars(needed) | {
        "fields": submissions.posted_fields(request),
        "files": list(request.FILES),
        "is_asked_again": "confirmed" in request.POST,
        "back": previous_page(request),
    }
    response = page(request, "console/confirm.html", "Are you sure?", context)
    add_never_cache_headers(response)
    return response


class _VerbatimNames(MultiPartParser):
    def sanitize_file_name(self, file_name: str) -> str | None:
        """Django reads HTML entities in a name, which makes Sales®ion of Sales&region."""
        return super().sanitize_file_name(file_name.replace("&", "&amp;"))


class UploadNameMiddleware(MiddlewareMixin):
    """Keeps the name of an upload as it was typed. It must come before whatever reads a form."""

    def process_request(self, request: HttpRequest) -> None:
        def parse(meta: Any, data: Any) -> Any:
            return _VerbatimNames(meta, data, request.upload_handlers, request.encoding).parse()

        request.parse_file_upload = parse  # type: ignore[method-assign,assignment]


def client_address(request: HttpRequest) -> str:
    """Only nginx can reach the Console's socket, and it always overwrites this header."""
    return request.headers.get("X-Real-IP", "127.0.0.1")


def login_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """One count of failures per person, however their name is spelled."""
    typed = (credentials or request.POST).get("username", "")
    return Staff.normalize_username(str(typed)).strip().lower()
