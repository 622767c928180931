"""A rendition as visitors would get it. Its links to downloads and to other pages work."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.views.decorators.clickjacking import xframe_options_sameorigin

from apps.bridge.views import outage
from apps.console.approvals.models import Request
from apps.console.pages import actor, staff_view
from apps.core.actors import Actor
from apps.core.errors import NotFound
from apps.publishing import visibility
from apps.publishing.models import Revision
from apps.publishing.page_requests import KINDS
from apps.publishing.renditions import Rendition
from apps.site import pages

# The agent may have written the page, and this is the Console's origin. So it runs no script,
# and can make the reviewer's browser ask for nothing but static files.
POLICY = (
    "default-src 'none'; style-src {static}; img-src {static}; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'self'; sandbox allow-same-origin allow-downloads"
)


@xframe_options_sameorigin
@staff_view()
@outage.explained()
def preview(request: HttpRequest, of: str, pk: str, slug: str, name: str = "") -> HttpResponse:
    rendition = (_of_revision if of == "revision" else _of_request)(int(pk), actor(request))
    copy = next((each for each in rendition.copies if each.slug == slug), None)
    if copy is None or (name and name not in copy.files):
        raise NotFound(f"This {of} has no {slug}/{name}.")
    if name:
        attachment = {"Content-Disposition": content_disposition_header(True, name)}
        return HttpResponse(copy.files[name], "text/csv; charset=utf-8", headers=attachment)
    policy = POLICY.format(static=request.build_absolute_uri(settings.STATIC_URL))
    return HttpResponse(pages.preview(copy), headers={"Content-Security-Policy": policy})


def _of_revision(pk: int, by: Actor) -> Rendition:
    if (revision := Revision.objects.filter(pk=pk).first()) is None:
        raise NotFound(f"There is no page in revision {pk}.")
    visibility.require_visible(visibility.why_revision_is_withheld(revision, by=by))
    return Rendition.model_validate(revision.rendition)


def _of_request(pk: int, by: Actor) -> Rendition:
    asked = Request.objects.filter(pk=pk, kind__in=KINDS).first()
    if asked is None or asked.details is None:
        raise NotFound(f"There is no page in request {pk}.")
    kind = KINDS[asked.kind]
    rendition = kind.details_of(asked)
    visibility.require_visible(kind.why_withheld(rendition, asked, by=by))
    return rendition
