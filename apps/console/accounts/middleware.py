from collections.abc import Callable
from typing import Any

from django.contrib import auth
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from apps.console.accounts import devices, policy, sessions
from apps.console.models import Staff

#: All that is open to someone who must set up a device and has not.
BEFORE_ENROLMENT = {"accounts:enrol", "accounts:link", "admin:logout"}


class SecondStepMiddleware(MiddlewareMixin):
    """Stands before every view, those that need no login included: they may still honour one."""

    def process_view(
        self, request: HttpRequest, view: Callable[..., Any], *arguments: Any
    ) -> HttpResponse | None:
        if not isinstance(request.user, Staff):
            return None
        device, match = devices.of(request.user), request.resolver_match
        if not sessions.is_bound_to(request, device):
            auth.logout(request)
            return None
        if device or (match and match.view_name in BEFORE_ENROLMENT) or not policy.is_required():
            return None
        return redirect_to_login(request.get_full_path(), "accounts:enrol")
