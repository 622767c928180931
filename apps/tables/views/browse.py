"""The list of tables and a table's rows: browsing, exporting and changing many at once."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from apps.console import submissions
from apps.console.forms import confirmation, refusals_shown_on
from apps.console.hints import ConsoleHints
from apps.console.pages import actor, open_to_limited, page, rights, staff_view
from apps.core import hints
from apps.core.actors import StaffRole
from apps.core.errors import Refusal
from apps.tables import exporting, history, queries
from apps.tables.forms import ColumnFilterForm, SetColumnForm
from apps.tables.masks import reading
from apps.tables.names import TableName
from apps.tables.rows import actions
from apps.tables.rows.selection import RowSelection
from apps.tables.views import frame
from apps.tables.writing import FORMATS


@open_to_limited
def tables_card(request: HttpRequest) -> dict[str, Any]:
    return {"tables": [t for t in queries.list_tables(by=actor(request)) if not t.is_partition]}


@open_to_limited
def changes_card(request: HttpRequest) -> dict[str, Any]:
    return {"changes": history.list_changes(by=actor(request), limit=5)}


@staff_view(limited=True)
def index(request: HttpRequest) -> HttpResponse:
    context = {"tables": queries.list_tables(by=actor(request))} | rights(request)
    return page(request, "tables/index.html", "Tables", context)


@staff_view(limited=True)
def rows(request: HttpRequest, name: TableName) -> HttpResponse:
    by, query = actor(request), request.GET.dict()
    context: dict[str, Any] = {"formats": FORMATS}
    try:
        selection = RowSelection.parse(query)
        context |= {"selection": selection, "chips": list(_chips(request, selection))}
        shown = actions.read_rows(name, selection, frame.number(query, "page") or 1, by=by)
    except Refusal as refusal:
        # A filter that PostgreSQL refuses, or a slow search, stays on the page to be mended.
        table, context["problem"] = reading.look_up(name, by=by), refusal
    else:
        table = shown.table
        context |= {"shown": shown, "lines": [_line(row) for row in shown.rows]}
    if query.get("filter"):
        context["filter_form"] = ColumnFilterForm(table.column(query["filter"]), query)
    context["kept"] = {k: v for k, v in query.items() if v and k not in ("page", "filter")}
    return frame.table_page(request, "tables/rows.html", table, context)


@require_POST
@staff_view(limited=True)
def bulk(request: HttpRequest, name: TableName) -> HttpResponseBase:
    """Act on the ticked rows, or on all that the search and the filters match."""
    selection = RowSelection.parse(request.GET.dict())
    if not request.POST.get("everything"):
        if not (ticked := tuple(request.POST.getlist("row"))):
            raise Refusal("No row is ticked. Go back and tick some.")
        selection = RowSelection(
            addresses=ticked, sort=selection.sort, descending=selection.descending
        )
    back = frame.to_rows(name, {k: v for k, v in request.GET.dict().items() if k != "page"})
    match request.POST.get("action", ""):
        case "set":
            return _set_column(request, name, selection, back)
        case "delete":
            done = actions.delete_rows(
                name, selection, by=actor(request), confirm=confirmation(request)
            )
            frame.announce(request, done.summary, done.change)
            return redirect(back)
        case format:
            return _download(request, name, selection, format)


@staff_view(StaffRole.MEMBER, limited=True)
def _set_column(
    request: HttpRequest, name: TableName, selection: RowSelection, back: str
) -> HttpResponse:
    by = actor(request)
    table = reading.look_up(name, by=by)
    form = SetColumnForm(table, request.POST if "column" in request.POST else None)
    if form.is_valid():
        with refusals_shown_on(form):
            done = actions.set_column(
                name, selection, **form.cleaned_data, by=by, confirm=confirmation(request)
            )
            frame.announce(request, done.summary, done.change)
            return redirect(back)
    submissions.allow_repeat(request)
    context = {"form": form, "ticked": selection.addresses, "back": back}
    return frame.table_page(request, "tables/set_column.html", table, context, "Set a column")


@staff_view(limited=True)
def export(request: HttpRequest, name: TableName) -> StreamingHttpResponse:
    selection = RowSelection.parse(request.GET.dict())
    return _download(request, name, selection, request.GET.get("format", "csv"))


def _download(
    request: HttpRequest, name: TableName, selection: RowSelection, format: str
) -> StreamingHttpResponse:
    everything = "restricted" in request.GET
    link = f"{format.upper()} with restricted columns"
    with hints.using(ConsoleHints({"include_restricted": link})):
        prepared = exporting.export_table(name, everything, by=actor(request))
    chunks = prepared.chunks(format, selection)
    # A refusal comes with the first chunk, while it can still be a page.
    response = StreamingHttpResponse(_resumed(next(chunks, b""), chunks))
    file_name = f"{name.app}.{name.name}.{format}"
    response["Content-Type"] = FORMATS[format].content_type
    response["Content-Disposition"] = content_disposition_header(True, file_name) or ""
    return response


def _resumed(first: bytes, rest: Generator[bytes, None, None]) -> Iterator[bytes]:
    """Unlike a chain, this closes `rest`, and so frees the table, when a download is broken off."""
    with closing(rest):
        yield first
        yield from rest


def _line(row: actions.TableRow) -> dict[str, Any]:
    leads_to, columns = frame.referred_to(row), row.table.columns
    return {
        "address": row.address,
        "url": row.address and frame.to_row(row.table.name, row.address),
        "cells": [(c, c.for_people(row.texts[c.name]), leads_to.get(c.name)) for c in columns],
    }


def _chips(request: HttpRequest, selection: RowSelection) -> Iterator[tuple[str, str, str]]:
    """Each filter, its column, and the query string without it."""
    for each in selection.filters:
        without = request.GET.copy()
        for name in (each.test.parameter(each.column), "page"):
            without.pop(name, None)
        yield str(each), each.column, without.urlencode()
