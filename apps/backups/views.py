from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from apps.backups import activity, errands, inventory, ledger, scheduling
from apps.backups.forms import TableRestoreForm
from apps.backups.ledger import Listed
from apps.backups.manifest import Trashed
from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.stack.maintenance import as_operator
from apps.system import master_key

#: A backup is late once it was due this long ago.
LATE_AFTER = timedelta(hours=1)


@staff_view(StaffRole.ADMIN)
def index(request: HttpRequest) -> HttpResponse:
    words, error = request.POST.get("words"), ""
    if words is not None:
        try:
            _schedule(request, words)
            return redirect("backups:index")
        except Refusal as refusal:
            error = str(refusal)
    backups = inventory.backups()
    context = {
        "backups": backups,
        "dropped": _dropped(backups),
        "activity": activity.latest(settings.HOME),
        "plan": scheduling.current(),
        "words": words,
        "error": error,
        "shelf": ledger.shelf(settings.HOME),
        "master_key": master_key.folder(settings.HOME),
    }
    return page(request, "backups/index.html", "Backups", context, status=400 if error else 200)


def _dropped(backups: list[Listed]) -> list[tuple[Trashed, Listed]]:
    """Each table in a backup's trash with the best backup that holds it, the last dropped first."""
    usable = [each for each in reversed(backups) if not each.is_lost]
    best_last = sorted(usable, key=lambda each: each.passed)
    holders = {trashed: backup for backup in best_last for trashed in backup.trash}
    return sorted(holders.items(), key=lambda pair: -pair[0].id)


def _schedule(request: HttpRequest, words: str) -> None:
    if "stop" in request.POST:
        scheduling.remove(by=actor(request))
        messages.success(request, "Backups are no longer scheduled.")
    else:
        scheduling.set_to(words, by=actor(request))
        messages.success(request, "Backups are scheduled.")


@require_POST
@staff_view(StaffRole.ADMIN)
def start(request: HttpRequest, procedure: Callable[[Home], None]) -> HttpResponse:
    if not activity.is_under_way(settings.HOME):
        as_operator(procedure, seconds=30)(settings.HOME)
    return redirect("backups:index")


@staff_view(StaffRole.ADMIN)
def restore_table(request: HttpRequest, number: int) -> HttpResponse:
    backup = ledger.numbered(settings.HOME, number)
    form = TableRestoreForm(backup, request.POST or None, chosen=request.GET.get("table"))
    if form.is_valid():
        with refusals_shown_on(form):
            if activity.is_under_way(settings.HOME):
                raise Refusal("A backup is being made or opened. Try again when that is done.")
            restore = as_operator(errands.start_table_restore, seconds=30)
            restore(settings.HOME, number, by=actor(request), **form.cleaned_data)
            return redirect("backups:index")
    context, trail = {"backup": backup, "form": form}, [("Backups", reverse("backups:index"))]
    return page(request, "backups/restore_table.html", "Restore a table", context, trail=trail)


def card(request: HttpRequest) -> dict[str, Any]:
    backups, doing = inventory.backups(), activity.latest(settings.HOME)
    due = scheduling.last_due(timezone.now() - LATE_AFTER)
    is_missed = due is not None and not any(each.created_at >= due for each in backups)
    good = (each for each in backups if each.status == "passed" and not each.missing)
    return rights(request) | {
        "last": next((each for each in backups if not each.is_lost), None),
        "lost": next((each for each in backups[:1] if each.is_lost), None),
        "good": next(good, None),
        "activity": doing,
        "due": due,
        "is_late": is_missed and (doing is None or doing.is_finished),
        "plan": scheduling.current(),
    }
