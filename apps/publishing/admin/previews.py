"""A rendition as visitors would get it. Its links to downloads and to other pages work."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.views.decorators.clickjacking import xframe_options_sameorigin

from apps.bridge.admin import outage
from apps.console.approvals.models import Request
from apps.console.pages import staff_view
from apps.core.errors import NotFound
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
    copy = next((each for each in _rendition(of, int(pk)).copies if each.slug == slug), None)
    if copy is None or (name and name not in copy.files):
        raise NotFound(f"This {of} has no {slug}/{name}.")
    if name:
        attachment = {"Content-Disposition": content_disposition_header(True, name)}
        return HttpResponse(copy.files[name], "text/csv; charset=utf-8", headers=attachment)
    policy = POLICY.format(static=request.build_absolute_uri(settings.STATIC_URL))
    return HttpResponse(pages.preview(copy), headers={"Content-Security-Policy": policy})


def _rendition(of: str, pk: int) -> Rendition:
    if of == "revision":
        found = Revision.objects.filter(pk=pk).values_list("rendition", flat=True).first()
    else:
        asked = Request.objects.filter(pk=pk, kind__in=KINDS)
        found = asked.values_list("details", flat=True).first()
    if found is None:
        raise NotFound(f"There is no page in {of} {pk}.")
    return Rendition.model_validate(found)
