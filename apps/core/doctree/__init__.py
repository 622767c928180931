"""A folder of Markdown as documentation: ordered pages, navigation, and links that work."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from apps.core.doctree.links import Address, BrokenLink, Links, relative_address
from apps.core.doctree.names import SUFFIXES, is_excluded, paths
from apps.core.doctree.navigation import Entry, arrange, reading_order
from apps.core.doctree.pages import Page, read

__all__ = ["SUFFIXES", "BrokenLink", "DocTree", "Entry", "build", "is_excluded", "relative_address"]


@dataclass(frozen=True)
class DocTree:
    pages: list[Page]  #: In reading order.
    navigation: tuple[Entry, ...]
    assets: set[str]  #: The offered assets that some page refers to.
    broken_links: list[BrokenLink]


def build(
    sources: Mapping[str, str],
    *,
    assets: Collection[str] = (),
    exclude: Collection[str] = (),
    address: Address = relative_address,
) -> DocTree:
    """Turn `sources`, Markdown by relative path, into a tree.

    `assets` are the other files that pages may refer to. A link to anything else in the folder
    loses its address and is reported, so that no page leads to one that was left out.
    """
    texts = {name: text for name, text in sources.items() if not is_excluded(name, exclude)}
    pages = [read(name, path, texts[name]) for name, path in paths(texts).items()]
    links = Links(pages, {name for name in assets if not is_excluded(name, exclude)}, address)
    for page in pages:
        links.rewrite(page)
    navigation = arrange(pages)
    return DocTree(list(reading_order(navigation)), navigation, links.used, links.broken)
