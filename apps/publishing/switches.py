from collections.abc import Iterator
from functools import partial

from apps.core.actors import Actor
from apps.publishing import refreshing
from apps.publishing.models import Publication
from apps.store import switches


def schedules() -> Iterator[switches.Switch]:
    for slug, cron in Publication.objects.exclude(live=None).values_list("slug", "schedule"):
        yield switches.Switch(
            f"page.schedule:{slug}",
            f"The schedule of the page {slug}",
            read=partial(str, cron or refreshing.OFF),
            write=partial(_set, slug),
            initial=refreshing.OFF,
        )


def _set(slug: str, cron: str, by: Actor) -> None:
    refreshing.set_schedule(slug, cron, by=by)
