"""Who can see the site, and under what name. Only an admin or owner changes these."""

from contextlib import suppress

from django.db import OperationalError
from django.utils import timezone

from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.site.changes import new_edition
from apps.site.models import NAME_LENGTH, Mode, Site, new_share_key
from apps.store import switches
from apps.store.errors import Unavailable

MEANINGS = {
    Mode.OFF: "Nobody can read the site. Published pages are kept.",
    Mode.LINK: "Only people with the share link can read the site. It opens every page.",
    Mode.OPEN: "Anyone who can reach the site can read it, search engines included.",
}


def set_mode(mode: Mode, *, by: Actor) -> Site:
    by.require(StaffRole.ADMIN, "change the site's mode")
    with new_edition() as site:
        if site.mode != mode:
            site.mode, site.mode_changed_by, site.mode_changed_at = mode, by.name, timezone.now()
    # The site can be shut while console_db is down. The next snapshot records it.
    with suppress(OperationalError, Unavailable):
        switches.snapshot(by=by)
    return site


def renew_link(*, by: Actor) -> Site:
    """Replace the share link, in any mode, so that a leaked one never has to work again."""
    by.require(StaffRole.ADMIN, "replace the share link")
    with new_edition() as site:
        site.share_key = new_share_key()
    return site


def rename(name: str, *, by: Actor) -> Site:
    by.require(StaffRole.ADMIN, "rename the site")
    name = " ".join(name.split())
    if not 0 < len(name) <= NAME_LENGTH or not name.isprintable():
        raise Refusal(f"The site's name must have 1 to {NAME_LENGTH} printable characters.")
    with new_edition() as site:
        site.name = name
    return site
