"""The site's answers. nginx caches only those that `cacheable` makes."""

from http import HTTPStatus
from typing import Any

from django.http import HttpResponse

from apps.site import rendering
from apps.site.editions import Document
from apps.site.models import Site
from config import paths

HTML = "text/html; charset=utf-8"


def cacheable(document: Document, second: int, content_type: str = HTML) -> HttpResponse:
    """nginx keeps it until `second` ends. Browsers ask again each time, and get a 304."""
    headers = {
        "Content-Type": content_type,
        "Content-Length": str(len(document.content)),
        "Cache-Control": "no-cache",
        "ETag": document.etag,
        "X-Accel-Expires": f"@{second}",
    }
    return HttpResponse(document.content, headers=headers)


def fresh(template: str, site: Site | None, status: HTTPStatus, **context: Any) -> HttpResponse:
    content = rendering.document(template, site, **context)
    return HttpResponse(content, status=status, headers={"Cache-Control": "no-store"})


def not_found(site: Site | None) -> HttpResponse:
    return fresh("404.html", site, HTTPStatus.NOT_FOUND)


def fixed_page(status: HTTPStatus) -> HttpResponse:
    """One of the pages that nginx shows when it refuses a request or cannot reach the site."""
    content = (paths.STATIC / "site" / "errors" / f"{status.value}.html").read_bytes()
    return HttpResponse(content, status=status, headers={"Cache-Control": "no-store"})
