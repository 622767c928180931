"""The one search box: for anything that has a name and an address."""

from collections.abc import Callable, Iterable
from typing import Annotated, NamedTuple

from pydantic import Field

from apps.console import navigation
from apps.core.actions import action
from apps.core.actors import Actor
from apps.core.hooks import Hook
from apps.core.text import fold

MAX_FOUND = 50


class Found(NamedTuple):
    kind: str
    title: str
    url: str
    detail: str = ""
    #: It is found by these too, though they are not shown.
    keywords: str = ""


#: Each gives all that the actor may open.
SEARCH_SOURCES = Hook[Callable[[Actor], Iterable[Found]]]("SEARCH_SOURCES")


@action("search the Console", agent=False, limited=True)
def find(words: Annotated[str, Field(max_length=200)], *, by: Actor) -> list[Found]:
    """What has every word, whatever its case and accents. The best titles lead."""
    wanted = _plain(words).split()
    screens = (each for section in navigation.screens_for(by).values() for each in section)
    everything = [each for source in SEARCH_SOURCES for each in source(by)]
    everything += [Found("Screen", screen.title, url, screen.purpose) for screen, url in screens]

    def missing(*texts: str) -> int:
        text = _plain(" ".join(texts))
        return sum(word not in text for word in wanted)

    found = (
        each
        for each in everything
        if not missing(each.kind, each.title, each.detail, each.keywords)
    )
    return sorted(found, key=lambda each: (missing(each.title), len(each.title)))[:MAX_FOUND]


def _plain(text: str) -> str:
    return fold(text).replace("_", " ")
