"""The grid's page, and what its script asks for."""

from dataclasses import asdict
from typing import Annotated, Any

from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.urls import reverse
from django.views.decorators.http import require_POST
from pydantic import BaseModel, Field

from apps.console.forms import confirmation
from apps.console.json_views import answers_json, payload
from apps.console.pages import actor, staff_view
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.tables import kinds, links, versions
from apps.tables.catalog import Column, Table
from apps.tables.masks import reading
from apps.tables.names import TableName
from apps.tables.rows import actions, edits, grid
from apps.tables.rows.selection import RowSelection
from apps.tables.saved_views.actions import OpenedView, list_views
from apps.tables.views import frame
from apps.tables.writing import FORMATS

Addresses = Annotated[tuple[str, ...], Field(max_length=grid.MAX_ROWS)]


class RowsWanted(BaseModel, defer_build=True):
    query: str = ""
    limit: int = grid.PAGE_ROWS
    after: str = ""
    #: Rows that the person has just edited, and that stay in sight even if they no longer match.
    also: Addresses = ()


class TotalsWanted(BaseModel, defer_build=True):
    query: str = ""
    group: str = ""


class Edits(BaseModel, defer_build=True):
    edits: list[edits.RowEdit]


class Picked(BaseModel, defer_build=True):
    addresses: Addresses


@staff_view(limited=True)
def show(request: HttpRequest, name: TableName) -> HttpResponse:
    return grid_page(request, name)


def grid_page(
    request: HttpRequest, name: TableName, opened: OpenedView | None = None
) -> HttpResponse:
    """Its first rows come with it."""
    by = actor(request)
    query = request.META.get("QUERY_STRING") or (opened.query if opened else "")
    try:
        page = grid.read_rows(
            name, RowSelection.parse(query), after=request.GET.get("after", ""), by=by
        )
        table, first = page.table, _page(page, by)
    except Refusal as refusal:
        # A filter that PostgreSQL refuses, or a slow search, stays on the page to be mended.
        table = reading.look_up(name, by=by)
        first = _page(grid.RowPage(table, [], None, ""), by) | {"problem": str(refusal)}
    start: dict[str, Any] = first | {
        "table": str(name),
        "name": asdict(name),
        "url": frame.to_rows(name),
        "query": query,
        "person": by.name,
    }
    if opened:
        view = opened.view
        start["view"] = {"number": view.pk, "title": view.title, "is_shared": view.is_shared}
        start["view"] |= {
            "revision": view.revision,
            "query": opened.query,
            "layout": opened.layout.model_dump(),
        }
    context = {
        "start": start,
        "formats": FORMATS,
        "opened": opened,
        "views": list_views(name, by=by),
    }
    title = opened.view.title if opened else ""
    return frame.table_page(request, "tables/grid.html", table, context, title)


@require_POST
@staff_view(limited=True)
@answers_json
def rows(request: HttpRequest, name: TableName) -> dict[str, Any]:
    by, wanted = actor(request), payload(request, RowsWanted)
    page = grid.read_rows(name, RowSelection.parse(wanted.query), wanted.limit, wanted.after, by=by)
    others = tuple(set(wanted.also) - {row.address for row in page.rows})
    if others and page.table.kind != "view":
        also = grid.read_rows(name, RowSelection(addresses=others), len(others), by=by)
        return _page(page, by) | {"also": list(map(_line, also.rows))}
    return _page(page, by)


@require_POST
@staff_view(limited=True)
@answers_json
def totals(request: HttpRequest, name: TableName) -> grid.Totals:
    wanted = payload(request, TotalsWanted)
    return grid.total_rows(name, RowSelection.parse(wanted.query), wanted.group, by=actor(request))


@staff_view(limited=True)
@answers_json
def version(request: HttpRequest, name: TableName) -> dict[str, str]:
    """With a token, so that what was typed can still be saved after logging in again."""
    return {"version": versions.table_version(name, by=actor(request)), "token": get_token(request)}


@staff_view(limited=True)
@answers_json
def choices(request: HttpRequest, name: TableName) -> list[grid.LinkChoice]:
    column, text = request.GET.get("column", ""), request.GET.get("q", "")
    return grid.list_link_choices(name, column, text, by=actor(request))


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
@answers_json
def save(request: HttpRequest, name: TableName) -> edits.SavedRows:
    return edits.save_rows(name, payload(request, Edits).edits, by=actor(request))


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
@answers_json
def delete(request: HttpRequest, name: TableName) -> actions.EditedRows:
    picked = RowSelection(addresses=payload(request, Picked).addresses)
    return actions.delete_rows(name, picked, by=actor(request), confirm=confirmation(request))


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
@answers_json
def take_back(request: HttpRequest, name: TableName, change_id: int) -> dict[str, Any]:
    """Ctrl-Z. What others have changed since is left alone, as in any undo."""
    done = edits.undo_in_place(name, change_id, by=actor(request))
    return {"change": done.change, "summary": " ".join([done.summary, *done.notes])}


def _page(page: grid.RowPage, by: Actor) -> dict[str, Any]:
    table = page.table
    return {
        "columns": [_column(table, column, by) for column in table.columns],
        "key": table.key,
        "names": links.name_columns(table),
        "rows": list(map(_line, page.rows)),
        "after": page.after,
        "version": page.version,
    }


def _column(table: Table, column: Column, by: Actor) -> dict[str, Any]:
    may_edit = by.has(StaffRole.MEMBER) and table.kind == "table"
    key = table.reference(column.name)
    return {
        "name": column.name,
        "heading": kinds.heading(table, column.name),
        "kind": kinds.kind_of(table, column).name.lower(),
        "description": column.comment,
        "choices": column.members,
        "currency": kinds.currency_of(column),
        "target": key and reverse("tables:rows", args=[key.target]),
        "is_masked": column.is_masked,
        "is_editable": may_edit and not (column.is_computed or column.is_masked),
        "is_automatic": column.has_default and column.name in table.key,
    }


def _line(row: grid.TableRow) -> dict[str, Any]:
    return {"address": row.address, "values": list(row.texts.values()), "names": row.names}
