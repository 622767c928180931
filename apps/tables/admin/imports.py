"""Importing by upload: send a file, look at its preview, load it. django-q2 does the reading."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from apps.console import work
from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, page, staff_view
from apps.core.actors import Actor, Rank
from apps.core.progress import Progress
from apps.tables import uploads
from apps.tables.admin import links
from apps.tables.admin.import_forms import OptionsForm, UploadForm
from apps.tables.importing import Order, Preview
from apps.tables.models import Upload


@staff_view(Rank.MEMBER)
def upload(request: HttpRequest) -> HttpResponse:
    initial = {name: request.GET.get(name) for name in ("table", "key")}
    form = UploadForm(request.POST or None, request.FILES or None, initial=initial)
    if form.is_valid():
        with refusals_shown_on(form):
            file, by = form.cleaned_data["file"], actor(request)
            return _start(uploads.receive(file.name, file.chunks(), form.order(), by=by), by)
    return page(request, "tables/upload.html", "Import", {"form": form})


@staff_view(Rank.MEMBER)
def preview(request: HttpRequest, upload_id: UUID) -> HttpResponse:
    by = actor(request)
    found = uploads.find(str(upload_id), by=by)
    if "discard" in request.POST:
        uploads.discard(found)
        return redirect("tables:upload")
    seen = Preview(**found.preview) if found.preview else None
    form = OptionsForm(request.POST or None, Order(**found.order), seen)
    if form.is_valid():
        with refusals_shown_on(form):
            uploads.change_order(found, form.order())
            return _start(found, by, for_real="import" in request.POST)
    context = {"upload": found, "preview": seen, "form": form}
    trail = [("Import", reverse("tables:upload"))]
    return page(request, "tables/preview.html", found.name, context, trail=trail)


def _start(found: Upload, by: Actor, *, for_real: bool = False) -> HttpResponse:
    title, function = (f"Import {found}", load) if for_real else (f"Read {found}", read)
    back = found.get_absolute_url()
    return redirect(work.start(title, function, by=by, retry_url=back, upload_id=str(found.pk)))


def read(*, by: Actor, progress: Progress, upload_id: str) -> work.Result:
    found = uploads.find(upload_id, by=by)
    uploads.preview(found, progress)
    return work.Result("", found.get_absolute_url())


def load(*, by: Actor, progress: Progress, upload_id: str) -> work.Result:
    done = uploads.load(uploads.find(upload_id, by=by), by=by, progress=progress)
    return work.Result(" ".join([done.summary, *done.notes]), links.to_rows(done.table))
