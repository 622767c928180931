from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.backups import activity, ledger, scheduling
from apps.backups.errands import TableRestore
from apps.backups.forms import TableRestoreForm
from apps.console import navigation, overview, pages
from apps.console.forms import refusals_shown_on
from apps.console.navigation import Entry, Section
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import Rank
from apps.core.errors import Refusal
from apps.stack import maintenance
from apps.system.keys import custody


@staff_view(Rank.ADMIN)
def index(request: HttpRequest) -> HttpResponse:
    words, error = request.POST.get("words"), ""
    if words is not None:
        try:
            _schedule(request, words)
            return redirect("backups:index")
        except Refusal as refusal:
            error = str(refusal)
    context = {
        "backups": ledger.entries(settings.HOME),
        "activity": activity.latest(settings.HOME),
        "plan": scheduling.current(),
        "words": words,
        "error": error,
        "shelf": ledger.shelf(settings.HOME),
        "master_key": custody.folder(settings.HOME),
    }
    return page(request, "backups/index.html", "Backups", context, status=400 if error else 200)


def _schedule(request: HttpRequest, words: str) -> None:
    if "stop" in request.POST:
        scheduling.remove(by=actor(request))
        messages.success(request, "Backups are no longer scheduled.")
    else:
        scheduling.set_to(words, by=actor(request))
        messages.success(request, "Backups are scheduled.")


@require_POST
@staff_view(Rank.ADMIN)
def start(request: HttpRequest, verb: str) -> HttpResponse:
    if not activity.is_under_way(settings.HOME):
        maintenance.ask(settings.HOME, verb, seconds=30)
    return redirect("backups:index")


@staff_view(Rank.ADMIN)
def restore_table(request: HttpRequest, number: int) -> HttpResponse:
    backup = ledger.numbered(settings.HOME, number)
    form = TableRestoreForm(backup, request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            if activity.is_under_way(settings.HOME):
                raise Refusal("A backup is being made or opened. Try again when that is done.")
            order = TableRestore(backup=number, by=actor(request), **form.cleaned_data)
            maintenance.ask(settings.HOME, "start-table-restore", order, seconds=30)
            return redirect("backups:index")
    context, trail = {"backup": backup, "form": form}, [("Backups", reverse("backups:index"))]
    return page(request, "backups/restore_table.html", "Restore a table", context, trail=trail)


@overview.card("backups/card.html", position=80)
def card(request: HttpRequest) -> dict[str, Any]:
    return rights(request) | {
        "last": next(iter(ledger.entries(settings.HOME)), None),
        "activity": activity.latest(settings.HOME),
        "plan": scheduling.current(),
    }


pages.mount(
    "backups/",
    "backups",
    [
        path("", index, name="index"),
        path("create/", start, {"verb": "start-backup"}, name="create"),
        path("check/", start, {"verb": "start-backup-check"}, name="check"),
        path("<int:number>/restore/", restore_table, name="restore_table"),
    ],
)
navigation.add(Entry(Section.OPERATIONS, 30, "Backups", "backup", "backups:index", Rank.ADMIN))
