import json
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from apps.connectors import actions, sync_requests, syncs
from apps.connectors.forms import (
    AuditSearchForm,
    ConnectorForm,
    SecretForm,
    SyncForm,
    faults_shown_on,
)
from apps.connectors.models import Sync
from apps.connectors.syncs import binding, running
from apps.connectors.syncs.binding import Stopped, SyncBinding
from apps.connectors.syncs.settings import SyncSettings
from apps.console import work
from apps.console.forms import confirmation
from apps.console.model_fields import ModelHints
from apps.console.pages import actor, page, rights, staff_view
from apps.core import hints
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.progress import Progress
from apps.system.api.audit import AuditSearch
from apps.system.api.connectors import Connector
from apps.system.api.secrets import SecretInfo
from apps.tables import connections, history
from apps.tables.writing import FORMATS

RUNS_A_PAGE = 50

# Connectors


@staff_view()
def connector_list(request: HttpRequest) -> HttpResponse:
    context = {"connectors": actions.list_connectors(by=actor(request))}
    return _page(request, "index", "Connectors", context)


@staff_view()
def connector_detail(request: HttpRequest, name: str) -> HttpResponse:
    by = actor(request)
    connector = actions.get_connector(name, by=by)
    schemas = {"request": connector.request_schema, "reply": connector.reply_schema}
    context = {
        "connector": connector,
        "facts": actions.connector_facts(connector),
        "schemas": [(side, json.dumps(each, indent=2)) for side, each in schemas.items() if each],
        "entries": actions.search_audit(AuditSearch(connector=name, limit=10), by=by).entries,
    }
    return _page(request, "connector", name, context, ("Connectors", reverse("connectors:index")))


@staff_view(StaffRole.ADMIN)
def edit_connector(request: HttpRequest, name: str = "") -> HttpResponse:
    by, trail = actor(request), [("Connectors", reverse("connectors:index"))]
    initial: dict[str, Any] = {}
    if name:
        now = actions.get_connector(name, by=by)
        shown = {"headers": actions.header_lines(now), "seen": now.model_dump_json()}
        initial = now.model_dump(mode="json") | shown
        trail.append((name, reverse("connectors:show", args=[name])))
    secrets = [secret.name for secret in actions.list_secrets(by=by)]
    form = ConnectorForm(request.POST or None, secrets, initial)
    form.fields["name"].disabled = bool(name)
    if form.is_valid():
        with faults_shown_on(form):
            if name:
                seen = Connector.model_validate_json(form.cleaned_data["seen"])
                saved = actions.change_connector(seen, form.connector(), by=by)
            else:
                saved = actions.add_connector(form.connector(), by=by)
            messages.success(request, f"{'Saved' if name else 'Added'} {saved.name}.")
            return redirect("connectors:show", saved.name)
    title = "Change" if name else "Add a connector"
    return _page(request, "form", title, {"form": form, "name": name}, *trail)


@require_POST
@staff_view(StaffRole.ADMIN)
def remove_connector(request: HttpRequest, name: str) -> HttpResponse:
    actions.remove_connector(name, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"Removed {name}.")
    return redirect("connectors:index")


# Secrets


@staff_view()
def secret_list(request: HttpRequest) -> HttpResponse:
    return _page(
        request, "secrets", "Secrets", {"secrets": actions.list_secrets(by=actor(request))}
    )


@sensitive_post_parameters()
@staff_view(StaffRole.ADMIN)
def add_secret(request: HttpRequest) -> HttpResponse:
    suggested = {name: request.GET.get(name, "") for name in ("name", "type")}
    if request.method == "GET" and actions.find_secret(suggested["name"], by=actor(request)):
        return redirect("connectors:rotate_secret", suggested["name"])
    return _enter_secret(request, SecretForm(request.POST or None, initial=suggested), None)


@sensitive_post_parameters()
@staff_view(StaffRole.ADMIN)
def rotate_secret(request: HttpRequest, name: str) -> HttpResponse:
    secret = actions.get_secret(name, by=actor(request))
    form = SecretForm(request.POST or None, initial=secret.model_dump(mode="json"))
    form.fields["name"].disabled = True
    return _enter_secret(request, form, secret)


def _enter_secret(request: HttpRequest, form: SecretForm, old: SecretInfo | None) -> HttpResponse:
    if form.is_valid():
        with faults_shown_on(form):
            replaces = form.cleaned_data["version"] if old else 0
            saved = actions.set_secret(form.secret(), replaces, by=actor(request))
            messages.success(request, f"Set {saved.name} to version {saved.version}.")
            return redirect("connectors:secrets")
    title, context = f"Rotate {old.name}" if old else "Add a secret", {"form": form, "secret": old}
    return _page(request, "secret_form", title, context, ("Secrets", reverse("connectors:secrets")))


@require_POST
@staff_view(StaffRole.ADMIN)
def remove_secret(request: HttpRequest, name: str) -> HttpResponse:
    actions.remove_secret(name, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"Erased {name}.")
    return redirect("connectors:secrets")


# The audit


@staff_view()
def audit(request: HttpRequest) -> HttpResponse:
    form = AuditSearchForm(request.GET)
    context = {"form": form, "formats": FORMATS}
    if form.is_valid():
        with faults_shown_on(form):
            wanted = form.search(request.GET.get("before"))
            context |= dict(actions.search_audit(wanted, by=actor(request)))
    return _page(request, "audit", "Connector audit", context)


