"""The site's pages: what the Console hands over, how it is stored, and how it is rendered."""

import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.template.loader import render_to_string
from django.utils import timezone
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from apps.bridge.comments import CommentThread
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.site import slugs
from apps.site.forms import VisitorCommentForm
from apps.site.models import LivePage, PageFile, Site, SiteMode, SlugVersion


def _storable(text: str) -> str:
    """Refused here, while a person is looking, and not later on the way to site_db."""
    if "\0" in text:
        raise Refusal("The page holds a NUL character, which cannot be stored. Remove it.")
    return text


Text = Annotated[str, AfterValidator(_storable)]
Slug = Annotated[str, AfterValidator(slugs.validate_slug)]
FileName = Annotated[str, AfterValidator(slugs.validate_file_name)]


class NavigationItem(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: Text
    #: None for a folder that has no page of its own.
    slug: Slug | None = None
    depth: Annotated[int, Field(ge=0)] = 0


class PageCopy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    slug: Slug
    title: Annotated[str, Field(min_length=1), AfterValidator(_storable)]
    description: Text = ""
    #: Sanitised HTML, served byte for byte. The title stands above it unless it has an <h1>.
    body: Text
    comments: bool = False
    #: CSV text by name. The body links to a file by its bare name, which keeps the share link.
    files: dict[FileName, Text] = {}
    #: The pages of the documentation folder that this one belongs to, in reading order.
    navigation: list[NavigationItem] = []
    published_at: AwareDatetime = Field(default_factory=timezone.now)


@contextmanager
def new_edition() -> Iterator[Site]:
    """One transaction at a time, after which the site's workers drop what they have rendered."""
    with transaction.atomic(using=Database.SITE.alias):
        site, _ = Site.objects.select_for_update().get_or_create(pk=1)
        yield site
        site.edition = uuid.uuid4()
        site.save()


def current_second() -> int:
    """Every cache keeps an answer until the end of the clock's second in which it was read."""
    return int(time.time())


def wait_until_visible() -> None:
    """Return once no cache holds anything from before this call. It takes at most a second."""
    time.sleep(1.02 - time.time() % 1)


def put(copy: PageCopy, version: int) -> bool:
    """Make `copy` live, unless its slug has seen this version or a later one. Says if it did."""
    with new_edition():
        if SlugVersion.objects.filter(slug=copy.slug, number__gte=version).exists():
            return False
        SlugVersion(copy.slug, version).save()
        page = _as_page(copy)
        page.save()
        page.downloads.all().delete()
        PageFile.objects.bulk_create(
            PageFile(page=page, name=name, content=content) for name, content in copy.files.items()
        )
    return True


def remove(slug: str, version: int) -> bool:
    """Take a page down, unless its slug has seen a later version. Says if there was one to take."""
    with new_edition():
        if SlugVersion.objects.filter(slug=slug, number__gt=version).exists():
            return False
        SlugVersion(slug, version).save()
        deleted, _ = LivePage.objects.filter(slug=slug).only("slug").delete()
    return deleted > 0


def url_of(slug: str) -> str:
    """Where visitors find a page. It holds the share link while that is the site's mode."""
    return f"{Site.current().url}{slug}/"


def preview(copy: PageCopy) -> str:
    """The whole document as a visitor would get it, but counting no view and taking no comment."""
    return render_page(Site.current(), _as_page(copy), copy.navigation, preview=True)


def _as_page(copy: PageCopy) -> LivePage:
    return LivePage(**copy.model_dump(exclude={"files"}))


def render(template: str, site: Site | None, **context: Any) -> str:
    """`site` is None for someone who was not let in, and must learn neither name nor link."""
    frame = {"site": site, "origin": settings.SITE_URL, "open": site and site.mode == SiteMode.OPEN}
    return render_to_string(f"site/{template}", frame | context)


def render_page(
    site: Site,
    page: LivePage,
    items: Sequence[NavigationItem],
    thread: CommentThread | None = None,
    *,
    preview: bool = False,
) -> str:
    before, after = _neighbours(items, page.slug)
    return render(
        "page.html",
        site,
        page=page,
        has_heading="<h1" in page.body,
        navigation=items,
        # A reviewer moves among the previews of a folder, which lie beside each other.
        pages_root="../" * len(page.slug.split("/")) if preview else site.root,
        before=before,
        after=after,
        thread=thread,
        form=VisitorCommentForm(initial={"page": page.slug}),
        preview=preview,
    )


def navigation_of(page: LivePage) -> list[NavigationItem]:
    """The page's navigation, without the pages that are no longer live."""
    items = [NavigationItem.model_construct(**item) for item in page.navigation]
    live = LivePage.objects.filter(slug__in=[item.slug for item in items if item.slug])
    return _pruned(items, set(live.values_list("slug", flat=True)))


def _pruned(items: Sequence[NavigationItem], live: Collection[str]) -> list[NavigationItem]:
    kept: list[NavigationItem] = []
    parent_depth = 0  # An item shallower than this has something live beneath it.
    for item in reversed(items):
        if item.slug in live or (item.slug is None and item.depth < parent_depth):
            kept.append(item)
        parent_depth = item.depth if item.slug in live else min(parent_depth, item.depth)
    return kept[::-1]


def _neighbours(
    items: Sequence[NavigationItem], slug: str
) -> tuple[NavigationItem | None, NavigationItem | None]:
    """The pages before and after `slug` in reading order."""
    pages = [None, *(item for item in items if item.slug), None]
    for at, item in enumerate(pages):
        if item and item.slug == slug:
            return pages[at - 1], pages[at + 1]
    return None, None


def front_pages() -> list[LivePage]:
    """What the index lists, newest first: single pages, and the first live page of each folder."""
    live = set(LivePage.objects.values_list("slug", flat=True))
    # Every page of a folder lists all the others, so each list is read only once.
    folders = LivePage.objects.values_list("navigation", flat=True).distinct()
    firsts = [next((i["slug"] for i in items if i["slug"] in live), None) for items in folders]
    listed = LivePage.objects.filter(Q(navigation=[]) | Q(slug__in=firsts))
    return list(listed.defer("body").order_by("-published_at", "slug"))
