"""The page on which an admin sees PostgreSQL's sessions, and ends one."""

from collections import Counter

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from apps.console import pages
from apps.core.actors import StaffRole
from apps.core.errors import Refusal, describe_invalid
from apps.stack import maintenance, watchdog
from apps.stack.privileges import declared
from apps.stack.sessions import EndSession, SessionSummary


@pages.staff_view(StaffRole.ADMIN)
def index(request: HttpRequest) -> HttpResponse:
    sessions = [
        SessionSummary(**each) for each in maintenance.ask(settings.HOME, "sessions", seconds=15)
    ]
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
    try:
        order = EndSession(pid=pid, connected_at=request.POST.get("connected_at"))
        ended = SessionSummary(**maintenance.ask(settings.HOME, "end-session", order, seconds=15))
    except ValidationError as error:
        messages.error(request, describe_invalid(error))
    except Refusal as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, f"Ended session {pid} of {ended.who}.")
    return redirect("sessions:index")
