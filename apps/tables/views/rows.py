"""One row: reading it in full, editing it, adding one, and its history."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import NotFound, Refusal
from apps.tables import row_history
from apps.tables.browsing import editing, grid
from apps.tables.masks import reading
from apps.tables.names import TableName
from apps.tables.views import frame, links
from apps.tables.views.row_form import RowForm

#: How many versions the row's own page shows, and the page of its history.
BESIDE_THE_FORM, IN_FULL = 5, 500


@staff_view()
def edit(request: HttpRequest, name: TableName) -> HttpResponse:
    by, address = actor(request), request.GET.get("key", "")
    # The grid passes its own query string along, to come back to the same rows.
    back = f"{links.to_rows(name)}?{request.GET.get('back', '')}".rstrip("?")
    try:
        with reading.table(name, by=by) as (connection, table):
            row = grid.row(connection, table, address)
    except NotFound as missing:
        if request.method == "POST":
            raise
        try:
            return _history_page(request, name, address)
        except Refusal:
            raise missing from None
    editable = by.has(StaffRole.MEMBER) and table.kind == "table"
    form = RowForm(table, row, request.POST or None, editable=editable)
    if request.method == "POST":
        by.require(StaffRole.MEMBER, "change tables")
    if form.is_valid():
        with refusals_shown_on(form):
            if form.typed:
                done = editing.update(table, address, form.typed, seen=form.seen, by=by)
                frame.announce(request, done.summary, done.change)
            return redirect(back)
    leads_to = links.referred_to(table, row)
    context: dict[str, object] = {
        "form": form,
        "fields": [(form[key], leads_to.get(c.name)) for key, c in form.columns.items()],
        "address": row.address,
        "referring": list(links.referring(table, row)),
        "back": back,
    }
    if table.kind == "table":
        # The row can be read and edited even while its history cannot be told.
        try:
            past = row_history.history_of(name, address, by=by, limit=BESIDE_THE_FORM)
            context |= {"history": past, "key": address}
        except Refusal as refusal:
            context["no_history"] = str(refusal)
    title = " / ".join((row.texts[column] or "")[:40] for column in table.key)
    return frame.table_page(request, "tables/row.html", table, context, title or "Row")


@staff_view(StaffRole.MEMBER)
def add(request: HttpRequest, name: TableName) -> HttpResponse:
    table, back = frame.look_up(name), links.to_rows(name)
    form = RowForm(table, None, request.POST if request.method == "POST" else None)
    if form.is_valid():
        with refusals_shown_on(form):
            done = editing.add(table, form.typed, by=actor(request))
            frame.announce(request, done.summary, done.change)
            return redirect(back)
    context = {"form": form, "fields": [(field, None) for field in form], "back": back}
    return frame.table_page(request, "tables/row.html", table, context, "New row")


@staff_view()
def history(request: HttpRequest, name: TableName) -> HttpResponse:
    return _history_page(request, name, request.GET.get("key", ""))


@staff_view(StaffRole.MEMBER)
def revert(request: HttpRequest, name: TableName, version: int) -> HttpResponse:
    by, address = actor(request), request.GET.get("key", "")
    if request.method == "POST":
        digest = request.POST.get("digest", "")
        try:
            done = row_history.revert(name, address, version, digest=digest, by=by)
        except Refusal as refusal:
            messages.error(request, str(refusal))
            return redirect(links.to_history(name, address))
        frame.announce(request, done.summary, done.change)
        return redirect(links.to_rows(name))
    planned = row_history.plan(name, address, version, by=by)
    context = {"plan": planned, "back": links.to_history(name, address)}
    return frame.table_page(request, "tables/revert.html", frame.look_up(name), context, "Go back")


def _history_page(request: HttpRequest, name: TableName, address: str) -> HttpResponse:
    past = row_history.history_of(name, address, by=actor(request), limit=IN_FULL)
    context = {"history": past, "key": address, "row_url": links.to_row(name, address)}
    table = frame.look_up(name)
    return frame.table_page(request, "tables/row_history.html", table, context, "A row's history")