@staff_view()
def export_audit(request: HttpRequest) -> HttpResponseBase:
    form, format = AuditSearchForm(request.GET), request.GET.get("format", "csv")
    if form.is_valid():
        with faults_shown_on(form):
            chunks = actions.export_audit(form.search(), format, by=actor(request))
            response = StreamingHttpResponse(chunks)
            response["Content-Type"], extension = FORMATS[format]
            response["Content-Disposition"] = f'attachment; filename="audit.{extension}"'
            return response
    return _page(request, "audit", "Connector audit", {"form": form, "formats": FORMATS})


@require_POST
@staff_view(StaffRole.MEMBER)
def verify_audit(request: HttpRequest) -> HttpResponse:
    by, back = actor(request), reverse("connectors:audit")
    return redirect(work.start("Check the audit log", verify_in_background, by=by, retry_url=back))


def verify_in_background(*, by: Actor, progress: Progress) -> work.WorkResult:
    progress("Walking the chain", 0, 0)
    status = actions.verify_audit(by=by)
    if not status.ok:
        raise Refusal(status.summary)
    return work.WorkResult(status.summary, reverse("connectors:audit"))


# Syncs


@staff_view()
def sync_list(request: HttpRequest) -> HttpResponse:
    return _page(request, "syncs/index", "Syncs", {"rows": binding.list_syncs(by=actor(request))})


@staff_view()
def sync_detail(request: HttpRequest, pk: int) -> HttpResponse:
    by = actor(request)
    with hints.using(ModelHints(SyncSettings)):
        status, runs = binding.get_sync(pk, by=by), syncs.list_sync_runs(pk, by=by)
    sync, listed = status.sync, Paginator(runs, RUNS_A_PAGE).get_page(request.GET.get("page"))
    with connections.reading() as connection:
        undone = history.undone_among(connection, [run.change for run in listed])
    context = vars(status) | {
        "has_table": not status.problems and SyncBinding.of(sync).table_id,
        "facts": [(*each, "") for each in SyncSettings.of(sync).facts().items()],
        "listed": listed,
        "is_masked": not syncs.sees_details(by),
        "undone": undone,
        "undoable_since": timezone.now() - connections.undo_period(),
    }
    return _page(request, "syncs/sync", str(sync), context, ("Syncs", reverse("connectors:syncs")))


@staff_view(StaffRole.MEMBER)
def edit_sync(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    by, sync = actor(request), None if pk is None else syncs.find(pk)
    accepts = sync_requests.accepted_by_saving(sync, by=by) if sync else []
    connectors = [each.name for each in actions.list_connectors(by=by)]
    form = SyncForm(request.POST or None, connectors, sync)
    if form.is_valid():
        with faults_shown_on(form):
            asked = sync_requests.save_sync(form.source(), by=by, confirm=confirmation(request))
            if saved := Sync.objects.filter(request=asked).first():
                messages.success(request, "The sync is saved.")
            else:
                messages.info(request, "The sync waits for an admin's approval.")
            return redirect(saved or asked)
    trail = [("Syncs", reverse("connectors:syncs"))]
    trail += [(str(sync), sync.get_absolute_url())] if sync else []
    context = {"form": form, "accepts": accepts, "connectors": connectors}
    return _page(request, "syncs/form", "Change" if sync else "Add a sync", context, *trail)


@require_POST
@staff_view(StaffRole.MEMBER)
def run_sync(request: HttpRequest, pk: int) -> HttpResponse:
    sync, agreed = syncs.find(pk), request.POST.get("may_delete", "")
    may_delete = int(agreed) if agreed.isdecimal() and len(agreed) < 19 else 0
    by, back = actor(request), sync.get_absolute_url()
    return redirect(
        work.start(
            str(sync), run_in_background, by=by, retry_url=back, pk=pk, may_delete=may_delete
        )
    )


def run_in_background(
    *, by: Actor, progress: Progress, pk: int, may_delete: int
) -> work.WorkResult:
    try:
        with hints.using(ModelHints(SyncSettings)):
            done = running.run_sync(pk, may_delete, by=by, progress=progress)
    except Refusal as refusal:
        if isinstance(refusal, Stopped | running.AlreadyRunning) or syncs.sees_details(by):
            raise
        raise Refusal("The run failed. An admin sees why on the sync's page.") from None
    return work.WorkResult(done.message, reverse("connectors:sync", args=[pk]))


@require_POST
@staff_view(StaffRole.MEMBER)
def switch_sync(request: HttpRequest, pk: int) -> HttpResponse:
    switch = syncs.resume_sync if "on" in request.POST else syncs.pause_sync
    return redirect(switch(pk, by=actor(request)))


@require_POST
@staff_view(StaffRole.ADMIN)
def remove_sync(request: HttpRequest, pk: int) -> HttpResponse:
    syncs.remove_sync(pk, by=actor(request), confirm=confirmation(request))
    messages.success(request, "The sync is removed. Its table stays.")
    return redirect("connectors:syncs")


def _page(
    request: HttpRequest, name: str, title: str, context: dict[str, Any], *trail: tuple[str, str]
) -> HttpResponse:
    return page(request, f"connectors/{name}.html", title, context | rights(request), trail=trail)
