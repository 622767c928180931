"""Searching a finished page for what must not go out."""

import csv
import hashlib
import html
import io
import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from django.utils.text import capfirst
from psycopg import errors
from pydantic import BaseModel, model_validator

from apps.core.errors import Refusal
from apps.publishing.gate import patterns, sources
from apps.publishing.gate.denials import SECRET, SchemaSnapshot
from apps.site.pages import NavigationItem, PageCopy
from apps.tables import catalog, connections, personal_data
from apps.tables.catalog import Label, Table
from apps.tables.connections import QueryFailed
from apps.tables.names import ColumnName

if TYPE_CHECKING:
    from apps.publishing.gate.values import Haystack

#: Whether to look for a column's values, by its full name and its label.
Sought = Callable[[str, Label], bool]

_ABOUT_COLUMN = re.compile(r"A value of the \w+ column (.+?) is in ", re.S)
# The HTML has been through the sanitiser, so its tags are regular.
_TAG = re.compile(r"""<(/?\w+)(?:[^>"]|"[^"]*")*+>""")
_ROW = re.compile(r"<tr\b.*?</tr>", re.S)
_WORDED_ATTRIBUTE = re.compile(r'\s(?:href|src|alt|title|cite|summary|aria-label)="([^"]*)"')
INLINE = {
    *("a", "abbr", "b", "bdi", "bdo", "cite", "code", "data", "del", "dfn", "em", "i", "ins"),
    *("kbd", "mark", "q", "s", "samp", "small", "span", "strike", "strong", "sub", "sup"),
    *("time", "tt", "u", "var", "wbr"),
}


class PageFinding(BaseModel, frozen=True):
    #: Says what was found and where, but not the value: the agent reads it.
    message: str
    examples: tuple[str, ...] = ()
    #: Of all the values, so that an override can cover these and no others.
    fingerprint: str = ""
    #: The column whose values were found, if it is one.
    column: str = ""

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """0.1.0 stored the column only in the message, and an approval's hash covers that form."""
        if "column" not in stored and (found := _ABOUT_COLUMN.match(stored["message"])):
            return stored | {"column": found[1]}
        return stored

    def __str__(self) -> str:
        return (
            f"{self.message} Found: {', '.join(self.examples)}" if self.examples else self.message
        )


@dataclass(frozen=True)
class SearchHit:
    column: str
    label: Label
    place: str
    values: set[str]


@dataclass
class SearchResult:
    texts: Mapping[str, str]
    hits: list[SearchHit] = field(default_factory=list)
    #: What could not be searched, and why.
    gaps: list[str] = field(default_factory=list)

    @cached_property
    def haystack(self) -> "Haystack":
        from apps.publishing.gate.values import Haystack  # It loads polars, which takes a while.

        return Haystack(self.texts)

    def add(self, source: sources.SearchSource, is_sought: Sought) -> None:
        for column in source.columns:
            name = f"{source.name}.{column.name}"
            if column.label and is_sought(name, column.label):
                for place, found in sorted(self.haystack.find(source, column).items()):
                    self.hits.append(SearchHit(name, column.label, place, found))


def _is_secret(column: str, label: Label) -> bool:
    return label in SECRET


def text_of_html(markup: str) -> str:
    """The words that a visitor sees, then link targets and the like. A table's row is a line."""
    cells = _ROW.sub(lambda row: _TAG.sub(_in_row, row[0]).replace("\n", " ") + "\n", markup)
    words = _TAG.sub(_outside_rows, cells)
    attributes = [html.unescape(value) for value in _WORDED_ATTRIBUTE.findall(markup)]
    return "\n".join([html.unescape(words), *map(unquote, attributes)])


def _in_row(tag: re.Match[str]) -> str:
    return "" if tag[1].lstrip("/") in INLINE else "\t"


def _outside_rows(tag: re.Match[str]) -> str:
    if tag[1] in ("/text", "/title"):
        return "\t\n"  # A chart's labels and tips are rows of one cell: their order says nothing.
    return "" if tag[1].lstrip("/") in INLINE else "\n"


def text_of_csv(content: str) -> str:
    csv.field_size_limit(max(csv.field_size_limit(), len(content)))
    rows = csv.reader(io.StringIO(content, newline=""))
    return "\n".join("\t".join(row) for row in rows)


def in_pages(
    pages: list[PageCopy], navigation: list[NavigationItem], snapshot: SchemaSnapshot
) -> list[PageFinding]:
    return search(texts_of(pages, navigation), snapshot)


