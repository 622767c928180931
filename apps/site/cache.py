"""What a worker remembers between requests.

Every request asks site_db for the current edition, so nothing here is ever out of date. Only the
rendering is saved.
"""

import hashlib
import logging
import time
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

from django.db import Error, InterfaceError, OperationalError, connections

from apps.bridge import comments
from apps.bridge.comments import CommentThread
from apps.core.surfaces import Database
from apps.site import pages
from apps.site.models import LivePage, Site

REMEMBERED_PAGES = 128
#: How long pages go without asking a bridge that has failed, so that a slow one delays few.
PAUSE_SECONDS = 3

logger = logging.getLogger(__name__)
_paused_until = 0.0


@dataclass(frozen=True)
class CachedDocument:
    content: bytes
    etag: str

    @classmethod
    def of(cls, text: str) -> Self:
        content = text.encode()
        return cls(content, f'"{hashlib.sha256(content).hexdigest()[:24]}"')


class SiteCache:
    def __init__(self, site: Site) -> None:
        self.site = site
        self._render = lru_cache(REMEMBERED_PAGES)(self._render_afresh)

    @cached_property
    def takes_comments(self) -> dict[str, bool]:
        """For every live page, by its slug."""
        return dict(LivePage.objects.values_list("slug", "comments"))

    def page(self, slug: str) -> CachedDocument:
        """Raises `Page.DoesNotExist`."""
        if slug not in self.takes_comments:
            raise LivePage.DoesNotExist
        return self._render(slug, _thread(slug) if self.takes_comments[slug] else None)

    def _render_afresh(self, slug: str, thread: CommentThread | None) -> CachedDocument:
        page = LivePage.objects.get(slug=slug)
        return CachedDocument.of(
            pages.render_page(self.site, page, pages.navigation_of(page), thread)
        )

    @cached_property
    def index(self) -> CachedDocument:
        listed = pages.front_pages()
        return CachedDocument.of(pages.render("index.html", self.site, pages=listed))

    @cached_property
    def sitemap(self) -> CachedDocument:
        listed = LivePage.objects.only("published_at").order_by("slug")
        return CachedDocument.of(pages.render("sitemap.xml", self.site, pages=listed))


def current() -> SiteCache:
    try:
        return _cache_for(_read_site())
    except (InterfaceError, OperationalError):
        # Cheaper than checking the connection before every request.
        connections[Database.SITE.alias].close()
        return _cache_for(_read_site())


def _read_site() -> tuple[Any, ...] | None:
    # The one query of most requests, and the ORM would triple its cost.
    with connections[Database.SITE.alias].cursor() as cursor:
        cursor.execute("SELECT name, mode, share_key, edition::text FROM site_site")
        row: tuple[Any, ...] | None = cursor.fetchone()
    return row


@lru_cache(1)
def _cache_for(row: tuple[Any, ...] | None) -> SiteCache:
    return SiteCache(Site(name=row[0], mode=row[1], share_key=row[2]) if row else Site())


def _thread(slug: str) -> CommentThread | None:
    """A page's approved comments, or None while the bridge is down."""
    global _paused_until
    if time.monotonic() < _paused_until:
        return None
    try:
        return _read_thread(slug, pages.current_second())
    except Error as error:
        logger.warning("Pages are served without their comments: %s", error)
        _paused_until = time.monotonic() + PAUSE_SECONDS
        return None


@lru_cache(64)
def _read_thread(slug: str, second: int) -> CommentThread:
    return comments.approved(slug)
