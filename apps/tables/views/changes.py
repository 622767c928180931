"""What has been changed, by any client."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.tables import catalog, connections, diffs, erasing, history
from apps.tables.masks.reading import mask_of
from apps.tables.names import TableName
from apps.tables.views import frame

PAGE = 50


@staff_view()
def of_rows(request: HttpRequest) -> HttpResponse:
    conversation = request.GET.get("conversation", "").replace("\0", "") or None
    with connections.reading() as connection:
        found = history.changes(
            connection,
            by=actor(request),
            conversation=conversation,
            before=_number(request, "before"),
            limit=PAGE + 1,
        )
    context = _paged(found) | rights(request) | {"conversation": conversation}
    return page(request, "tables/changes.html", "Changes", context)


@staff_view()
def of_table(request: HttpRequest, name: TableName) -> HttpResponse:
    with connections.reading() as connection:
        table = catalog.table(connection, name)
        found = history.changes(
            connection,
            by=actor(request),
            table=table,
            before=_number(request, "before"),
            limit=PAGE + 1,
        )
    return frame.table_page(request, "tables/changes.html", table, _paged(found))


@staff_view()
def of_schemas(request: HttpRequest) -> HttpResponse:
    with connections.reading() as connection:
        found = history.schema_changes(
            connection, by=actor(request), before=_number(request, "before"), limit=PAGE + 1
        )
    return page(request, "tables/schema_changes.html", "Changes", _paged(found))


@staff_view()
def detail(request: HttpRequest, change_id: int) -> HttpResponse:
    by, number = actor(request), _number(request, "page") or 1
    with connections.reading() as connection:
        change = history.change(connection, change_id).masked_by(mask_of(by))
        apps = history.apps_changed_after(connection, change_id)
        can_take_back = history.conversations_in_effect(connection, {change.conversation} - {""})
    table_id = _number(request, "table")
    diff = diffs.stored(change_id, by=by, limit=PAGE, offset=(number - 1) * PAGE, table_id=table_id)
    context = {
        "change": change,
        "diff": diff,
        "number": number,
        "is_one_table": table_id is not None,
        "apps": apps,
        "can_take_back": can_take_back,
    }
    trail = [("Changes", reverse("tables:changes"))]
    title = f"Change {change_id}"
    return page(request, "tables/change.html", title, context | rights(request), trail=trail)


@staff_view(StaffRole.ADMIN)
def erase(request: HttpRequest, change_id: int) -> HttpResponse:
    if request.method == "POST":
        erasing.erase_change(change_id, by=actor(request))
        messages.success(request, f"Erased what change {change_id} removed.")
        return redirect("tables:changes")
    with connections.reading() as connection:
        effects = "; ".join(map(str, history.change(connection, change_id).effects))
    context = {"what": f"what is kept of change {change_id} ({effects})", "back": "tables:changes"}
    return page(request, "tables/erase.html", "Erase for good", context)


def _number(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 16 else None


def _paged(found: Sequence[history.PastChange | history.SchemaChange]) -> dict[str, Any]:
    older = found[PAGE - 1].id if len(found) > PAGE else None
    return {"changes": found[:PAGE], "older": older, "days": connections.undo_period().days}
