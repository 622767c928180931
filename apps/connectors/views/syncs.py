from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from apps.connectors import catalog, sync_requests, syncs
from apps.connectors.models import Sync
from apps.connectors.syncs import binding, running
from apps.connectors.syncs.binding import Binding, Stopped
from apps.connectors.syncs.settings import SyncSettings
from apps.connectors.views.forms import faults_shown_on
from apps.connectors.views.sync_form import SyncForm
from apps.console import work
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.progress import Progress
from apps.tables import connections, history

RUNS_A_PAGE = 50
OPTIONS_HELP = "Each option that begins with -- is a field under the sync's Change button."


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    by = actor(request)
    rows = [
        (sync, binding.follow(sync, by=by), syncs.next_runs(sync), sync.runs.first())
        for sync in Sync.objects.all()
    ]
    return page(request, "connectors/syncs/index.html", "Syncs", {"rows": rows} | rights(request))


@staff_view()
def show(request: HttpRequest, pk: int) -> HttpResponse:
    by, sync = actor(request), syncs.find(pk)
    problems, runs = binding.follow(sync, by=by), syncs.runs(sync, by=by)
    listed = Paginator(runs, RUNS_A_PAGE).get_page(request.GET.get("page"))
    with connections.reading() as connection:
        undone = history.undone_among(connection, [run.change for run in listed])
    context = {
        "sync": sync,
        "problems": problems,
        "has_table": not problems and Binding.of(sync).table_id,
        "facts": [(*each, "") for each in SyncSettings.of(sync).facts().items()],
        "next_runs": syncs.next_runs(sync),
        "last": runs[0] if runs else None,
        "listed": listed,
        "is_masked": not syncs.sees_details(by),
        "options_help": OPTIONS_HELP,
        "undone": undone,
        "undoable_since": timezone.now() - connections.undo_period(),
    }
    return _page(request, "connectors/syncs/sync.html", str(sync), context)


@staff_view(StaffRole.MEMBER)
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    by, sync = actor(request), None if pk is None else syncs.find(pk)
    accepts = sync_requests.accepted_by_saving(sync, by=by) if sync else []
    connectors = [each.name for each in catalog.listed(by=by)]
    form = SyncForm(request.POST or None, connectors, sync)
    if form.is_valid():
        with faults_shown_on(form):
            saved = sync_requests.save(form.source(), by=by)
            if isinstance(saved, Sync):
                messages.success(request, "The sync is saved.")
            else:
                messages.info(request, "The sync waits for an admin's approval.")
            return redirect(saved)
    context = {"form": form, "sync": sync, "accepts": accepts, "connectors": connectors}
    return _page(request, "connectors/syncs/form.html", "Change" if sync else "Add a sync", context)


@require_POST
@staff_view(StaffRole.MEMBER)
def run(request: HttpRequest, pk: int) -> HttpResponse:
    sync, agreed = syncs.find(pk), request.POST.get("may_delete", "")
    may_delete = int(agreed) if agreed.isdecimal() and len(agreed) < 19 else 0
    by, back = actor(request), sync.get_absolute_url()
    return redirect(
        work.start(str(sync), perform, by=by, retry_url=back, pk=pk, may_delete=may_delete)
    )


def perform(*, by: Actor, progress: Progress, pk: int, may_delete: int) -> work.WorkResult:
    try:
        done = running.run(pk, by=by, may_delete=may_delete, progress=progress)
    except (Stopped, running.AlreadyRunning):
        raise
    except Refusal as refusal:
        if not syncs.sees_details(by):
            raise Refusal("The run failed. An admin sees why on the sync's page.") from None
        raise Refusal(f"{refusal}" + f" {OPTIONS_HELP}" * ("--" in str(refusal))) from None
    return work.WorkResult(done.message, reverse("connectors:sync", args=[pk]))


@require_POST
@staff_view(StaffRole.MEMBER)
def switch(request: HttpRequest, pk: int) -> HttpResponse:
    sync = syncs.find(pk)
    (syncs.resume if "on" in request.POST else syncs.pause)(sync, by=actor(request))
    return redirect(sync)


@require_POST
@staff_view(StaffRole.ADMIN)
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    syncs.remove(syncs.find(pk), by=actor(request))
    messages.success(request, "The sync is removed. Its table stays.")
    return redirect("connectors:syncs")


def _page(request: HttpRequest, template: str, title: str, context: dict[str, Any]) -> HttpResponse:
    trail = [("Syncs", reverse("connectors:syncs"))]
    if "form" in context and (sync := context["sync"]):
        trail.append((str(sync), sync.get_absolute_url()))
    return page(request, template, title, context | rights(request), trail=trail)
