"""The Console's pages of the workspace: files, notes, code apps and spending."""

from datetime import timedelta
from http import HTTPStatus
from urllib.parse import quote

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from apps.bridge import outage
from apps.console.forms import confirmation, refusals_shown_on
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.publishing import visibility
from apps.tables.catalog import Label
from apps.workspace import actions, downloads, files, notes, skills, spending
from apps.workspace.code_apps import deployment, submissions
from apps.workspace.models import App, Download

LINK_HOURS = {1: "1 hour", 24: "1 day", 24 * 7: "7 days", 24 * 30: "30 days"}
AUDIENCES = {
    label.value: Download(label=label).audience
    for label in (Label.INTERNAL, Label.CONFIDENTIAL, Label.RESTRICTED)
}

PROBES_SHOWN = 30


class WorkspaceUploadForm(forms.Form):
    file = forms.FileField(
        label="File", allow_empty_file=True, help_text="Of any kind, up to 4 GB."
    )


class DownloadLinkForm(forms.Form):
    hours = forms.TypedChoiceField(label="It works for", choices=LINK_HOURS, coerce=int, initial=24)


@staff_view()
def file_list(request: HttpRequest) -> HttpResponse:
    by = actor(request)
    form = WorkspaceUploadForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        by.require(StaffRole.MEMBER, "upload a file")  # A viewer has no form to show this on.
        with refusals_shown_on(form):
            file = form.cleaned_data["file"]
            name = actions.upload_file(file.name, file.size, chunks=file.chunks(2**20), by=by)
            messages.success(request, f"The agent has it, as uploads/{name}.")
            return redirect("workspace:files")
    try:
        uploaded = files.listing(files.UPLOADS)
    except NotFound:
        uploaded = []
    context = {
        "form": form,
        "uploads": uploaded,
        "downloads": [
            (each, by.has(each.rank))
            for each in downloads.list_downloads(by=by)[: files.MAX_LISTED]
        ],
        "audiences": AUDIENCES,
        **rights(request),
    }
    return page(request, "workspace/files.html", "Files", context)


@staff_view(StaffRole.MEMBER)
def link(request: HttpRequest, pk: int) -> HttpResponse:
    found, form, made = downloads.find(pk), DownloadLinkForm(request.POST or None), None
    if form.is_valid():
        with refusals_shown_on(form):
            made = downloads.share_download(pk, form.cleaned_data["hours"], by=actor(request))
    context, trail = {"form": form, "made": made}, [("Files", reverse("workspace:files"))]
    return page(request, "workspace/link.html", f"Share {found.name}", context, trail=trail)


@require_POST
@staff_view(StaffRole.MEMBER)
def withdraw(request: HttpRequest, pk: int) -> HttpResponse:
    found = downloads.withdraw_download(pk, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"{found.name} is no longer served. The agent still has the file.")
    return redirect("workspace:files")


@require_POST
@staff_view(StaffRole.ADMIN)
def label(request: HttpRequest, pk: int) -> HttpResponse:
    chosen, version = request.POST.get("label", ""), request.POST.get("version")
    if chosen not in AUDIENCES:
        raise Refusal("Choose who may fetch the file.")
    found = downloads.label_download(pk, Label(chosen), version, by=actor(request))
    messages.success(
        request, f"{found.audience} can fetch {found.name}, for as long as it stays as it is."
    )
    return redirect("workspace:files")


@require_safe
@staff_view()
def download(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    found = downloads.find(pk)
    if name != found.name:
        raise NotFound("No such file is registered.")
    downloads.require_fetchable(found, by=actor(request))
    return _hand_to_nginx(found)


@login_not_required
@never_cache
@require_safe
def shared(request: HttpRequest, token: str, name: str) -> HttpResponse:
    try:
        return _hand_to_nginx(downloads.linked(token))
    except Refusal as refusal:
        # A stranger is told nothing of the workspace.
        told = refusal if isinstance(refusal, NotAllowed) else "The file is not available."
        return HttpResponse(str(told), content_type="text/plain", status=HTTPStatus.FORBIDDEN)


def _hand_to_nginx(found: Download) -> HttpResponse:
    headers = {
        "X-Accel-Redirect": f"/-/downloads/{quote(found.path)}",
        "Content-Disposition": content_disposition_header(True, found.name),
    }
    return HttpResponse(content_type="application/octet-stream", headers=headers)


@staff_view()
def memory(request: HttpRequest) -> HttpResponse:
    """The agent wrote the notes, so they are text: a Markdown image would call another host."""
    by = actor(request)
    own = notes.own_memories() if by.has(StaffRole.ADMIN) else {}
    context = {"memory": notes.read_memory(by=by), "own": list(own.items())}
    return page(request, "workspace/memory.html", "Memory", context)


@staff_view()
def progress(request: HttpRequest) -> HttpResponse:
    text = notes.read_progress(by=actor(request))
    return page(request, "workspace/progress.html", "Progress", {"text": text})


@staff_view()
def skill_list(request: HttpRequest) -> HttpResponse:
    return page(request, "workspace/skills.html", "Skills", {"skills": skills.installed()})


@staff_view()
def app_list(request: HttpRequest) -> HttpResponse:
    found = App.objects.defer("release").order_by("title")
    return page(request, "workspace/apps.html", "Apps", {"apps": found})


@staff_view()
@outage.explained()
def app_detail(request: HttpRequest, name: str) -> HttpResponse:
    app, by = App.named(name), actor(request)
    release = deployment.release_of(app)
    is_withheld = app.fault and visibility.why_text_is_withheld(release.files, by=by)
    tables = [] if app.fault else release.tables
    context = {
        "app": app,
        "files": [] if is_withheld else list(release.files.items()),
        "samples": [submissions.latest(release, table, by=by) for table in tables],
        **rights(request),
    }
    trail = [("Apps", reverse("workspace:apps"))]
    return page(request, "workspace/app.html", app.title, context, trail=trail)


@staff_view()
@outage.explained()
def open_app(request: HttpRequest, name: str) -> HttpResponse:
    """Where nginx sends a stranger, who then comes back by way of the login page."""
    return redirect(deployment.address(App.named(name)))


@staff_view()
def admit(request: HttpRequest) -> HttpResponse:
    """nginx asks this before each request to a Console app, and passes on only the answer."""
    by = actor(request)
    return HttpResponse(
        status=HTTPStatus.NO_CONTENT, headers={"X-Staff": f"{by.rank} {quote(by.name)}"}
    )


@require_POST
@staff_view()
def remove_app(request: HttpRequest, name: str) -> HttpResponse:
    deployment.remove_app(name, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"{name} runs no more. Its tables and its source stay.")
    return redirect("workspace:apps")


@staff_view()
def spending_chart(request: HttpRequest) -> HttpResponse:
    figures, today = spending.figures(), timezone.localdate()
    used = {day.date: day for day in figures.usage.days}
    dates = [today - timedelta(days=ago) for ago in reversed(range(spending.DAYS))]
    probes = [
        (each, [probe for probe in figures.probes if probe.provider == each.provider])
        for each in figures.providers
    ]
    context = {
        "figures": figures,
        "days": [(date, used.get(date)) for date in dates],
        "top": max([figures.budget.cap or 0, *(day.cost or 0 for day in used.values())]),
        "providers": [(each, own[-PROBES_SHOWN:]) for each, own in probes],
    }
    return page(request, "workspace/spending.html", "Spending", context)
