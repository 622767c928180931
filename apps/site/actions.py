"""Who can see the site and under what name, and the comments that staff write."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from django.db import OperationalError
from django.utils import timezone

from apps.bridge.forms import CommentForm
from apps.bridge.models import Comment
from apps.core.actions import Confirm, action, agreed
from apps.core.actors import Actor, StaffRole
from apps.core.errors import InvalidInput, NotFound
from apps.core.text import counted
from apps.site.models import NAME_LENGTH, LivePage, Site, SiteMode, new_share_key
from apps.site.pages import new_edition
from apps.store import switches
from apps.store.errors import Unavailable

MEANINGS = {
    SiteMode.OFF: "Nobody can read the site. Published pages are kept.",
    SiteMode.LINK: "Only people with the share link can read the site. It opens every page.",
    SiteMode.OPEN: "Anyone who can reach the site can read it, search engines included.",
}


@dataclass(frozen=True)
class SiteSummary:
    name: str
    mode: SiteMode
    url: str
    pages: int


@action("see the site's status")
def show_site(*, by: Actor) -> SiteSummary:
    site = Site.current()
    return SiteSummary(site.name, SiteMode(site.mode), site.url, LivePage.objects.count())


@action("change the site's mode", role=StaffRole.ADMIN, agent=False)
def set_site_mode(mode: SiteMode, *, by: Actor, confirm: Confirm) -> Site:
    if mode == SiteMode.OPEN and Site.current().mode != mode:
        slugs = list(LivePage.objects.order_by("slug").values_list("slug", flat=True))
        confirm(
            f"Open the site, with its {counted(len(slugs), 'page')}, to everyone? You can close it "
            "again, but what people and search engines have copied by then cannot be taken back.",
            slugs,
        )
    with new_edition() as site:
        if site.mode != mode:
            site.mode, site.mode_changed_by, site.mode_changed_at = mode, by.name, timezone.now()
    # The site can be shut while console_db is down. The next snapshot records it.
    with suppress(OperationalError, Unavailable):
        switches.snapshot(by=by)
    return site


def mode_switch() -> Iterator[switches.Switch]:
    """The share link is no switch: a rollback must not bring back one that was replaced."""
    yield switches.Switch(
        "site.mode",
        "The site's mode",
        read=lambda: Site.current().mode,
        write=lambda value, by: set_site_mode(value, by=by, confirm=agreed),
    )


@action("replace the share link", role=StaffRole.ADMIN, agent=False)
def renew_share_link(*, by: Actor, confirm: Confirm) -> Site:
    """It works in any mode, so that a leaked link never has to work again."""
    confirm("Everyone who has the old link will be shut out, for good. Replace it?")
    with new_edition() as site:
        site.share_key = new_share_key()
    return site


@action("rename the site", role=StaffRole.ADMIN, agent=False)
def rename_site(name: str, *, by: Actor) -> Site:
    name = " ".join(name.split())
    if not 0 < len(name) <= NAME_LENGTH or not name.isprintable():
        fault = f"The site's name must have 1 to {NAME_LENGTH} printable characters."
        raise InvalidInput(fault, field="name")
    with new_edition() as site:
        site.name = name
    return site


@action("write a comment", role=StaffRole.MEMBER, agent=False)
def add_comment(slug: str, body: str, author: str = "", *, by: Actor) -> Comment:
    """It waits in the same queue as visitors' comments."""
    if not LivePage.objects.filter(slug=slug, comments=True).exists():
        raise NotFound(
            f"There is no live page {slug!r} that takes comments. Publish it with "
            "`comments: true` in its front matter."
        )
    form = CommentForm({"body": body, "author": author})
    for field, errors in form.errors.items():
        raise InvalidInput(str(errors[0]), field=field)
    return Comment.objects.create(slug=slug, queued_by=by.name, **form.comment)
