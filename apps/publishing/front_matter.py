"""The settings at the top of a page. What is not understood must not end up in the page."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Annotated

import yaml
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from apps.core.errors import Refusal, describe_invalid

LONGEST = 10_000

_OPENING = re.compile(r"\s*---[^\S\n]*\n")
_CLOSING = re.compile(r"^[^\S\n]*(?:---|\.\.\.)[^\S\n]*$", re.M)
_MISSHAPEN = re.compile(r"\s*(?:\+\+\+|(?:[-\u2013\u2014]+\s*)?(?:title|slug)\s*:)", re.I)
_FORM = "Write it as `name: value` lines, between two lines of ---."


class FrontMatter(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)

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


def split(text: str) -> tuple[FrontMatter, str]:
    """The settings, and the rest with blank lines in their place, so that line numbers hold."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if not (opening := _OPENING.match(text)):
        if _MISSHAPEN.match(text):
            raise Refusal(f"The front matter would be shown as text. {_FORM}")
        return FrontMatter(), text
    if not (closing := _CLOSING.search(text, opening.end(), opening.end() + LONGEST)):
        raise Refusal(f"The front matter does not end within {LONGEST:,} characters. {_FORM}")
    settings = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    return _parse(settings), "\n" * settings.count("\n") + text[closing.end() :]


def _parse(text: str) -> FrontMatter:
    given: dict[str, str] = {}
    for name, node in _entries(text):
        if name not in FrontMatter.model_fields:
            _refuse_if_mistaken(name)
        elif name in given:
            raise Refusal(f"The front matter gives `{name}` twice. Keep one.")
        # To YAML, "Our #1 market" is "Our" and a comment.
        elif not isinstance(node, yaml.ScalarNode) or re.match(
            r" +#\S", text[node.end_mark.index :] if name in ("title", "description") else ""
        ):
            raise Refusal(f"Put the value of `{name}` in the front matter in quotes.")
        else:
            given[name] = " ".join(node.value.split())
    try:
        return FrontMatter.model_validate({name: value for name, value in given.items() if value})
    except ValidationError as error:
        raise Refusal(f"In the front matter, {describe_invalid(error)}") from None


def _entries(text: str) -> Iterator[tuple[str, yaml.Node]]:
    """Nodes keep `title: 1.10` as it was written, and show a name that is given twice."""
    try:
        root = yaml.compose(text.replace("\xa0", " ").replace("\t", " "), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise Refusal(
            f"The front matter is not valid YAML{f' on line {mark.line + 1}' if mark else ''}. "
            "Put a space after each name's colon, and a value that has a colon in quotes."
        ) from None
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise Refusal(f"The front matter has no settings in it. {_FORM}")
    for key, node in root.value if root else ():
        if isinstance(key, yaml.ScalarNode):
            yield key.value.lower(), node


def _refuse_if_mistaken(name: str) -> None:
    """Other generators' settings, such as `author`, are passed over."""
    if name in ("refresh", "schedule"):
        raise Refusal(f"Remove `{name}`. An admin sets a schedule, with `bulkhead page schedule`.")
    ours = ("title", "slug", "description", "comments", "draft")
    if name != "subtitle" and (near := get_close_matches(name, ours, 1, cutoff=0.75)):
        raise Refusal(f"The front matter has `{name}`. Did you mean `{near[0]}`?")
