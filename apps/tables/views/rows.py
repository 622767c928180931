"""One row: reading it in full, editing it, adding one, and its history."""

import io
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any
from urllib.parse import unquote

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from apps.console import submissions
from apps.console.forms import confirmation, refusals_shown_on
from apps.console.pages import actor, staff_view
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.tables import attachments, kinds, masks, queries, row_history
from apps.tables.catalog import ForeignKey, Table
from apps.tables.forms import RowForm
from apps.tables.masks import reading
from apps.tables.names import TableName
from apps.tables.row_history import CellChange, RowHistory
from apps.tables.rows import actions, edits, grid
from apps.tables.rows.selection import RowSelection
from apps.tables.views import frame

RELATED_ROWS = 10
#: How many versions the row's own page shows, and the page of its history.
BESIDE_THE_FORM, IN_FULL = 5, 500


@staff_view(limited=True)
def edit(request: HttpRequest, name: TableName) -> HttpResponseBase:
    """With `panel`, it is the part of the page that opens beside the grid."""
    by, address, back = actor(request), request.GET.get("key", ""), frame.to_rows(name)
    if request.method == "POST":
        by.require(StaffRole.MEMBER, "change tables")
    try:
        row = grid.read_row(name, address, by=by)
    except NotFound as missing:
        if request.method == "POST":
            return _unsaved_page(request, name, missing, back)
        try:
            return _history_page(request, name, address)
        except Refusal:
            raise missing from None
    table = row.table
    editable = by.has(StaffRole.MEMBER) and table.kind == "table"
    form = RowForm(table, row, request.POST or None, request.FILES or None, editable=editable)
    if form.is_valid() and (saved := _save(request, form, address)):
        return saved
    leads_to = frame.referred_to(row)
    context: dict[str, object] = {
        "form": form,
        "errors": form.non_field_errors(),
        "fields": [(field, leads_to.get(field.name)) for field in form],
        "address": row.address,
        "related": [_related(key, query, by) for key, query in frame.referring(row)],
        "back": back,
    }
    if table.kind == "table":
        # The row can be read and edited even while its history cannot be told.
        try:
            past = row_history.show_row_history(name, address, by=by, limit=BESIDE_THE_FORM)
            context |= {"history": _with_names(past, table, by), "key": address}
        except Refusal as refusal:
            context["no_history"] = str(refusal)
    return _row_page(request, table, context, row.title or "Row")


def _related(key: ForeignKey, query: str, by: Actor) -> dict[str, Any]:
    context = {"key": key, "url": f"{frame.to_rows(key.source)}?{query}"}
    try:
        page = grid.read_rows(key.source, RowSelection.parse(query), RELATED_ROWS, by=by)
    except Refusal as refusal:
        return context | {"problem": str(refusal)}
    # A placeholder matches no plain value, and "none" would then be untrue.
    if any(page.table.column(name).is_masked for name in key.columns) != (
        masks.PREFIX in unquote(query)
    ):
        return context | {"problem": "They cannot be matched for you, since a key is masked."}
    rows = [(row.title or "Row", frame.to_row(key.source, row.address or "")) for row in page.rows]
    return context | {"rows": rows, "has_more": bool(page.after)}


def _row_page(
    request: HttpRequest, table: Table, context: dict[str, Any], title: str
) -> HttpResponse:
    template = "tables/row_panel.html" if "panel" in request.GET else "tables/row.html"
    return frame.table_page(request, template, table, context, title)


def _save(request: HttpRequest, form: RowForm, address: str | None) -> HttpResponseBase | None:
    """None if it is refused. The form then says why."""
    by, name = actor(request), form.table.name
    with refusals_shown_on(form):
        try:
            done = edits.save_rows(name, [form.edit(address, by=by)], by=by)
        except edits.NotSaved as refusal:
            for fault in refusal.faults:
                way_out = " Save again to replace that." * fault.is_outdated
                form.add_error(
                    fault.column if fault.column in form.fields else None, fault.message + way_out
                )
                if fault.is_outdated:
                    form.note_seen(fault.column, fault.now)
            return None
        if "panel" in request.GET:
            return JsonResponse(asdict(done))
        frame.announce(request, done.summary, done.change)
        return redirect(frame.to_rows(name))
    return None


