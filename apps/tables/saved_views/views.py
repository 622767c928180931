from collections.abc import Iterator
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from apps.console.forms import confirmation
from apps.console.json_views import answers_json, payload
from apps.console.pages import actor, staff_view
from apps.console.search import Found
from apps.core.actions import input_model
from apps.core.actors import Actor
from apps.tables import middleware
from apps.tables.saved_views import actions
from apps.tables.views import browse, frame, grid


@staff_view(limited=True)
def show(request: HttpRequest, number: int) -> HttpResponse:
    """A query string stands for changes that have not been saved."""
    with middleware.slot(request, middleware.TABLE_PAGES):
        opened = actions.open_view(number, by=actor(request))
        return grid.grid_page(request, opened.table, opened)


@staff_view(limited=True)
def export(request: HttpRequest, number: int) -> HttpResponseBase:
    opened = actions.open_view(number, by=actor(request))
    return browse.download_shown(request, opened.table, opened.query, opened.layout)


@require_POST
@staff_view(limited=True)
@answers_json
def save(request: HttpRequest) -> dict[str, Any]:
    given = payload(request, input_model(actions.save_view))
    return {"url": actions.save_view(**dict(given), by=actor(request)).get_absolute_url()}


@require_POST
@staff_view(limited=True)
def delete(request: HttpRequest, number: int) -> HttpResponse:
    gone = actions.delete_view(number, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"Deleted the view “{gone.view}”.")
    return redirect(frame.to_rows(gone.table))


def findable(by: Actor) -> Iterator[Found]:
    for each in actions.list_views(by=by):
        kind = "Board" if each.view.is_board else "View"
        yield Found(
            kind, each.view.title, each.view.get_absolute_url(), str(each.table), "saved view"
        )
