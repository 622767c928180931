"""Showing changes in any app's templates."""

import re
from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from apps.tables.diffs import Diff, results

register = template.Library()

_NAMED = re.compile(r"\b[Cc]hange (\d{1,18}(?:, \d{1,18}\b)*)\b")
_SIGNS = {"+": "added", "-": "deleted", "~": "changed"}
_SCHEMA_WORDS = {"+": "made", "-": "dropped", "~": "altered"}


@register.filter
def link_changes(text: object) -> SafeString:
    """The text, escaped, with a link for each "change 7" or "change 9, 8"."""
    plain = str(text).replace("\0", "")
    parts = _NAMED.sub(lambda found: re.sub(r"\d+", "\0\\g<0>\0", found[0]), plain)
    pieces = (
        format_html('<a href="{}">{}</a>', reverse("tables:change", args=[part]), part)
        if place % 2
        else part
        for place, part in enumerate(parts.split("\0"))
    )
    return format_html_join("", "{}", ((piece,) for piece in pieces))


@register.inclusion_tag("tables/diff.html")
def show_diff(diff: Diff, change: int | None = None, page: int = 1) -> dict[str, Any]:
    """Given the stored `change`, a table with more rows has links to its other pages."""
    schema = [(_SIGNS[line[0]], _SCHEMA_WORDS[line[0]], line[2:]) for line in diff.schema]
    grids = [results.grid(table) for table in diff.tables]
    return {"grids": grids, "schema": schema, "change": change, "page": page}
