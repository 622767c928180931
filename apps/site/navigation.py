"""Finding one's way among the pages of a documentation folder."""

from collections.abc import Collection, Sequence

from django.db.models import Q

from apps.site.copies import NavigationItem
from apps.site.models import Page


def of(page: Page) -> list[NavigationItem]:
    """The page's navigation, without the pages that are no longer live."""
    items = [NavigationItem.model_construct(**item) for item in page.navigation]
    live = Page.objects.filter(slug__in=[item.slug for item in items if item.slug])
    return _pruned(items, set(live.values_list("slug", flat=True)))


def _pruned(items: Sequence[NavigationItem], live: Collection[str]) -> list[NavigationItem]:
    kept: list[NavigationItem] = []
    parent_depth = 0  # An item shallower than this has something live beneath it.
    for item in reversed(items):
        if item.slug in live or (item.slug is None and item.depth < parent_depth):
            kept.append(item)
        parent_depth = item.depth if item.slug in live else min(parent_depth, item.depth)
    return kept[::-1]


def neighbours(
    items: Sequence[NavigationItem], slug: str
) -> tuple[NavigationItem | None, NavigationItem | None]:
    """The pages before and after `slug` in reading order."""
    pages = [None, *(item for item in items if item.slug), None]
    for at, item in enumerate(pages):
        if item and item.slug == slug:
            return pages[at - 1], pages[at + 1]
    return None, None


def front_pages() -> list[Page]:
    """What the index lists, newest first: single pages, and the first live page of each folder."""
    live = set(Page.objects.values_list("slug", flat=True))
    # Every page of a folder lists all the others, so each list is read only once.
    folders = Page.objects.values_list("navigation", flat=True).distinct()
    firsts = [next((i["slug"] for i in items if i["slug"] in live), None) for items in folders]
    listed = Page.objects.filter(Q(navigation=[]) | Q(slug__in=firsts))
    return list(listed.defer("body").order_by("-published_at", "slug"))
