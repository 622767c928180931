"""A time zone's name, as someone typed it."""

import re
from contextlib import suppress
from zoneinfo import ZoneInfo, available_timezones

from apps.core.errors import Refusal

#: Files that lie among the system's zones, and that the databases do not know.
_NO_PLACE = re.compile(r"(right|posix)/|(localtime|posixrules|factory)$", re.IGNORECASE)


class UnknownZone(Refusal, ValueError):
    """As a ValueError, it is reported by Pydantic with the name of its field."""


def named(name: str) -> ZoneInfo:
    """Case does not count."""
    if not _NO_PLACE.match(key := name.strip()):
        with suppress(LookupError, ValueError, OSError):
            return ZoneInfo(key)
        # Listing them opens every file, so it comes second.
        for known in available_timezones():
            if known.lower() == key.lower():
                return ZoneInfo(known)
    raise UnknownZone(f"{name!r} is not a time zone, such as UTC or Europe/Madrid.")
