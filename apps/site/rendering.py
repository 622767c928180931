"""The site's documents, as text."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.template.loader import render_to_string

from apps.bridge.entries import Thread
from apps.site import navigation
from apps.site.copies import NavigationItem
from apps.site.forms import CommentForm
from apps.site.models import Mode, Page, Site


def document(template: str, site: Site | None, **context: Any) -> str:
    """`site` is None for someone who was not let in, and must learn neither name nor link."""
    frame = {"site": site, "origin": settings.SITE_URL, "open": site and site.mode == Mode.OPEN}
    return render_to_string(f"site/{template}", frame | context)


def page(
    site: Site,
    page: Page,
    items: Sequence[NavigationItem],
    thread: Thread | None = None,
    *,
    preview: bool = False,
) -> str:
    before, after = navigation.neighbours(items, page.slug)
    return document(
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
        form=CommentForm(initial={"page": page.slug}),
        preview=preview,
    )
