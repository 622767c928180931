"""What the Console does with the site's pages."""

from apps.site import rendering
from apps.site.changes import new_edition, wait_until_visible
from apps.site.copies import NavigationItem, PageCopy
from apps.site.models import Download, Page, Site, Version
from apps.site.slugs import validate as validate_slug

__all__ = [
    "NavigationItem",
    "PageCopy",
    "preview",
    "put",
    "remove",
    "url_of",
    "validate_slug",
    "wait_until_visible",
]


def put(copy: PageCopy, version: int) -> bool:
    """Make `copy` live, unless its slug has seen this version or a later one. Says if it did."""
    with new_edition():
        if Version.objects.filter(slug=copy.slug, number__gte=version).exists():
            return False
        Version(copy.slug, version).save()
        page = _as_page(copy)
        page.save()
        page.downloads.all().delete()
        Download.objects.bulk_create(
            Download(page=page, name=name, content=content) for name, content in copy.files.items()
        )
    return True


def remove(slug: str, version: int) -> bool:
    """Take a page down, unless its slug has seen a later version. Says if there was one to take."""
    with new_edition():
        if Version.objects.filter(slug=slug, number__gt=version).exists():
            return False
        Version(slug, version).save()
        deleted, _ = Page.objects.filter(slug=slug).only("slug").delete()
    return deleted > 0


def url_of(slug: str) -> str:
    """Where visitors find a page. It holds the share link while that is the site's mode."""
    return f"{Site.current().url}{slug}/"


def preview(copy: PageCopy) -> str:
    """The whole document as a visitor would get it, but counting no view and taking no comment."""
    return rendering.page(Site.current(), _as_page(copy), copy.navigation, preview=True)


def _as_page(copy: PageCopy) -> Page:
    return Page(**copy.model_dump(exclude={"files"}))
