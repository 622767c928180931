"""A finished page, as the Console hands it to the site."""

from typing import Annotated

from django.utils import timezone
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from apps.core.errors import Refusal
from apps.site import slugs


def _storable(text: str) -> str:
    """Refused here, while a person is looking, and not later on the way to site_db."""
    if "\0" in text:
        raise Refusal("The page holds a NUL character, which cannot be stored. Remove it.")
    return text


Text = Annotated[str, AfterValidator(_storable)]
Slug = Annotated[str, AfterValidator(slugs.validate)]
FileName = Annotated[str, AfterValidator(slugs.validate_file_name)]


class NavigationItem(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: Text
    #: None for a folder that has no page of its own.
    slug: Slug | None = None
    depth: Annotated[int, Field(ge=0)] = 0


class PageCopy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    slug: Slug
    title: Annotated[str, Field(min_length=1), AfterValidator(_storable)]
    description: Text = ""
    #: Sanitised HTML, served byte for byte. The title stands above it unless it has an <h1>.
    body: Text
    comments: bool = False
    #: CSV text by name. The body links to a file by its bare name, which keeps the share link.
    files: dict[FileName, Text] = {}
    #: The pages of the documentation folder that this one belongs to, in reading order.
    navigation: list[NavigationItem] = []
    published_at: AwareDatetime = Field(default_factory=timezone.now)
