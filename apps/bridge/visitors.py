"""Tells visitors apart for a day, without keeping anything that says who they are.

The salt lies beside the site's socket: every worker finds it there, only the site's user can read
it, and nothing in that folder is backed up.
"""

import hashlib
import os
import re
import secrets
import tempfile
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings
from django.utils import timezone

from apps.bridge.models import HOST_LENGTH

#: Ends in a word, so that an IP address is never taken for a name.
_HOST_NAME = re.compile(r"(?:[a-z0-9_-]+\.)*[a-z][a-z0-9-]*")


def identify(address: str, browser: str) -> int:
    salt = _salt(timezone.localdate())
    digest = hashlib.blake2b(f"{address} {browser}".encode(), key=salt, digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def discard_old_salts() -> None:
    today = _salt_file(timezone.localdate())
    # Not `!=`: at midnight another worker may be a moment ahead.
    for file in (file for file in today.parent.glob("salt-*") if file < today):
        file.unlink(missing_ok=True)
    _salt.cache_clear()


def referring_host(url: str) -> str:
    """Only the host, since the rest of an address can name a person. Empty for the site itself."""
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return ""
    if len(host) > HOST_LENGTH or not _HOST_NAME.fullmatch(host) or host in settings.ALLOWED_HOSTS:
        return ""
    return host.removeprefix("www.")


@lru_cache(1)
def _salt(day: date) -> bytes:
    file = _salt_file(day)
    if not file.exists():
        # A link appears whole or not at all, and the first worker's stays.
        with tempfile.NamedTemporaryFile(dir=file.parent, buffering=0) as draft:
            draft.write(secrets.token_bytes(32))
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                file.hardlink_to(draft.name)
    return file.read_bytes()


def _salt_file(day: date) -> Path:
    folder: Path = settings.HOME.run("site")
    return folder / f"salt-{day}"
