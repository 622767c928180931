import hashlib
import json
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.connectors import audit, catalog, secrets
from apps.connectors.views.forms import ConnectorForm, faults_shown_on
from apps.console.pages import actor, page, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import Refusal
from apps.system.api.audit import AuditSearch
from apps.system.api.connectors import Connector


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    by = actor(request)
    context = {"connectors": catalog.listed(by=by), "is_admin": by.has(StaffRole.ADMIN)}
    return page(request, "connectors/index.html", "Connectors", context)


@staff_view()
def show(request: HttpRequest, name: str) -> HttpResponse:
    by = actor(request)
    connector = catalog.named(name, by=by)
    schemas = {"request": connector.request_schema, "reply": connector.reply_schema}
    context = {
        "connector": connector,
        "facts": catalog.facts(connector),
        "schemas": [(side, json.dumps(each, indent=2)) for side, each in schemas.items() if each],
        "entries": audit.search(AuditSearch(connector=name, limit=10), by=by).entries,
        "is_admin": by.has(StaffRole.ADMIN),
    }
    return page(request, "connectors/connector.html", name, context, trail=_trail())


@staff_view(StaffRole.ADMIN)
def add(request: HttpRequest) -> HttpResponse:
    form = _form(request, {})
    if form.is_valid():
        with faults_shown_on(form):
            added = catalog.add(form.connector(), by=actor(request))
            messages.success(request, f"Added {added.name}.")
            return redirect("connectors:show", added.name)
    return page(request, "connectors/form.html", "Add a connector", {"form": form}, trail=_trail())


@staff_view(StaffRole.ADMIN)
def change(request: HttpRequest, name: str) -> HttpResponse:
    before = catalog.named(name, by=actor(request))
    shown = {"headers": catalog.header_lines(before), "seen": _digest(before)}
    form = _form(request, before.model_dump(mode="json") | shown)
    form.fields["name"].disabled = True
    if form.is_valid():
        with faults_shown_on(form):
            if form.cleaned_data["seen"] != _digest(before):
                raise Refusal(f"{name} has changed since you opened this form. Open it again.")
            catalog.change(before, form.connector(), by=actor(request))
            messages.success(request, f"Saved {name}.")
            return redirect("connectors:show", name)
    trail = [*_trail(), (name, reverse("connectors:show", args=[name]))]
    return page(
        request, "connectors/form.html", "Change", {"form": form, "name": name}, trail=trail
    )


@require_POST
@staff_view(StaffRole.ADMIN)
def remove(request: HttpRequest, name: str) -> HttpResponse:
    catalog.remove(name, by=actor(request))
    messages.success(request, f"Removed {name}.")
    return redirect("connectors:index")


def _form(request: HttpRequest, initial: dict[str, Any]) -> ConnectorForm:
    names = [secret.name for secret in secrets.listed(by=actor(request))]
    return ConnectorForm(request.POST or None, names, initial)


def _digest(connector: Connector) -> str:
    return hashlib.sha256(connector.model_dump_json().encode()).hexdigest()


def _trail() -> list[tuple[str, str]]:
    return [("Connectors", reverse("connectors:index"))]
