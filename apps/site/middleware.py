"""Applies the site's mode to every request, before any view."""

import re
from collections.abc import Callable
from hmac import compare_digest
from http import HTTPStatus
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.cache import patch_cache_control
from django.utils.encoding import escape_uri_path

from apps.site import cache, pages
from apps.site.models import Site, SiteMode
from config import paths

ALWAYS_OPEN = {"/-/health", "/-/ready", "/robots.txt"}

#: A rest that began with a second slash would be read as another host in a redirect.
_SHARED = re.compile(r"/~(?P<key>[0-9a-f]+)(?P<rest>/(?!/).*)?", re.S)


class Visit(HttpRequest):
    """A request that was let in. Its `path_info` is without the share link."""

    cache: cache.SiteCache
    #: When the site's edition was read.
    second: int


class AdmissionMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Visit) -> HttpResponse:
        if request.path_info in ALWAYS_OPEN:
            return self.get_response(request)
        try:
            request.second, request.cache = pages.current_second(), cache.current()
        except (InterfaceError, OperationalError):
            return fixed_page(HTTPStatus.SERVICE_UNAVAILABLE)
        site, shared = request.cache.site, _SHARED.fullmatch(request.path_info)
        if site.mode == SiteMode.OPEN:
            # Links that were handed out before the site opened keep working.
            return _redirect(shared["rest"] or "/") if shared else self.get_response(request)
        if site.mode == SiteMode.LINK and shared and compare_digest(shared["key"], site.share_key):
            return self._with_link(request, shared["rest"] or "/")
        if site.mode == SiteMode.LINK and not shared and _came_by_link(request, site):
            return _redirect(site.root + request.path_info.removeprefix("/"))
        return uncached("404.html", None, HTTPStatus.NOT_FOUND)

    def _with_link(self, request: Visit, path: str) -> HttpResponse:
        request.path_info = path
        response = self.get_response(request)
        response["X-Robots-Tag"] = "noindex, nofollow"
        patch_cache_control(response, private=True)
        return response


def _came_by_link(request: HttpRequest, site: Site) -> bool:
    """A page's own link to /other-page/ lacks the key, but the address it came from has it."""
    found = _SHARED.search(request.headers.get("Referer", ""))
    return found is not None and compare_digest(found["key"], site.share_key)


def _redirect(path: str) -> HttpResponse:
    headers = {"Cache-Control": "no-store"}
    return HttpResponseRedirect(escape_uri_path(path), preserve_request=True, headers=headers)


def uncached(template: str, site: Site | None, status: HTTPStatus, **context: Any) -> HttpResponse:
    content = pages.render(template, site, **context)
    return HttpResponse(content, status=status, headers={"Cache-Control": "no-store"})


def fixed_page(status: HTTPStatus) -> HttpResponse:
    """One of the pages that nginx shows when it refuses a request or cannot reach the site."""
    content = (paths.STATIC / "site" / "errors" / f"{status.value}.html").read_bytes()
    return HttpResponse(content, status=status, headers={"Cache-Control": "no-store"})
