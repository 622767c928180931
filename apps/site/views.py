"""What visitors read and send. nginx has applied the limits on rate and size by now."""

import logging
import re
from http import HTTPStatus

from django.core.exceptions import BadRequest, PermissionDenied
from django.db import Error
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from apps.bridge import comments, visits
from apps.bridge.models import SignalKind
from apps.site import cache, pages
from apps.site.cache import CachedDocument
from apps.site.forms import VisitorCommentForm
from apps.site.middleware import Visit, fixed_page, uncached
from apps.site.models import LivePage, PageFile, SiteMode

VERDICTS = {"yes": SignalKind.HELPFUL, "no": SignalKind.UNHELPFUL}
HTML = "text/html; charset=utf-8"

_CRAWLER = re.compile(r"bot[/-]|crawler|spider", re.I)
logger = logging.getLogger(__name__)


@require_safe
def index(request: Visit) -> HttpResponse:
    return _cacheable(request.cache.index, request.second)


@require_safe
def page(request: Visit, slug: str) -> HttpResponse:
    try:
        return _cacheable(request.cache.page(slug), request.second)
    except LivePage.DoesNotExist:
        raise Http404 from None


@require_safe
def page_without_slash(request: Visit, slug: str) -> HttpResponse:
    if slug not in request.cache.takes_comments:
        raise Http404
    return HttpResponseRedirect(f"{request.cache.site.root}{slug}/")


@require_safe
def download(request: Visit, slug: str, name: str) -> HttpResponse:
    file = CachedDocument.of(get_object_or_404(PageFile, page=slug, name=name).content)
    response = _cacheable(file, request.second, "text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


@require_safe
def sitemap(request: Visit) -> HttpResponse:
    if request.cache.site.mode != SiteMode.OPEN:
        raise Http404
    return _cacheable(request.cache.sitemap, request.second, "application/xml")


@require_safe
def robots(request: HttpRequest) -> HttpResponse:
    second = pages.current_second()
    rules = CachedDocument.of(pages.render("robots.txt", cache.current().site))
    return _cacheable(rules, second, "text/plain; charset=utf-8")


def not_found(request: Visit, exception: Exception) -> HttpResponse:
    return uncached("404.html", request.cache.site, HTTPStatus.NOT_FOUND)


def failed(request: HttpRequest) -> HttpResponse:
    response = fixed_page(HTTPStatus.SERVICE_UNAVAILABLE)
    response.status_code = HTTPStatus.INTERNAL_SERVER_ERROR
    return response


@require_POST
def comment(request: Visit) -> HttpResponse:
    slug, form = _page_meant(request, request.POST), VisitorCommentForm(request.POST)
    if not request.cache.takes_comments[slug]:
        form.add_error(None, "This page does not take comments.")
        return _ask_again(request, slug, form, HTTPStatus.FORBIDDEN)
    if not form.is_valid():
        too_long = form.has_error("body", "max_length")
        status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE if too_long else HTTPStatus.BAD_REQUEST
        return _ask_again(request, slug, form, status)
    try:
        if not form.filled_by_a_robot:
            key = _visitor(request, slug, *form.comment.values())
            comments.submit(slug, **form.comment, key=key)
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
    visits.record(kind, slug, _visitor(request))
    return _back_to(request, slug, "feedback:sent")


@require_http_methods(["GET", "POST"])
def beacon(request: Visit) -> HttpResponse:
    """The page's script posts here. Without scripts, an image does the same."""
    sent = request.POST or request.GET
    slug = _page_meant(request, sent)
    if not _CRAWLER.search(request.headers.get("User-Agent", "")):
        referrer = visits.referring_host(sent.get("referrer", ""))
        visits.record(SignalKind.VIEW, slug, _visitor(request), referrer)
    return HttpResponse(status=HTTPStatus.NO_CONTENT, headers={"Cache-Control": "no-store"})


def _cacheable(document: CachedDocument, second: int, content_type: str = HTML) -> HttpResponse:
    """nginx keeps only these, each until `second` ends. Browsers ask again, and get a 304."""
    headers = {
        "Content-Type": content_type,
        "Content-Length": str(len(document.content)),
        "Cache-Control": "no-cache",
        "ETag": document.etag,
        "X-Accel-Expires": f"@{second}",
    }
    return HttpResponse(document.content, headers=headers)


def _page_meant(request: Visit, sent: QueryDict) -> str:
    # There is no session to forge, but another site could borrow its readers' addresses.
    if request.headers.get("Sec-Fetch-Site") == "cross-site":
        raise PermissionDenied
    if (slug := sent.get("page", "")) not in request.cache.takes_comments:
        raise Http404
    return slug


def _visitor(request: Visit, *sent: str) -> int:
    """Only nginx can reach the site's socket, and it always overwrites X-Real-IP."""
    headers = request.headers
    return visits.identify(headers.get("X-Real-IP", ""), headers.get("User-Agent", ""), *sent)


def _ask_again(
    request: Visit, slug: str, form: VisitorCommentForm, status: HTTPStatus
) -> HttpResponse:
    return uncached("comment.html", request.cache.site, status, slug=slug, form=form)


def _back_to(request: Visit, slug: str, anchor: str) -> HttpResponse:
    """The page is the same for everyone. Its stylesheet shows the note that the anchor names."""
    address = f"{request.cache.site.root}{slug}/#{anchor}"
    return HttpResponseRedirect(address, status=HTTPStatus.SEE_OTHER)
