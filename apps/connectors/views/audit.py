from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.connectors import audit
from apps.connectors.views.forms import SearchForm, faults_shown_on
from apps.console import work
from apps.console.pages import actor, page, staff_view
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.progress import Progress
from apps.tables.writing import FORMATS


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    form = SearchForm(request.GET)
    found: dict[str, Any] = {}
    if form.is_valid():
        with faults_shown_on(form):
            wanted = form.search(request.GET.get("before"))
            found = dict(audit.search(wanted, by=actor(request)))
    return _page(request, form, found)


@staff_view()
def export(request: HttpRequest) -> HttpResponseBase:
    form, format = SearchForm(request.GET), request.GET.get("format", "csv")
    if form.is_valid():
        with faults_shown_on(form):
            response = StreamingHttpResponse(audit.export(form.search(), format, by=actor(request)))
            response["Content-Type"], extension = FORMATS[format]
            response["Content-Disposition"] = f'attachment; filename="audit.{extension}"'
            return response
    return _page(request, form, {})


def _page(request: HttpRequest, form: SearchForm, found: dict[str, Any]) -> HttpResponse:
    context = found | {
        "form": form,
        "formats": FORMATS,
        "may_check": actor(request).has(StaffRole.MEMBER),
    }
    return page(request, "connectors/audit.html", "Connector audit", context)


@require_POST
@staff_view(StaffRole.MEMBER)
def start_verifying(request: HttpRequest) -> HttpResponse:
    back = reverse("connectors:audit")
    return redirect(work.start("Check the audit log", verify, by=actor(request), retry_url=back))


def verify(*, by: Actor, progress: Progress) -> work.WorkResult:
    progress("Walking the chain", 0, 0)
    verdict = audit.verify(by=by)
    if not verdict.ok:
        raise Refusal(verdict.summary)
    return work.WorkResult(verdict.summary, reverse("connectors:audit"))
