"""Searching a finished page for what must not go out."""

import csv
import hashlib
import html
import io
import re
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import unquote

from psycopg import errors
from pydantic import BaseModel

from apps.publishing.gate import patterns
from apps.publishing.gate.survey import Survey
from apps.site.pages import NavigationItem, PageCopy
from apps.tables.sessions import QueryFailed

# The HTML has been through the sanitiser, so its tags are regular.
_TAG = re.compile(r"""<(/?\w+)(?:[^>"]|"[^"]*")*+>""")
_WORDED_ATTRIBUTE = re.compile(r'\s(?:href|src|alt|title|cite|summary|aria-label)="([^"]*)"')
INLINE = {
    *("a", "abbr", "b", "bdi", "bdo", "cite", "code", "data", "del", "dfn", "em", "i", "ins"),
    *("kbd", "mark", "q", "s", "samp", "small", "span", "strike", "strong", "sub", "sup"),
    *("time", "tt", "u", "var", "wbr"),
}


class Finding(BaseModel, frozen=True):
    #: Says what was found and where, but not the value: the agent reads it.
    message: str
    examples: tuple[str, ...] = ()
    #: Of all the values, so that an override can cover these and no others.
    fingerprint: str = ""

    def __str__(self) -> str:
        return (
            f"{self.message} Found: {', '.join(self.examples)}" if self.examples else self.message
        )


def text_of_html(markup: str) -> str:
    """The words that a visitor sees, then link targets and the like."""
    words = _TAG.sub(lambda tag: "" if tag[1].lstrip("/") in INLINE else "\n", markup)
    attributes = [html.unescape(value) for value in _WORDED_ATTRIBUTE.findall(markup)]
    return "\n".join([html.unescape(words), *map(unquote, attributes)])


def text_of_csv(content: str) -> str:
    csv.field_size_limit(max(csv.field_size_limit(), len(content)))
    rows = csv.reader(io.StringIO(content, newline=""))
    return "\n".join(cell for row in rows for cell in row)


def in_pages(
    pages: list[PageCopy], navigation: list[NavigationItem], survey: Survey
) -> list[Finding]:
    """Everything that a visitor can get is searched: words, links, addresses and downloads."""
    texts = {
        f"the page {page.slug}": "\n".join(
            [page.slug, page.title, page.description, text_of_html(page.body)]
            + [text_of_csv(content) for content in page.files.values()]
        )
        for page in pages
    }
    if folders := [item.title for item in navigation if item.slug is None]:
        texts["the navigation"] = "\n".join(folders)
    return search(texts, survey)


def search(texts: Mapping[str, str], survey: Survey) -> list[Finding]:
    """`texts` are by their place, which finishes the sentence "It was found in …"."""
    texts = {place: patterns.plain(text) for place, text in texts.items()}
    figureless = {place: patterns.without_figures(text) for place, text in texts.items()}
    findings = list(_secret_values(texts, figureless, survey))
    for place, text in texts.items():
        if found := patterns.addresses(text):
            findings.append(_finding("An e-mail address", place, found))
        if found := patterns.phone_numbers(figureless[place]):
            findings.append(_finding("A phone number", place, found))
    return findings


def _secret_values(
    texts: Mapping[str, str], figureless: Mapping[str, str], survey: Survey
) -> Iterator[Finding]:
    if not (columns := list(survey.secret_columns())):
        return
    from apps.publishing.gate import values  # It loads polars, which takes a while.

    haystack = values.Haystack(texts, figureless)
    for name, column in (pair for pair in columns if values.is_searched(pair[1])):
        try:
            for place, found in sorted(haystack.find(name, column).items()):
                yield _finding(f"A value of the {column.label} column {name}", place, found)
        except QueryFailed as failure:
            # A materialized view that was never filled has no values.
            if not isinstance(failure.error, errors.ObjectNotInPrerequisiteState):
                cause = type(failure.error).__name__
                yield Finding(message=f"{name} could not be searched for ({cause}).")


def _finding(what: str, place: str, found: Collection[str]) -> Finding:
    more = f", and so are {len(found) - 1:,} more" if len(found) > 2 else ""
    ordered = sorted(found)
    return Finding(
        message=f"{what} is in {place}{', and so is another' if len(found) == 2 else more}.",
        examples=tuple(ordered[:5]),
        fingerprint=hashlib.sha256("\0".join(ordered).encode()).hexdigest(),
    )
