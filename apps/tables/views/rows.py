"""One row: reading it in full, editing it, adding one, and its history."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from apps.console import submissions
from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import NotFound, Outdated, Refusal
from apps.tables import queries, row_history
from apps.tables.forms import RowForm
from apps.tables.masks import reading
from apps.tables.names import TableName
from apps.tables.rows import actions
from apps.tables.views import frame

#: How many versions the row's own page shows, and the page of its history.
BESIDE_THE_FORM, IN_FULL = 5, 500


@staff_view(limited=True)
def edit(request: HttpRequest, name: TableName) -> HttpResponse:
    by, address = actor(request), request.GET.get("key", "")
    # The grid passes its own query string along, to come back to the same rows.
    back = f"{frame.to_rows(name)}?{request.GET.get('back', '')}".rstrip("?")
    if request.method == "POST":
        by.require(StaffRole.MEMBER, "change tables")
    try:
        row = actions.read_row(name, address, by=by)
    except NotFound as missing:
        if request.method == "POST":
            return _unsaved_page(request, name, missing, back)
        try:
            return _history_page(request, name, address)
        except Refusal:
            raise missing from None
    table = row.table
    editable = by.has(StaffRole.MEMBER) and table.kind == "table"
    form = RowForm(table, row, request.POST or None, editable=editable)
    if form.is_valid():
        with refusals_shown_on(form):
            _save(request, form, address)
            return redirect(back)
    leads_to = frame.referred_to(row)
    context: dict[str, object] = {
        "form": form,
        "errors": form.non_field_errors(),
        "fields": [(field, leads_to.get(field.name)) for field in form],
        "address": row.address,
        "referring": list(frame.referring(row)),
        "back": back,
    }
    if table.kind == "table":
        # The row can be read and edited even while its history cannot be told.
        try:
            past = row_history.show_row_history(name, address, by=by, limit=BESIDE_THE_FORM)
            context |= {"history": past, "key": address}
        except Refusal as refusal:
            context["no_history"] = str(refusal)
    title = " / ".join((row.texts[column] or "")[:40] for column in table.key)
    return frame.table_page(request, "tables/row.html", table, context, title or "Row")


def _save(request: HttpRequest, form: RowForm, address: str) -> None:
    if not form.typed:
        return
    try:
        done = actions.edit_row(form.table.name, address, form.typed, form.seen, by=actor(request))
    except Outdated as outdated:
        form.note_seen(outdated.field, outdated.facts["now"])
        raise Outdated(f"{outdated} Save again to replace that.", field=outdated.field) from None
    frame.announce(request, done.summary, done.change)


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
    return frame.table_page(request, "tables/row.html", table, context, "Row")


@staff_view(StaffRole.MEMBER, limited=True)
def add(request: HttpRequest, name: TableName) -> HttpResponse:
    by, back = actor(request), frame.to_rows(name)
    table = queries.describe_table(name, by=by)
    form = RowForm(table, None, request.POST if request.method == "POST" else None)
    if form.is_valid():
        with refusals_shown_on(form):
            done = actions.add_row(name, form.typed, by=by)
            frame.announce(request, done.summary, done.change)
            return redirect(back)
    fields = [(field, None) for field in form]
    context = {"form": form, "errors": form.non_field_errors(), "fields": fields, "back": back}
    return frame.table_page(request, "tables/row.html", table, context, "New row")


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
    context = {"history": past, "key": address, "row_url": frame.to_row(name, address)}
    table = queries.describe_table(name, by=actor(request))
    return frame.table_page(request, "tables/row_history.html", table, context, "A row's history")