def _unsaved_page(request: HttpRequest, name: TableName, why: Refusal, back: str) -> HttpResponse:
    """The row is gone, and the person can still copy what they typed."""
    submissions.allow_repeat(request)
    table = reading.look_up(name, by=actor(request))
    context = {
        "errors": [f"{why} Nothing was saved. What you typed is below."],
        "fields": [(field, None) for field in RowForm(table, None, request.POST)],
        "is_gone": True,
        "back": back,
    }
    return _row_page(request, table, context, "Row")


@staff_view(StaffRole.MEMBER, limited=True)
def add(request: HttpRequest, name: TableName) -> HttpResponseBase:
    table = queries.describe_table(name, by=actor(request))
    sent = (request.POST, request.FILES) if request.method == "POST" else (None, None)
    form = RowForm(table, None, *sent)
    if form.is_valid() and (saved := _save(request, form, None)):
        return saved
    fields, back = [(field, None) for field in form], frame.to_rows(name)
    context = {"form": form, "errors": form.non_field_errors(), "fields": fields, "back": back}
    return _row_page(request, table, context, "New row")


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def delete(request: HttpRequest, name: TableName) -> HttpResponse:
    row = RowSelection(addresses=(request.GET.get("key", ""),))
    done = actions.delete_rows(name, row, by=actor(request), confirm=confirmation(request))
    frame.announce(request, done.summary, done.change)
    return redirect(frame.to_rows(name))


@staff_view(limited=True)
def file(request: HttpRequest, name: TableName) -> FileResponse:
    """Always a download, since a page in it would run as the Console."""
    address, column = request.GET.get("key", ""), request.GET.get("column", "")
    found = attachments.read_file(name, address, column, by=actor(request))
    return FileResponse(
        io.BytesIO(found.content),
        as_attachment=True,
        filename=found.name,
        content_type="application/octet-stream",
    )


@staff_view(limited=True)
def history(request: HttpRequest, name: TableName) -> HttpResponse:
    return _history_page(request, name, request.GET.get("key", ""))


@staff_view(StaffRole.MEMBER, limited=True)
def revert(request: HttpRequest, name: TableName, version: int) -> HttpResponse:
    by, address = actor(request), request.GET.get("key", "")
    if request.method == "POST":
        digest = request.POST.get("digest", "")
        try:
            done = row_history.revert_row(name, address, version, digest=digest, by=by)
        except Refusal as refusal:
            messages.error(request, str(refusal))
            return redirect(frame.to_history(name, address))
        frame.announce(request, done.summary, done.change)
        return redirect(frame.to_rows(name))
    planned = row_history.preview_revert(name, address, version, by=by)
    context = {"plan": planned, "back": frame.to_history(name, address)}
    table = queries.describe_table(name, by=by)
    return frame.table_page(request, "tables/revert.html", table, context, "Go back")


def _history_page(request: HttpRequest, name: TableName, address: str) -> HttpResponse:
    past = row_history.show_row_history(name, address, by=actor(request), limit=IN_FULL)
    table = queries.describe_table(name, by=actor(request))
    past = _with_names(past, table, actor(request))
    context = {"history": past, "key": address, "row_url": frame.to_row(name, address)}
    return frame.table_page(request, "tables/row_history.html", table, context, "A row's history")


def _with_names(past: RowHistory, table: Table, by: Actor) -> RowHistory:
    """A link keeps its key beside the name, since that is the row's name of today."""
    keys = defaultdict[str, set[str]](set)
    for cell in (cell for version in past.versions for cell in version.cells):
        if table.reference(cell.column):
            keys[cell.column].update(filter(None, [cell.before, cell.after]))
    names = {}
    for column, wanted in keys.items():
        with suppress(Refusal):  # What a column held before it became a link may be no key.
            for link in grid.name_links(table.name, column, wanted, by=by):
                names[column, link.key] = link.name
    files = {column.name for column in table.columns if kinds.is_file(column)}

    def shown(column: str, text: str | None) -> str | None:
        if text and column in files:
            return text.partition("/")[2] or text
        name = names.get((column, text or ""))
        return f"{name} (#{text})" if name else text

    def named(cell: CellChange) -> CellChange:
        before, after = shown(cell.column, cell.before), shown(cell.column, cell.after)
        return replace(cell, before=before, after=after)

    versions = [replace(each, cells=list(map(named, each.cells))) for each in past.versions]
    return replace(past, versions=versions)
