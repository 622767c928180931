"""Files on their way to the agent, and from it."""

from datetime import timedelta
from http import HTTPStatus
from urllib.parse import quote

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.tables.catalog import Label
from apps.workspace import downloads, files, notes
from apps.workspace.models import Download

LINK_HOURS = {1: "1 hour", 24: "1 day", 24 * 7: "7 days", 24 * 30: "30 days"}
AUDIENCES = {
    label.value: Download(label=label).audience
    for label in (Label.INTERNAL, Label.CONFIDENTIAL, Label.RESTRICTED)
}


class UploadForm(forms.Form):
    file = forms.FileField(
        label="File", allow_empty_file=True, help_text="Of any kind, up to 4 GB."
    )


class LinkForm(forms.Form):
    hours = forms.TypedChoiceField(label="It works for", choices=LINK_HOURS, coerce=int, initial=24)


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    by = actor(request)
    form = UploadForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        by.require(StaffRole.MEMBER, "upload a file")
        with refusals_shown_on(form):
            file = form.cleaned_data["file"]
            name = notes.upload_file(file.name, file.size, chunks=file.chunks(2**20), by=by)
            messages.success(request, f"The agent has it, as uploads/{name}.")
            return redirect("workspace:files")
    try:
        uploaded = files.listing(files.UPLOADS)
    except NotFound:
        uploaded = []
    context = {
        "form": form,
        "uploads": uploaded,
        "downloads": [(each, by.has(each.rank)) for each in downloads.listed()[: files.MAX_LISTED]],
        "audiences": AUDIENCES,
        **rights(request),
    }
    return page(request, "workspace/files.html", "Files", context)


@staff_view(StaffRole.MEMBER)
def link(request: HttpRequest, pk: int) -> HttpResponse:
    found, form, made = _numbered(pk), LinkForm(request.POST or None), None
    if form.is_valid():
        with refusals_shown_on(form):
            lasting = timedelta(hours=form.cleaned_data["hours"])
            made = downloads.link(found, lasting, by=actor(request))
    context, trail = {"form": form, "made": made}, [("Files", reverse("workspace:files"))]
    return page(request, "workspace/link.html", f"Share {found.name}", context, trail=trail)


@require_POST
@staff_view(StaffRole.MEMBER)
def withdraw(request: HttpRequest, pk: int) -> HttpResponse:
    found = _numbered(pk)
    downloads.withdraw(found, by=actor(request))
    messages.success(request, f"{found.name} is no longer served. The agent still has the file.")
    return redirect("workspace:files")


@require_POST
@staff_view(StaffRole.ADMIN)
def label(request: HttpRequest, pk: int) -> HttpResponse:
    found, chosen = _numbered(pk), request.POST.get("label", "")
    if chosen not in AUDIENCES:
        raise Refusal("Choose who may fetch the file.")
    downloads.set_label(found, Label(chosen), by=actor(request))
    messages.success(
        request, f"{found.audience} can fetch {found.name}, for as long as it stays as it is."
    )
    return redirect("workspace:files")


@require_safe
@staff_view()
def download(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    found = _numbered(pk, name)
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


def _numbered(pk: int, name: str | None = None) -> Download:
    found = downloads.served().filter(pk=pk).first()
    if found is None or name not in (None, found.name):
        raise NotFound("No such file is registered. It may have been withdrawn.")
    return found


def _hand_to_nginx(found: Download) -> HttpResponse:
    headers = {
        "X-Accel-Redirect": f"/-/downloads/{quote(found.path)}",
        "Content-Disposition": content_disposition_header(True, found.name),
    }
    return HttpResponse(content_type="application/octet-stream", headers=headers)
