"""What has been changed, by any client, and taking it back."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.console import work
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import Actor, Rank
from apps.core.progress import Progress
from apps.tables import catalog, erasing, grace, history, sessions
from apps.tables.admin import frame
from apps.tables.names import TableName
from apps.tables.undo import undo as undo_change

PAGE = 50


@staff_view()
def of_rows(request: HttpRequest) -> HttpResponse:
    with sessions.reading() as connection:
        found = history.changes(
            connection, by=actor(request), before=_before(request), limit=PAGE + 1
        )
    return page(request, "tables/changes.html", "Changes", _paged(found) | rights(request))


@staff_view()
def of_table(request: HttpRequest, name: TableName) -> HttpResponse:
    with sessions.reading() as connection:
        table = catalog.table(connection, name)
        found = history.changes(
            connection, by=actor(request), table=table, before=_before(request), limit=PAGE + 1
        )
    return frame.table_page(request, "tables/changes.html", table, _paged(found))


@staff_view()
def of_schemas(request: HttpRequest) -> HttpResponse:
    with sessions.reading() as connection:
        found = history.schema_changes(
            connection, by=actor(request), before=_before(request), limit=PAGE + 1
        )
    return page(request, "tables/schema_changes.html", "Changes", _paged(found))


@require_POST
@staff_view(Rank.MEMBER)
def undo(request: HttpRequest, change_id: int) -> HttpResponse:
    title, back = f"Undo change {change_id}", reverse("tables:changes")
    return redirect(
        work.start(title, take_back, by=actor(request), retry_url=back, change=change_id)
    )


def take_back(*, by: Actor, progress: Progress, change: int) -> work.Result:
    progress("Putting rows back", 0, 0)
    done = undo_change(change, by=by)
    report = "\n".join(map(str, [done.summary, *done.notes, *done.conflicts]))
    # A list of rows that were left alone is too long, and matters too much, for a passing message.
    return work.Result(report, "" if done.skipped else reverse("tables:changes"))


@staff_view(Rank.ADMIN)
def erase(request: HttpRequest, change_id: int) -> HttpResponse:
    if request.method == "POST":
        erasing.erase_change(change_id, by=actor(request))
        messages.success(request, f"Erased what change {change_id} removed.")
        return redirect("tables:changes")
    with sessions.reading() as connection:
        effects = "; ".join(map(str, history.change(connection, change_id).effects))
    context = {"what": f"what is kept of change {change_id} ({effects})", "back": "tables:changes"}
    return page(request, "tables/erase.html", "Erase for good", context)


def _before(request: HttpRequest) -> int | None:
    text = request.GET.get("before", "")
    return int(text) if text.isdecimal() and len(text) < 19 else None


def _paged(found: Sequence[history.PastChange | history.SchemaChange]) -> dict[str, Any]:
    older = found[PAGE - 1].id if len(found) > PAGE else None
    return {"changes": found[:PAGE], "older": older, "days": grace.period().days}
