from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from apps.backups import records, runs
from apps.backups.archive import BackedUpTrash
from apps.backups.forms import TableRestoreForm
from apps.backups.models import JOB
from apps.backups.records import ListedBackup
from apps.console import jobs
from apps.console.forms import refusals_shown_on
from apps.console.models import Run
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import Refusal
from apps.system import master_key


@staff_view(StaffRole.ADMIN)
def index(request: HttpRequest) -> HttpResponse:
    by, words, error = actor(request), request.POST.get("words"), ""
    if words is not None:
        try:
            runs.set_schedule("off" if "stop" in request.POST else words, by=by)
        except Refusal as refusal:
            error = str(refusal)
        else:
            now = "scheduled" if runs.show_schedule(by=by).cron else "no longer scheduled"
            messages.success(request, f"Backups are {now}.")
            return redirect("backups:index")
    backups = runs.backups()
    context = {
        "backups": backups,
        "dropped": _dropped(backups),
        "run": _latest_run(backups),
        "schedule": runs.show_schedule(by=by),
        "words": words,
        "error": error,
        "folder": records.archive_folder(settings.HOME),
        "master_key": master_key.folder(settings.HOME),
    }
    return page(request, "backups/index.html", "Backups", context, status=400 if error else 200)


def _latest_run(backups: list[ListedBackup]) -> Run | None:
    """How it ended is no longer news once the operator has made a later backup."""
    run = runs.latest()
    is_old = run and run.finished_at and backups and backups[0].created_at > run.finished_at
    return None if is_old else run


def _dropped(backups: list[ListedBackup]) -> list[tuple[BackedUpTrash, ListedBackup]]:
    """Each table in a backup's trash with the best backup that holds it, the last dropped first."""
    usable = [each for each in reversed(backups) if not each.is_lost]
    best_last = sorted(usable, key=lambda each: each.passed)
    holders = {trashed: backup for backup in best_last for trashed in backup.trash}
    return sorted(holders.items(), key=lambda pair: -pair[0].id)


@require_POST
@staff_view(StaffRole.ADMIN)
def create(request: HttpRequest) -> HttpResponse:
    runs.start_backup(by=actor(request))
    return redirect("backups:index")


@require_POST
@staff_view(StaffRole.ADMIN)
def check(request: HttpRequest) -> HttpResponse:
    runs.start_check(by=actor(request))
    return redirect("backups:index")


@staff_view(StaffRole.ADMIN)
def restore_table(request: HttpRequest, number: int) -> HttpResponse:
    backup = records.numbered(settings.HOME, number)
    form = TableRestoreForm(backup, request.POST or None, chosen=request.GET.get("table"))
    if form.is_valid():
        with refusals_shown_on(form):
            runs.start_table_restore(number, by=actor(request), **form.cleaned_data)
            return redirect("backups:index")
    context, trail = {"backup": backup, "form": form}, [("Backups", reverse("backups:index"))]
    return page(request, "backups/restore_table.html", "Restore a table", context, trail=trail)


def card(request: HttpRequest) -> dict[str, Any]:
    run = _latest_run(backups := runs.backups())
    slots = jobs.latest_slots(timezone.now() - jobs.OVERDUE_AFTER)
    due = next((slot for job, slot in slots if job.key == JOB), None)
    is_missed = due is not None and not any(each.created_at >= due for each in backups)
    good = (each for each in backups if each.status == "passed" and not each.missing)
    return rights(request) | {
        "last": next((each for each in backups if not each.is_lost), None),
        "lost": next((each for each in backups[:1] if each.is_lost), None),
        "good": next(good, None),
        "run": run,
        "due": due,
        "is_late": is_missed and (run is None or run.is_finished),
        "schedule": runs.show_schedule(by=actor(request)),
    }
