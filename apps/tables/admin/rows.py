"""One row: reading it in full, editing it, adding one."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, staff_view
from apps.core.actors import Rank
from apps.tables.admin import frame, links
from apps.tables.admin.row_form import RowForm
from apps.tables.browsing import editing, grid
from apps.tables.masks import reading
from apps.tables.names import TableName


@staff_view()
def edit(request: HttpRequest, name: TableName) -> HttpResponse:
    by, address = actor(request), request.GET.get("key", "")
    # The grid passes its own query string along, to come back to the same rows.
    back = f"{links.to_rows(name)}?{request.GET.get('back', '')}".rstrip("?")
    with reading.table(name, by=by) as (connection, table):
        row = grid.row(connection, table, address)
    editable = by.has(Rank.MEMBER) and table.kind == "table"
    form = RowForm(table, row, request.POST or None, editable=editable)
    if request.method == "POST":
        by.require(Rank.MEMBER, "change tables")
    if form.is_valid():
        with refusals_shown_on(form):
            if form.typed:
                done = editing.update(table, address, form.typed, seen=form.seen, by=by)
                frame.announce(request, done.summary, done.change)
            return redirect(back)
    leads_to = links.referred_to(table, row)
    context = {
        "form": form,
        "fields": [(form[key], leads_to.get(c.name)) for key, c in form.columns.items()],
        "address": row.address,
        "referring": list(links.referring(table, row)),
        "back": back,
    }
    title = " / ".join((row.texts[column] or "")[:40] for column in table.key)
    return frame.table_page(request, "tables/row.html", table, context, title or "Row")


@staff_view(Rank.MEMBER)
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
