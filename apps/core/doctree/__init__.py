"""A folder of Markdown as documentation: ordered pages, navigation, and links that work."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from apps.core.doctree.links import Address, BrokenLink, Links, relative_address
from apps.core.doctree.names import SUFFIXES, is_excluded, paths
from apps.core.doctree.navigation import Entry, arrange, reading_order
from apps.core.doctree.pages import Document, Page, page_of, read

__all__ = [
    "SUFFIXES",
    "BrokenLink",
    "DocTree",
    "Document",
    "Entry",
    "build",
    "is_excluded",
    "paths",
    "relative_address",
]


@dataclass(frozen=True)
class DocTree:
    pages: list[Page]  #: In reading order.
    navigation: tuple[Entry, ...]
    assets: set[str]  #: The offered assets that some page refers to.
    broken_links: list[BrokenLink]


def build(
    sources: Mapping[str, str | Document],
    *,
    assets: Collection[str] = (),
    exclude: Collection[str] = (),
    address: Address = relative_address,
) -> DocTree:
    """Turn `sources`, Markdown by relative path, into a tree.

    A caller with front matter of its own reads that itself, and gives a `Document`.
    `assets` are the other files that pages may refer to. A link to anything else in the folder
    loses its address and is reported, so that no page leads to one that was left out.
    """
    documents = {
        name: source if isinstance(source, Document) else read(name, source)
        for name, source in sources.items()
        if not is_excluded(name, exclude)
    }
    pages = [page_of(name, path, documents[name]) for name, path in paths(documents).items()]
    links = Links(pages, {name for name in assets if not is_excluded(name, exclude)}, address)
    for page in pages:
        links.rewrite(page)
    navigation = arrange(pages)
    return DocTree(list(reading_order(navigation)), navigation, links.used, links.broken)
