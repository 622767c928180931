"""The names that pages and their files have in an address."""

import re

from apps.core.errors import Refusal

MAX_LENGTH = 200
#: First segments that the site keeps for things other than pages.
RESERVED = frozenset({"apps", "downloads", "static"})

_SEGMENT = r"[a-z0-9][a-z0-9_-]*"
SLUG = rf"{_SEGMENT}(?:/{_SEGMENT})*"
#: A slug has no dot, so a file never hides a page.
FILE_NAME = r"[a-z0-9][a-z0-9_.-]{0,95}\.csv"


def validate_slug(slug: str) -> str:
    if len(slug) > MAX_LENGTH:
        raise Refusal(f"A slug may have {MAX_LENGTH} characters, and this one has {len(slug):,}.")
    if not re.fullmatch(SLUG, slug):
        raise Refusal(
            f"{slug!r} cannot be a slug. Use lower-case letters from a to z, digits, - and _, "
            "with / between the parts, as in `handbook/first-steps`."
        )
    if (first := slug.partition("/")[0]) in RESERVED:
        raise Refusal(f"The site keeps /{first}/ for itself. Start the slug with another word.")
    return slug


def validate_file_name(name: str) -> str:
    if not re.fullmatch(FILE_NAME, name):
        raise Refusal(
            f"{name!r} cannot be the name of a download. Use up to 100 lower-case letters, "
            "digits, - and _, and end with .csv."
        )
    return name
