"""The Console's pages for these addresses, and the address itself."""

from http import HTTPStatus
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse_lazy
from django.views.decorators.http import require_POST, require_safe

from apps.console import submissions
from apps.console.forms import confirmation, refusals_shown_on
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import NotFound, Overloaded, Refusal
from apps.tables import connections, middleware
from apps.tables.names import TableName
from apps.tables.spreadsheets import actions
from apps.tables.spreadsheets.forms import AddressForm
from apps.tables.writing import FORMATS

TITLE = "Spreadsheets"
TRAIL: Any = [(TITLE, reverse_lazy("spreadsheets:index"))]
FETCHES = middleware.Limit("fetches for spreadsheets", each=3, in_all=4)
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex, nofollow",
}


@staff_view(limited=True)
def index(request: HttpRequest) -> HttpResponse:
    found = sorted(actions.list_addresses(by=actor(request)), key=lambda a: a.state != "active")
    return page(request, "spreadsheets/index.html", TITLE, {"addresses": found} | rights(request))


@staff_view(StaffRole.MEMBER, limited=True)
def add(request: HttpRequest) -> HttpResponse:
    """The SQL page posts only its query, to fill the form in."""
    table = TableName.parse(request.GET["table"]) if request.GET.get("table") else None
    sent = request.POST if "days" in request.POST else None
    form = AddressForm(sent, initial={"query": request.POST.get("query")}, for_table=bool(table))
    if form.is_valid():
        with refusals_shown_on(form), middleware.slot(request, middleware.QUERIES):
            issued = actions.create_address(table, **form.cleaned_data, by=actor(request))
            shown = {"issued": issued}
            return page(request, "spreadsheets/issued.html", "The address", shown, trail=TRAIL)
    submissions.allow_repeat(request)
    context = {"form": form, "table": table}
    return page(request, "spreadsheets/add.html", "Make an address", context, trail=TRAIL)


@require_POST
@staff_view(limited=True)
def revoke(request: HttpRequest, number: int) -> HttpResponse:
    address = actions.revoke_address(number, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"“{address}” is revoked.")
    return redirect("spreadsheets:index")


@login_not_required
@require_safe
def data(request: HttpRequest) -> HttpResponseBase:
    throttle = cast(middleware.ThrottledRequest, request).throttle
    try:
        address = actions.admit(request.GET.get("key", ""))
        name = f"spreadsheet {address.pk}"
        with throttle.slot(FETCHES, name), connections.on_behalf_of(lambda: name):
            file = actions.fetch(address)
    except Refusal as refusal:
        return _refused(refusal)
    return FileResponse(file, content_type=FORMATS["csv"].content_type, headers=HEADERS)


def _refused(refusal: Refusal) -> HttpResponse:
    status, headers = HTTPStatus.CONFLICT, HEADERS
    if isinstance(refusal, NotFound):
        status = HTTPStatus.NOT_FOUND
    elif isinstance(refusal, Overloaded):
        status, headers = HTTPStatus.TOO_MANY_REQUESTS, HEADERS | {"Retry-After": "60"}
    elif refusal.code == "too_large":
        status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
    return HttpResponse(f"{refusal}\n", "text/plain; charset=utf-8", status, headers=headers)
