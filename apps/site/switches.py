from collections.abc import Iterator

from apps.site import access
from apps.site.models import Mode, Site
from apps.store.switches import Switch


def mode() -> Iterator[Switch]:
    """The share link is no switch: a rollback must not bring back one that was replaced."""
    yield Switch(
        "site.mode",
        "The site's mode",
        read=lambda: Site.current().mode,
        write=lambda value, by: access.set_mode(Mode(value), by=by),
    )
