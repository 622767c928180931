"""What a masked reader may see of a page that is not public: a draft, a request or a revision."""

import time
from collections.abc import Mapping
from functools import lru_cache

from apps.core.actors import Actor
from apps.core.errors import NotAllowed
from apps.publishing import closed_columns
from apps.publishing.closed_columns import ColumnLabels
from apps.publishing.gate import search
from apps.publishing.models import Revision
from apps.publishing.rendered_pages import RenderedPages
from apps.tables import masks
from apps.tables.connections import platform_rows

SEARCH_KEPT_SECONDS = 300


def why_withheld(rendered: RenderedPages, *, by: Actor, author: str = "") -> str:
    """Why `by` may not see the finished page, if that is so."""
    if masks.sees_everything(by):
        return ""
    read = ColumnLabels.load().exposed_by(rendered.reports, rendered.made_at)
    if masked := [each for each in read if each.label.is_above(masks.clearance(by))]:
        return f"{closed_columns.describe(masked)}, and this was made from it. Ask an admin."
    texts = search.texts_of(rendered.pages, rendered.navigation) | rendered.source.texts
    return why_text_is_withheld(texts, by=by, author=author)


def why_revision_is_withheld(revision: Revision, *, by: Actor) -> str:
    if revision.number == revision.publication.live:
        return ""
    return why_withheld(RenderedPages.model_validate(revision.rendition), by=by)


def why_text_is_withheld(texts: Mapping[str, str], *, by: Actor, author: str = "") -> str:
    """Authors see their own words."""
    if masks.sees_everything(by) or by.name == author or not texts:
        return ""
    searched = search.above(masks.clearance(by), texts)
    if searched.hits:
        return "This holds values that are masked for you. Ask an admin."
    if searched.gaps:
        return f"This may hold values that are masked for you. {searched.gaps[0]}"
    return ""


def require_visible_text(text: str, *, by: Actor, author: str) -> None:
    """For a text that is opened often. A change of a label, or time, has it searched again."""
    if not masks.sees_everything(by) and by.name != author:
        [version] = platform_rows("SELECT count(id), max(id) FROM bulkhead.schema_change")
        _require_visible_once(text, by, (version, time.monotonic() // SEARCH_KEPT_SECONDS))


@lru_cache(maxsize=32)
def _require_visible_once(text: str, by: Actor, epoch: object) -> None:
    require_visible(why_text_is_withheld({"": text}, by=by))


def require_visible(why_not: str) -> None:
    if why_not:
        raise NotAllowed(why_not)
