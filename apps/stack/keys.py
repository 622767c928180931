"""Each surface's SECRET_KEY. Tasks are pickles signed with it, so no two surfaces share one."""

import hashlib
import secrets
from collections.abc import Iterator
from functools import partial

from apps.core.home import Home
from apps.core.surfaces import SURFACES, Account
from apps.stack import layout
from apps.stack.drift import Drift


def drift(home: Home) -> Iterator[Drift]:
    seen: dict[str, Account] = {}
    for surface in SURFACES:
        place = layout.Place(home.key_file(surface), Account.OPERATOR, surface, 0o640)
        renew = partial(_renew, home, place)
        if not place.path.exists():
            yield Drift(f"{place.path} is missing.", renew)
        elif (first := seen.setdefault(place.path.read_text(), surface)) is not surface:
            yield Drift(f"The {surface} has the same key as the {first}.", renew)
        if place.path.exists():
            yield from layout.permission_drift(home, place)


def fingerprint(home: Home) -> str:
    """Changes whenever a key does."""
    keys = [path.read_bytes() for path in map(home.key_file, SURFACES) if path.exists()]
    return hashlib.sha256(b"\n".join(keys)).hexdigest()


def _renew(home: Home, place: layout.Place) -> None:
    layout.write(home, place, secrets.token_urlsafe(50))
