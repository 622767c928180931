from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse_lazy
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from apps.console.forms import confirmation, refusals_shown_on
from apps.console.pages import actor, page, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import Refusal
from apps.notices import actions
from apps.notices.forms import DestinationForm
from apps.notices.models import Destination
from apps.tables import queries
from apps.tables.names import TableName

TRAIL: Any = [("Destinations", reverse_lazy("notices:index"))]


@staff_view(StaffRole.ADMIN)
def index(request: HttpRequest) -> HttpResponse:
    found = list(actions.list_destinations(by=actor(request)))
    kinds = list(Destination.Kind)
    if not actor(request).has(StaffRole.OWNER) or any(each.kind == "email" for each in found):
        kinds.remove(Destination.Kind.EMAIL)
    context = {"destinations": found, "kinds": kinds}
    return page(request, "notices/index.html", "Destinations", context)


@sensitive_post_parameters("url", "password")
@staff_view(StaffRole.ADMIN)
def add(request: HttpRequest, kind: str) -> HttpResponse:
    by, chosen = actor(request), Destination.Kind(kind)
    found = queries.list_tables(by=by)
    tables = [str(each.name) for each in found if each.kind == "table" and not each.is_partition]
    form = DestinationForm(request.POST or None, kind=chosen, tables=tables)
    if form.is_valid():
        name, table = form.cleaned_data["name"], form.cleaned_data.get("table")
        with refusals_shown_on(form):
            saved = actions.add_destination(
                name,
                form.target(),
                TableName.parse(table) if table else None,
                by=by,
                confirm=confirmation(request),
            )
            return _saved(request, saved)
    return page(request, "notices/form.html", f"Add {chosen.label}", {"form": form}, trail=TRAIL)


@sensitive_post_parameters("url", "password")
@staff_view(StaffRole.ADMIN)
def show(request: HttpRequest, name: str) -> HttpResponse:
    by, found = actor(request), actions.find(name)
    kind = Destination.Kind(found.kind)
    form = DestinationForm(request.POST or None, kind=kind, tables=None, initial=found.options)
    if form.is_valid():
        with refusals_shown_on(form):
            confirm = confirmation(request)
            saved = actions.change_destination(name, form.target(), by=by, confirm=confirm)
            return _saved(request, saved)
    context = {
        "form": form,
        "destination": found,
        "unsent": found.waiting.count(),
        "manages": kind != Destination.Kind.EMAIL or by.has(StaffRole.OWNER),
    }
    return page(request, "notices/show.html", name, context, trail=TRAIL)


@require_POST
@staff_view(StaffRole.ADMIN)
def send_test(request: HttpRequest, name: str) -> HttpResponse:
    found = actions.find(name)
    try:
        messages.success(request, actions.try_destination(name, by=actor(request)))
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect(found)


@require_POST
@staff_view(StaffRole.ADMIN)
def remove(request: HttpRequest, name: str) -> HttpResponse:
    actions.remove_destination(name, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"Removed {name}.")
    return redirect("notices:index")


def _saved(request: HttpRequest, saved: actions.SavedDestination) -> HttpResponse:
    if saved.signing_key:
        return page(request, "notices/key.html", saved.destination.name, vars(saved), trail=TRAIL)
    messages.success(request, f"Saved {saved.destination}. Send a test to see that it works.")
    return redirect(saved.destination)
