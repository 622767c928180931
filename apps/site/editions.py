"""What a worker remembers between requests.

Every request asks site_db for the current edition, so nothing here is ever out of date. Only the
rendering is saved.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

from django.db import InterfaceError, OperationalError, connections

from apps.bridge.entries import Thread
from apps.core.surfaces import Database
from apps.site import comments, navigation, rendering
from apps.site.models import Page, Site

REMEMBERED_PAGES = 128


@dataclass(frozen=True)
class Document:
    content: bytes
    etag: str

    @classmethod
    def of(cls, text: str) -> Self:
        content = text.encode()
        return cls(content, f'"{hashlib.sha256(content).hexdigest()[:24]}"')


class Edition:
    def __init__(self, site: Site) -> None:
        self.site = site
        self._render = lru_cache(REMEMBERED_PAGES)(self._render_afresh)

    @cached_property
    def takes_comments(self) -> dict[str, bool]:
        """For every live page, by its slug."""
        return dict(Page.objects.values_list("slug", "comments"))

    def page(self, slug: str) -> Document:
        """Raises `Page.DoesNotExist`."""
        if slug not in self.takes_comments:
            raise Page.DoesNotExist
        return self._render(slug, comments.of(slug) if self.takes_comments[slug] else None)

    def _render_afresh(self, slug: str, thread: Thread | None) -> Document:
        page = Page.objects.get(slug=slug)
        return Document.of(rendering.page(self.site, page, navigation.of(page), thread))

    @cached_property
    def index(self) -> Document:
        pages = navigation.front_pages()
        return Document.of(rendering.document("index.html", self.site, pages=pages))

    @cached_property
    def sitemap(self) -> Document:
        pages = Page.objects.only("published_at").order_by("slug")
        return Document.of(rendering.document("sitemap.xml", self.site, pages=pages))


def current() -> Edition:
    try:
        return _edition(_read_site())
    except (InterfaceError, OperationalError):
        # Cheaper than checking the connection before every request.
        connections[Database.SITE.alias].close()
        return _edition(_read_site())


def _read_site() -> tuple[Any, ...] | None:
    # The one query of most requests, and the ORM would triple its cost.
    with connections[Database.SITE.alias].cursor() as cursor:
        cursor.execute("SELECT name, mode, share_key, edition::text FROM site_site")
        row: tuple[Any, ...] | None = cursor.fetchone()
    return row


@lru_cache(1)
def _edition(row: tuple[Any, ...] | None) -> Edition:
    return Edition(Site(name=row[0], mode=row[1], share_key=row[2]) if row else Site())
