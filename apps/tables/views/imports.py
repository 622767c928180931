"""Importing by upload: send a file, look at a dry run of it, load it. django-q2 does the work."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from apps.console import work
from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, page, staff_view
from apps.core import hints
from apps.core.actors import Actor, StaffRole
from apps.core.progress import Progress
from apps.core.surfaces import Database
from apps.tables import uploads
from apps.tables.importing.preview import PAGE_ROWS, ImportPreview, RowSection
from apps.tables.models import Upload
from apps.tables.views import frame
from apps.tables.views.import_forms import ImportForm, ImportHints, NewImportForm


@staff_view(StaffRole.MEMBER, limited=True)
def upload(request: HttpRequest) -> HttpResponse:
    initial = {"table": request.GET.get("table")}
    form = NewImportForm(request.POST or None, request.FILES or None, initial=initial)
    if form.is_valid():
        with refusals_shown_on(form):
            file, by = form.cleaned_data["file"], actor(request)
            kept = uploads.upload_file(file.name, form.options(), chunks=file.chunks(), by=by)
            return _start(read, kept, by)
    return page(request, "tables/upload.html", "Import", {"form": form})


@staff_view(StaffRole.MEMBER, limited=True)
def preview(request: HttpRequest, upload_id: UUID) -> HttpResponse:
    by = actor(request)
    # Of two clicks, the second waits here, and then finds the work that the first began.
    with transaction.atomic(using=Database.CONSOLE.alias):
        found = uploads.find(upload_id, by=by, lock=True)
        if found.work and not found.work.is_finished:
            return redirect(found.work)
        seen = uploads.preview_of(found)
        if seen and not seen.is_current_for(by):
            messages.info(request, "What you may see has changed, so here is a new preview.")
            uploads.set_options(found, uploads.options_of(found))
            return _start(read, found, by)
        form = ImportForm(request.POST or None, uploads.options_of(found), seen)
        if request.method == "POST" and (response := _act(request, found, seen, form)):
            return response
    context = {"upload": found, "preview": seen, "form": form}
    context |= _rows(request, seen.sections) if seen and seen.sections else {}
    trail = [("Import", reverse("tables:upload"))]
    return page(request, "tables/preview.html", found.name, context, trail=trail)


def read(
    *, by: Actor, progress: Progress, upload_id: str, rows: str = "", offset: int = 0
) -> work.WorkResult:
    """`rows` is the id of the section to be shown, from `offset` on."""
    with hints.using(ImportHints()):
        found = uploads.preview_upload(UUID(upload_id), {rows: offset}, by=by, progress=progress)
    return work.WorkResult("", _to_rows(found, rows, offset) if rows else found.get_absolute_url())


def load(*, by: Actor, progress: Progress, upload_id: str) -> work.WorkResult:
    with hints.using(ImportHints()):
        done = uploads.import_upload(UUID(upload_id), by=by, progress=progress)
    if done[1:]:
        told = " ".join(each.summary for each in done)
        return work.WorkResult(told, reverse("tables:change", args=[done[0].change]))
    told = " ".join([done[0].summary, *done[0].notes])
    return work.WorkResult(told, frame.to_rows(done[0].table))


def _act(
    request: HttpRequest, found: Upload, seen: ImportPreview | None, form: ImportForm
) -> HttpResponse | None:
    by, sent = actor(request), request.POST
    if "discard" in sent:
        uploads.discard(found)
        return redirect("tables:upload")
    if sent.get("revision") != str(found.revision):
        messages.warning(
            request, "That page was out of date, so nothing was done. This one is not."
        )
        return redirect(found)
    if "rows" in sent:
        rows, offset = sent["rows"], frame.number(sent, "offset") or 0
        if "page" in sent and "offset" not in sent:
            offset = ((frame.number(sent, "page") or 1) - 1) * PAGE_ROWS
        if any(each.id == rows and each.holds(offset) for each in (seen.sections if seen else ())):
            return redirect(_to_rows(found, rows, offset))
        return _start(read, found, by, rows=rows.replace("\0", ""), offset=offset)
    if (imports := form.imports()) is None:
        return None
    if "import" in sent:
        if seen and seen.digest and not form.has_changed():
            return _start(load, found, by)
        messages.warning(request, "Nothing was loaded yet: these options had not been previewed.")
    uploads.set_options(found, imports)
    return _start(read, found, by)


def _start(
    function: Callable[..., work.WorkResult], found: Upload, by: Actor, **more: Any
) -> HttpResponse:
    title = f"{'Import' if function is load else 'Preview'} {found}"
    back = found.get_absolute_url()
    with transaction.atomic(using=Database.CONSOLE.alias):
        found.work = work.start(
            title, function, by=by, retry_url=back, upload_id=str(found.pk), **more
        )
        found.revision += 1
        found.save(update_fields=["work", "revision"])
    return redirect(found.work)


def _rows(request: HttpRequest, sections: list[RowSection]) -> dict[str, Any]:
    section = next((each for each in sections if each.id == request.GET.get("rows")), sections[0])
    offset = frame.number(request.GET, "offset") or 0
    offset = offset if section.holds(offset) else section.offset
    lines = section.lines[offset - section.offset :][:PAGE_ROWS]
    return {
        "section": section,
        "names_tables": len({each.table for each in sections}) > 1,
        "lines": lines,
        "offset": offset,
        "previous": max(offset - PAGE_ROWS, 0),
        "end": offset + len(lines),
        "page_number": offset // PAGE_ROWS + 1,
        "pages": -(-section.count // PAGE_ROWS),
    }


def _to_rows(found: Upload, rows: str, offset: int) -> str:
    query = {"rows": rows, "offset": offset}
    return reverse("tables:preview", args=[found.pk], query=query, fragment="rows")