def texts_of(pages: list[PageCopy], navigation: list[NavigationItem]) -> dict[str, str]:
    """Everything that a visitor can get: words, links, addresses and downloads."""
    texts = {
        f"the page {page.slug}": "\n".join(
            [page.slug, page.title, page.description, text_of_html(page.body)]
            + [text_of_csv(content) for content in page.files.values()]
        )
        for page in pages
    }
    if folders := [item.title for item in navigation if item.slug is None]:
        texts["the navigation"] = "\n".join(folders)
    return texts


def search(texts: Mapping[str, str], snapshot: SchemaSnapshot) -> list[PageFinding]:
    """`texts` are by their place, which finishes the sentence "It was found in …"."""
    texts = _plain(texts)
    searched = for_values(texts, snapshot.tables, elsewhere=not snapshot.reader.is_limited)
    findings = [
        _finding(
            f"A value of the {hit.label} column {hit.column}", hit.place, hit.values, hit.column
        )
        for hit in searched.hits
    ]
    # No two of these are equal, so that an override never covers a later refresh.
    findings += [PageFinding(message=gap, fingerprint=secrets.token_hex()) for gap in searched.gaps]
    for place, text in texts.items():
        found = defaultdict(set)
        for match in personal_data.find(text):
            found[match.kind].add(match.value)
        findings += [_finding(capfirst(kind.singular), place, found[kind]) for kind in found]
    return findings


def finds_more(now: Collection[PageFinding], shown: Collection[PageFinding]) -> bool:
    """Whether a second search has a finding that the reviewer was not shown."""
    gaps = {finding.message for finding in shown if not finding.examples}
    return any(finding not in shown and finding.message not in gaps for finding in now)


def in_columns(texts: Mapping[str, str], columns: Collection[ColumnName]) -> SearchResult:
    """Search for the values of these columns, whatever their labels."""
    names, tables = set(map(str, columns)), app_tables()
    is_elsewhere = {column.table for column in columns} - {table.name for table in tables}
    return for_values(
        _plain(texts), tables, lambda name, label: name in names, elsewhere=bool(is_elsewhere)
    )


def above(clearance: Label, texts: Mapping[str, str]) -> SearchResult:
    """Search for the values of the confidential and restricted columns above this label."""
    return for_values(
        _plain(texts),
        app_tables(),
        lambda name, label: label in SECRET and label.is_above(clearance),
    )


def for_values(
    texts: Mapping[str, str],
    tables: Iterable[Table],
    is_sought: Sought = _is_secret,
    *,
    elsewhere: bool = True,
) -> SearchResult:
    """Search `plain` texts for the values of these tables and of those kept `elsewhere`."""
    searched = _in_app_tables(texts, tables, is_sought)
    for name, provider in sources.PAGE_SEARCH_SOURCES if elsewhere else ():
        try:
            for other_source in provider():
                searched.add(other_source, is_sought)
        except Refusal as refusal:
            searched.gaps.append(f"{name} could not be searched for confidential values. {refusal}")
    return searched


def _in_app_tables(
    texts: Mapping[str, str], tables: Iterable[Table], is_sought: Sought
) -> SearchResult:
    searched = SearchResult(texts)
    # A partition's rows are met through its parent.
    own = [sources.AppTableSource(table) for table in tables if not table.is_partition]
    for source in own:
        try:
            searched.add(source, is_sought)
        except QueryFailed as failure:
            searched.gaps.append(_explain(source, failure))
            for other in own:  # One transaction may hold many tables.
                other.lock_seconds = 0.1
    return searched


def app_tables() -> list[Table]:
    with connections.reading() as connection:
        return catalog.tables(connection)


def _plain(texts: Mapping[str, str]) -> dict[str, str]:
    return {place: patterns.plain(text) for place, text in texts.items()}


def _explain(source: sources.SearchSource, failure: QueryFailed) -> str:
    """Any other error's text could quote a value."""
    is_locked = isinstance(failure.error, errors.LockNotAvailable)
    cause = failure if is_locked else f"PostgreSQL reported {type(failure.error).__name__}."
    return f"{source.name} could not be searched for confidential values. {cause}"


def _finding(what: str, place: str, found: Collection[str], column: str = "") -> PageFinding:
    more = f", and so are {len(found) - 1:,} more" if len(found) > 2 else ""
    ordered = sorted(found)
    return PageFinding(
        message=f"{what} is in {place}{', and so is another' if len(found) == 2 else more}.",
        examples=tuple(ordered[:5]),
        fingerprint=hashlib.sha256("\0".join(ordered).encode()).hexdigest(),
        column=column,
    )
