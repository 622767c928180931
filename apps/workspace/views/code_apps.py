from http import HTTPStatus
from urllib.parse import quote

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.bridge.views import outage
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.publishing import visibility
from apps.workspace.code_apps import deployment, submissions
from apps.workspace.models import App


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    found = App.objects.defer("release").order_by("title")
    return page(request, "workspace/apps.html", "Apps", {"apps": found})


@staff_view()
@outage.explained()
def detail(request: HttpRequest, name: str) -> HttpResponse:
    app, by = App.named(name), actor(request)
    release = deployment.release_of(app)
    is_withheld = app.fault and visibility.why_text_is_withheld(release.files, by=by)
    context = {
        "app": app,
        "files": [] if is_withheld else list(release.files.items()),
        "samples": []
        if app.fault
        else [submissions.latest(release, t, by=by) for t in release.tables],
        **rights(request),
    }
    trail = [("Apps", reverse("workspace:apps"))]
    return page(request, "workspace/app.html", app.title, context, trail=trail)


@staff_view()
@outage.explained()
def enter(request: HttpRequest, name: str) -> HttpResponse:
    """Where nginx sends a stranger, who then comes back by way of the login page."""
    return redirect(deployment.address(App.named(name)))


@staff_view()
def admit(request: HttpRequest) -> HttpResponse:
    """nginx asks this before each request to a Console app, and passes on only the answer."""
    by = actor(request)
    return HttpResponse(
        status=HTTPStatus.NO_CONTENT, headers={"X-Staff": f"{by.rank} {quote(by.name)}"}
    )


@require_POST
@staff_view(StaffRole.ADMIN)
def remove(request: HttpRequest, name: str) -> HttpResponse:
    deployment.remove(App.named(name), by=actor(request))
    messages.success(request, f"{name} runs no more. Its tables and its source stay.")
    return redirect("workspace:apps")
