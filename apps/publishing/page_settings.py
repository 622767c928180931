"""What a page's front matter may say. What is not understood must not end up in the page."""

import re
from difflib import get_close_matches
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from apps.core import front_matter
from apps.core.errors import Refusal, describe_invalid
from apps.publishing import privacy_settings

_MISSHAPEN = re.compile(
    r"""\s*(?:\+\+\+
      | (?:[-\u2013\u2014]+\s*|\{\s*")?(?:title|slug)"?\s*:
      | (?:[-\u2013\u2014]+\s*|\{\s*")?(?:draft|private|unlisted|hidden|password)"?\s*:\s*\S+\s*$
    )""",
    re.I | re.M | re.X,
)
_PROSE = ("title", "description")


class PageSettings(BaseModel):
    model_config = ConfigDict(frozen=True)

    title: Annotated[str, Field(max_length=200)] = ""
    slug: str = ""
    description: Annotated[str, Field(max_length=500)] = ""
    comments: bool = False
    #: The page's place among its neighbours in a folder.
    order: FiniteFloat | None = None
    #: Other generators' marks for a page that must not go out.
    draft: bool = False
    published: bool = True

    @property
    def is_withheld(self) -> bool:
        return self.draft or not self.published


def split(text: str) -> tuple[PageSettings, str]:
    """The settings, and the rest of the page with its line numbers as they were."""
    given, body = front_matter.split(text)
    if not list(given) and _MISSHAPEN.match(body):
        raise Refusal(f"The front matter would be shown as text. {front_matter.FORM}")
    values = {}
    for name in given:
        if name not in PageSettings.model_fields:
            _refuse_if_mistaken(name)
        elif value := given.get(name, prose=name in _PROSE):
            values[name] = value
    try:
        settings = PageSettings.model_validate(values)
    except ValidationError as error:
        raise Refusal(f"In the front matter, {describe_invalid(error)}") from None
    if not settings.is_withheld:
        privacy_settings.refuse_unmet(given, honoured=list(PageSettings.model_fields))
    return settings, body


def _refuse_if_mistaken(name: str) -> None:
    """Other generators' settings, such as `author`, are passed over."""
    if name in ("refresh", "schedule"):
        raise Refusal(f"Remove `{name}`. An admin sets a schedule, with `bulkhead page schedule`.")
    ours = ("title", "slug", "description", "comments", "draft")
    if name != "subtitle" and (near := get_close_matches(name, ours, 1, cutoff=0.75)):
        raise Refusal(f"The front matter has `{name}`. Did you mean `{near[0]}`?")
