from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from apps.connectors import secrets
from apps.connectors.views.forms import SecretForm, faults_shown_on
from apps.console.pages import actor, page, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import NotFound, Refusal
from apps.system.api.secrets import SecretInfo


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    by = actor(request)
    context = {"secrets": secrets.listed(by=by), "is_admin": by.has(StaffRole.ADMIN)}
    return page(request, "connectors/secrets.html", "Secrets", context)


@sensitive_post_parameters()
@staff_view(StaffRole.ADMIN)
def add(request: HttpRequest) -> HttpResponse:
    if request.method == "GET" and (asked_for := _find(request, request.GET.get("name", ""))):
        return redirect("connectors:rotate_secret", asked_for.name)
    suggested = {name: request.GET.get(name) for name in ("name", "type")}
    return _enter(request, SecretForm(request.POST or None, initial=suggested), None)


@sensitive_post_parameters()
@staff_view(StaffRole.ADMIN)
def rotate(request: HttpRequest, name: str) -> HttpResponse:
    secret = _find(request, name)
    if secret is None:
        raise NotFound(f"There is no secret {name}.")
    form = SecretForm(request.POST or None, initial=secret.model_dump(mode="json"))
    form.fields["name"].disabled = True
    return _enter(request, form, secret)


def _enter(request: HttpRequest, form: SecretForm, secret: SecretInfo | None) -> HttpResponse:
    if form.is_valid():
        with faults_shown_on(form):
            new = form.secret()
            if secret is None and _find(request, new.name):
                raise Refusal(f"There is a secret {new.name} already. Rotate it, or rename this.")
            saved = secrets.put(new, by=actor(request))
            messages.success(request, f"Set {saved.name} to version {saved.version}.")
            return redirect("connectors:secrets")
    title = f"Rotate {secret.name}" if secret else "Add a secret"
    trail = [("Secrets", reverse("connectors:secrets"))]
    context = {"form": form, "secret": secret}
    return page(request, "connectors/secret_form.html", title, context, trail=trail)


@require_POST
@staff_view(StaffRole.ADMIN)
def remove(request: HttpRequest, name: str) -> HttpResponse:
    secrets.remove(name, by=actor(request))
    messages.success(request, f"Erased {name}.")
    return redirect("connectors:secrets")


def _find(request: HttpRequest, name: str) -> SecretInfo | None:
    return next((each for each in secrets.listed(by=actor(request)) if each.name == name), None)
