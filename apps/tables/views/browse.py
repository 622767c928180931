"""The list of tables, a table's rows, and their export."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header
from psycopg import sql

from apps.console.pages import actor, page, rights, staff_view
from apps.core.errors import Refusal
from apps.tables import catalog, connections, exporting
from apps.tables.browsing import grid
from apps.tables.browsing.selection import Selection
from apps.tables.catalog import Table
from apps.tables.masks import reading
from apps.tables.names import TableName
from apps.tables.views import frame, links
from apps.tables.views.filter_form import FilterForm
from apps.tables.writing import FORMATS


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    with connections.reading() as connection:
        tables = catalog.tables(connection)
    return page(request, "tables/index.html", "Tables", {"tables": tables} | rights(request))


@staff_view()
def rows(request: HttpRequest, name: TableName) -> HttpResponse:
    query, number = request.GET.dict(), request.GET.get("page", "")
    context: dict[str, Any] = {"formats": FORMATS}
    try:
        with reading.table(name, by=actor(request)) as (connection, table):
            context["table"] = table
            context["selection"] = selection = Selection.parse(table, query)
            shown = grid.page(connection, selection, _page_number(number))
    except Refusal as refusal:
        # A filter that PostgreSQL refuses, or a slow search, stays on the page to be mended.
        if "table" not in context:
            raise
        context["problem"] = refusal
    else:
        context |= {"shown": shown, "lines": [_line(table, row) for row in shown.rows]}
    if query.get("filter"):
        context["filter_form"] = FilterForm(table.column(query["filter"]), query)
    context["chips"] = list(_chips(request, context.get("selection")))
    context["kept"] = {k: v for k, v in query.items() if v and k not in ("page", "filter")}
    return frame.table_page(request, "tables/rows.html", table, context)


@staff_view()
def export(request: HttpRequest, name: TableName) -> StreamingHttpResponse:
    selection = Selection.parse(reading.look_up(name, by=actor(request)), request.GET.dict())
    return download(request, selection, selection.where, request.GET.get("format", "csv"))


def download(
    request: HttpRequest, selection: Selection, where: sql.Composable, format: str
) -> StreamingHttpResponse:
    name, everything = selection.table.name, "restricted" in request.GET
    prepared = exporting.prepare(name, by=actor(request), include_restricted=everything)
    chunks = prepared.chunks(format, where=where, order=selection.order)
    # A refusal comes with the first chunk, while it can still be a page.
    response = StreamingHttpResponse(_resumed(next(chunks, b""), chunks))
    file_name = f"{name.app}.{name.name}.{FORMATS[format].extension}"
    response["Content-Type"] = FORMATS[format].content_type
    response["Content-Disposition"] = content_disposition_header(True, file_name) or ""
    return response


def _resumed(first: bytes, rest: Generator[bytes, None, None]) -> Iterator[bytes]:
    """Unlike a chain, this closes `rest`, and so frees the table, when a download is broken off."""
    with closing(rest):
        yield first
        yield from rest


def _page_number(text: str) -> int:
    return max(1, int(text)) if text.isdecimal() and len(text) < 12 else 1


def _line(table: Table, row: grid.Row) -> dict[str, Any]:
    leads_to = links.referred_to(table, row)
    return {
        "address": row.address,
        "url": row.address and links.to_row(table.name, row.address),
        "cells": [
            (c, c.for_people(row.texts[c.name]), leads_to.get(c.name)) for c in table.columns
        ],
    }


def _chips(request: HttpRequest, selection: Selection | None) -> Iterator[tuple[str, str, str]]:
    """Each filter, its column, and the query string without it."""
    for each in selection.filters if selection else ():
        without = request.GET.copy()
        for name in (each.parameter, "page"):
            without.pop(name, None)
        yield str(each), each.column.name, without.urlencode()
