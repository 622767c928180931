"""What visitors read."""

from http import HTTPStatus

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from apps.site import editions, rendering, responses
from apps.site.changes import current_second
from apps.site.editions import Document
from apps.site.middleware import Visit
from apps.site.models import Download, Mode, Page


@require_safe
def index(request: Visit) -> HttpResponse:
    return responses.cacheable(request.edition.index, request.second)


@require_safe
def page(request: Visit, slug: str) -> HttpResponse:
    try:
        return responses.cacheable(request.edition.page(slug), request.second)
    except Page.DoesNotExist:
        raise Http404 from None


@require_safe
def page_without_slash(request: Visit, slug: str) -> HttpResponse:
    if slug not in request.edition.takes_comments:
        raise Http404
    return HttpResponseRedirect(f"{request.edition.site.root}{slug}/")


@require_safe
def download(request: Visit, slug: str, name: str) -> HttpResponse:
    file = Document.of(get_object_or_404(Download, page=slug, name=name).content)
    response = responses.cacheable(file, request.second, "text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


@require_safe
def sitemap(request: Visit) -> HttpResponse:
    if request.edition.site.mode != Mode.OPEN:
        raise Http404
    return responses.cacheable(request.edition.sitemap, request.second, "application/xml")


@require_safe
def robots(request: HttpRequest) -> HttpResponse:
    second = current_second()
    rules = Document.of(rendering.document("robots.txt", editions.current().site))
    return responses.cacheable(rules, second, "text/plain; charset=utf-8")


def not_found(request: Visit, exception: Exception) -> HttpResponse:
    return responses.not_found(request.edition.site)


def failed(request: HttpRequest) -> HttpResponse:
    response = responses.fixed_page(HTTPStatus.SERVICE_UNAVAILABLE)
    response.status_code = HTTPStatus.INTERNAL_SERVER_ERROR
    return response
