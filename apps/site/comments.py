"""Approved comments for a page, from a bridge that may be down."""

import logging
import time
from functools import lru_cache

from django.db import Error

from apps.bridge import entries
from apps.site.changes import current_second

#: How long pages go without asking a bridge that has failed, so that a slow one delays few.
PAUSE_SECONDS = 3

logger = logging.getLogger(__name__)
_paused_until = 0.0


def of(slug: str) -> entries.Thread | None:
    """None while the bridge is down."""
    global _paused_until
    if time.monotonic() < _paused_until:
        return None
    try:
        return _read(slug, current_second())
    except Error as error:
        logger.warning("Pages are served without their comments: %s", error)
        _paused_until = time.monotonic() + PAUSE_SECONDS
        return None


@lru_cache(64)
def _read(slug: str, second: int) -> entries.Thread:
    return entries.approved(slug)
