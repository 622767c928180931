"""What visitors send. nginx has applied the limits on rate and size by now."""

import logging
import re
from http import HTTPStatus

from django.core.exceptions import BadRequest, PermissionDenied
from django.db import Error
from django.http import Http404, HttpResponse, HttpResponseRedirect, QueryDict
from django.views.decorators.http import require_http_methods, require_POST

from apps.bridge import entries, recording, visitors
from apps.bridge.models import Kind
from apps.site import responses
from apps.site.forms import CommentForm
from apps.site.middleware import Visit

VERDICTS = {"yes": Kind.HELPFUL, "no": Kind.UNHELPFUL}

_CRAWLER = re.compile(r"bot[/-]|crawler|spider", re.I)
logger = logging.getLogger(__name__)


@require_POST
def comment(request: Visit) -> HttpResponse:
    slug, form = _page_meant(request, request.POST), CommentForm(request.POST)
    if not request.edition.takes_comments[slug]:
        form.add_error(None, "This page does not take comments.")
        return _ask_again(request, slug, form, HTTPStatus.FORBIDDEN)
    if not form.is_valid():
        too_long = form.has_error("body", "max_length")
        status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE if too_long else HTTPStatus.BAD_REQUEST
        return _ask_again(request, slug, form, status)
    try:
        if not form.filled_by_a_robot:
            entries.submit(slug, **form.entry)
    except Error as error:
        logger.warning("A comment could not be stored: %s", error)
        form.add_error(None, "Comments cannot be taken just now. Send it again in a minute.")
        return _ask_again(request, slug, form, HTTPStatus.SERVICE_UNAVAILABLE)
    return _back_to(request, slug, "comment:sent")


@require_POST
def feedback(request: Visit) -> HttpResponse:
    slug, kind = _page_meant(request, request.POST), VERDICTS.get(request.POST.get("helpful", ""))
    if kind is None:
        raise BadRequest("`helpful` must be yes or no.")
    recording.record(kind, slug, _visitor(request))
    return _back_to(request, slug, "feedback:sent")


@require_http_methods(["GET", "POST"])
def beacon(request: Visit) -> HttpResponse:
    """The page's script posts here. Without scripts, an image does the same."""
    sent = request.POST or request.GET
    slug = _page_meant(request, sent)
    if not _CRAWLER.search(request.headers.get("User-Agent", "")):
        referrer = visitors.referring_host(sent.get("referrer", ""))
        recording.record(Kind.VIEW, slug, _visitor(request), referrer)
    return HttpResponse(status=HTTPStatus.NO_CONTENT, headers={"Cache-Control": "no-store"})


def _page_meant(request: Visit, sent: QueryDict) -> str:
    # There is no session to forge, but another site could borrow its readers' addresses.
    if request.headers.get("Sec-Fetch-Site") == "cross-site":
        raise PermissionDenied
    if (slug := sent.get("page", "")) not in request.edition.takes_comments:
        raise Http404
    return slug


def _visitor(request: Visit) -> int:
    """Only nginx can reach the site's socket, and it always overwrites X-Real-IP."""
    headers = request.headers
    return visitors.identify(headers.get("X-Real-IP", ""), headers.get("User-Agent", ""))


def _ask_again(request: Visit, slug: str, form: CommentForm, status: HTTPStatus) -> HttpResponse:
    return responses.fresh("comment.html", request.edition.site, status, slug=slug, form=form)


def _back_to(request: Visit, slug: str, anchor: str) -> HttpResponse:
    """The page is the same for everyone. Its stylesheet shows the note that the anchor names."""
    address = f"{request.edition.site.root}{slug}/#{anchor}"
    return HttpResponseRedirect(address, status=HTTPStatus.SEE_OTHER)
