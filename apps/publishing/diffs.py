"""How two versions of a page differ, in the words and figures that a visitor reads."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html.parser import HTMLParser
from itertools import islice

from apps.publishing.gate.search import INLINE
from apps.publishing.rendered_pages import RenderedPages
from apps.site.pages import PageCopy

MAX_SHOWN = 500
#: difflib's time grows with the square of this. Past it, lines are compared as sets.
MAX_ALIGNED = 3_000


@dataclass(frozen=True)
class TextDiff:
    name: str
    #: Each begins with +, - or a space, or is … for lines that are the same.
    lines: list[str]
    #: How many more lines differ.
    more: int
    is_download: bool = False


def between(old: RenderedPages | None, new: RenderedPages) -> list[TextDiff]:
    before = {page.slug: page for page in old.pages} if old else {}
    after = {page.slug: page for page in new.pages}
    found = [
        difference
        for slug in after | before
        for difference in _of_page(slug, before.get(slug), after.get(slug))
    ]
    if old and old.navigation != new.navigation:
        lists = ([f"{'  ' * i.depth}{i.title}" for i in each.navigation] for each in (old, new))
        found += compare("The navigation", *lists)
    return found


def _of_page(slug: str, old: PageCopy | None, new: PageCopy | None) -> list[TextDiff]:
    if old is None or new is None:
        return compare(f"{slug} ({'new' if new else 'taken down'})", _lines(old), _lines(new))
    # Formatting can change and leave the words alone, and rounding can hide a change of a figure.
    found = compare(slug, _lines(old), _lines(new)) or compare(
        f"{slug} (HTML)", old.body.splitlines(), new.body.splitlines()
    )
    for name in sorted(new.files.keys() & old.files.keys()):
        texts = (each.files[name].splitlines() for each in (old, new))
        found += [replace(each, is_download=True) for each in compare(f"{slug}/{name}", *texts)]
    return found


def compare(name: str, old: list[str], new: list[str]) -> list[TextDiff]:
    if old == new:
        return []
    lines = aligned(old, new) if max(len(old), len(new)) <= MAX_ALIGNED else _as_sets(old, new)
    shown = list(islice(lines, MAX_SHOWN))
    return [TextDiff(name, shown, sum(line[0] in "+-" for line in lines))]


def aligned(old: list[str], new: list[str], context: int = 2) -> Iterator[str]:
    """The lines of a `TextDiff`."""
    for line in islice(difflib.unified_diff(old, new, n=context, lineterm=""), 3, None):
        yield "…" if line.startswith("@@") else line


def _as_sets(old: list[str], new: list[str]) -> Iterator[str]:
    yield " This page is too long to show lines that were moved or repeated."
    for sign, lines, others in (("-", old, set(new)), ("+", new, set(old))):
        yield from (sign + line for line in lines if line not in others)


def _lines(page: PageCopy | None) -> list[str]:
    if page is None:
        return []
    reader = _TextExtractor()
    reader.feed(page.body)
    reader.close()
    words = (
        " ".join(line.split()).removeprefix("| ") for line in "".join(reader.parts).split("\n")
    )
    settings = [f"Title: {page.title}", f"Description: {page.description or '(none)'}"]
    return [*settings, f"Comments: {'on' if page.comments else 'off'}", *filter(None, words)]


class _TextExtractor(HTMLParser):
    """A line for each paragraph and each row. A chart only repeats the table beneath it."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.open = {"svg": 0, "pre": 0}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._pass(tag, 1)
        if tag in ("td", "th"):
            self.parts.append(" | ")
        if target := dict(attrs).get("href"):
            self.parts.append(f"[{target}] ")

    def handle_endtag(self, tag: str) -> None:
        self._pass(tag, -1)

    def handle_data(self, data: str) -> None:
        if not self.open["svg"]:
            self.parts.append(data if self.open["pre"] else data.replace("\n", " "))

    def _pass(self, tag: str, step: int) -> None:
        if tag in self.open:
            self.open[tag] += step
        if tag not in INLINE and tag not in ("td", "th"):
            self.parts.append("\n")
