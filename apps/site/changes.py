"""How a change to site_db is made, and when visitors see it."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from apps.core.surfaces import Database
from apps.site.models import Site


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
