"""The page on which an admin sees PostgreSQL's sessions, and ends one."""

from collections import Counter
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from apps.console import forms, pages
from apps.core.actors import StaffRole
from apps.core.errors import Refusal
from apps.stack import watchdog
from apps.stack.privileges import declared
from apps.stack.sessions import end_session, list_sessions


@pages.staff_view(StaffRole.ADMIN)
def index(request: HttpRequest) -> HttpResponse:
    sessions = list_sessions(by=pages.actor(request))
    in_use = Counter(each.login for each in sessions)
    context = {
        "sessions": [each for each in sessions if each.began_at or each.blocks],
        "logins": [
            (login, in_use[login], rules.connections)
            for login, rules in declared.table().roles.items()
            if in_use[login]
        ],
        "events": watchdog.events(settings.HOME),
    }
    return pages.page(request, "stack/sessions.html", "Database sessions", context)


@require_POST
@pages.staff_view(StaffRole.ADMIN)
def end(request: HttpRequest, pid: int) -> HttpResponse:
    connected_at: Any = request.POST.get("connected_at", "")
    try:
        ended = end_session(
            pid, connected_at, by=pages.actor(request), confirm=forms.confirmation(request)
        )
    except Refusal as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, f"Ended session {pid} of {ended.who}.")
    return redirect("sessions:index")
