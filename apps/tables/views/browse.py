"""The list of tables, exporting one, and changing all the rows that a search matches."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from apps.console.forms import confirmation, refusals_shown_on
from apps.console.hints import ConsoleHints
from apps.console.pages import actor, open_to_limited, page, rights, staff_view
from apps.console.search import Found
from apps.core import hints
from apps.core.actors import Actor, StaffRole
from apps.tables import exporting, history, queries
from apps.tables.forms import SetColumnForm
from apps.tables.masks import reading
from apps.tables.names import TableName
from apps.tables.rows import actions
from apps.tables.rows.selection import RowSelection
from apps.tables.saved_views.actions import Layout, list_views
from apps.tables.views import frame
from apps.tables.writing import FORMATS


@open_to_limited
def tables_card(request: HttpRequest) -> dict[str, Any]:
    tables = [t for t in queries.list_tables(by=actor(request)) if not t.is_partition]
    return {"tables": tables} | rights(request)


@open_to_limited
def views_card(request: HttpRequest) -> dict[str, Any]:
    return {"views": list_views(by=actor(request))}


def findable(by: Actor) -> Iterator[Found]:
    for table in queries.list_tables(by=by):
        columns = " ".join(column.name for column in table.columns)
        yield Found("Table", str(table.name), frame.to_rows(table.name), table.comment, columns)


@open_to_limited
def changes_card(request: HttpRequest) -> dict[str, Any]:
    return {"changes": history.list_changes(by=actor(request), limit=5)}


@staff_view(limited=True)
def index(request: HttpRequest) -> HttpResponse:
    context = {"tables": queries.list_tables(by=actor(request))} | rights(request)
    return page(request, "tables/index.html", "Tables", context)


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def delete_all(request: HttpRequest, name: TableName) -> HttpResponse:
    selection, confirm = RowSelection.parse(_query(request)), confirmation(request)
    done = actions.delete_rows(name, selection, by=actor(request), confirm=confirm)
    frame.announce(request, done.summary, done.change)
    return redirect(f"{frame.to_rows(name)}?{_query(request)}".rstrip("?"))


@staff_view(StaffRole.MEMBER, limited=True)
def set_column(request: HttpRequest, name: TableName) -> HttpResponse:
    by, selection = actor(request), RowSelection.parse(_query(request))
    table, back = (
        reading.look_up(name, by=by),
        f"{frame.to_rows(name)}?{_query(request)}".rstrip("?"),
    )
    form = SetColumnForm(table, request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            done = actions.set_column(
                name, selection, **form.cleaned_data, by=by, confirm=confirmation(request)
            )
            frame.announce(request, done.summary, done.change)
            return redirect(back)
    context = {"form": form, "is_narrowed": selection.is_narrowed, "back": back}
    return frame.table_page(request, "tables/set_column.html", table, context, "Set a column")


@staff_view(limited=True)
def export(request: HttpRequest, name: TableName) -> StreamingHttpResponse:
    """The table as it is stored or, with `hidden` and `order`, as the grid shows it."""
    if "shown" in request.GET:
        layout = Layout(order=request.GET.getlist("order"), hidden=request.GET.getlist("hidden"))
        return download_shown(request, name, _query(request), layout)
    prepared = _prepare(request, name)
    return _download(
        name,
        _format(request),
        prepared.chunks(_format(request), RowSelection.parse(_query(request))),
    )


def download_shown(
    request: HttpRequest, name: TableName, query: str, layout: Layout
) -> StreamingHttpResponse:
    prepared = _prepare(request, name)
    prepared = replace(prepared, columns=layout.shown(prepared.columns) or prepared.columns)
    chunks = prepared.chunks(_format(request), RowSelection.parse(query), with_names=True)
    return _download(name, _format(request), chunks)


def _query(request: HttpRequest) -> str:
    """As it came, since the order of its filters matters."""
    return str(request.META.get("QUERY_STRING", ""))


def _format(request: HttpRequest) -> str:
    return request.GET.get("format", "csv")


def _prepare(request: HttpRequest, name: TableName) -> exporting.Export:
    link = f"{_format(request).upper()} with restricted columns"
    with hints.using(ConsoleHints({"include_restricted": link})):
        return exporting.export_table(name, "restricted" in request.GET, by=actor(request))


def _download(
    name: TableName, format: str, chunks: Generator[bytes, None, None]
) -> StreamingHttpResponse:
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
