"""Reading lineage: the chain from a source through a table to a page."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from apps.store import lineage
from apps.store.lineage import PageOrigin, TableOrigin
from apps.store.namespaces import Namespace
from apps.store.provider import StorageProvider

IMPORTS_SHOWN = 20

Origin = TypeVar("Origin", TableOrigin, PageOrigin)


@dataclass(frozen=True)
class Chain:
    #: The newest first.
    imports: list[TableOrigin]
    table: str
    pages: list[PageOrigin]
    has_older: bool
    #: Imports since the page was computed, which it therefore does not show.
    newer: int = 0


def of_table(store: StorageProvider, table: str) -> Chain:
    """Its imports, and the pages whose last publication read it."""
    imports = list(islice(_imports(store, table), IMPORTS_SHOWN + 1))
    readers = [page for page in pages(store) if table in page.tables]
    return Chain(imports[:IMPORTS_SHOWN], table, readers, len(imports) > IMPORTS_SHOWN)


def of_page(store: StorageProvider, page: PageOrigin) -> list[Chain]:
    return [_leading_to(store, page, table) for table in page.tables]


def last_publication(store: StorageProvider, slug: str) -> PageOrigin | None:
    return next(PageOrigin.scan(store, lineage.prefix("page", slug)), None)


def tables(store: StorageProvider) -> Iterator[TableOrigin]:
    """Each table's last import."""
    return _newest_of_each(store, TableOrigin, f"{Namespace.LINEAGE}table:")


def pages(store: StorageProvider) -> Iterator[PageOrigin]:
    """Each page's last publication."""
    return _newest_of_each(store, PageOrigin, f"{Namespace.LINEAGE}page:")


def _leading_to(store: StorageProvider, page: PageOrigin, table: str) -> Chain:
    earlier: list[TableOrigin] = []
    newer = 0
    for origin in _imports(store, table):
        if origin.at > page.computed_at:
            newer += 1
        elif len(earlier) == IMPORTS_SHOWN:
            return Chain(earlier, table, [page], True, newer)
        else:
            earlier.append(origin)
    return Chain(earlier, table, [page], False, newer)


def _imports(store: StorageProvider, table: str) -> Iterator[TableOrigin]:
    return TableOrigin.scan(store, lineage.prefix("table", table))


def _newest_of_each(store: StorageProvider, kind: type[Origin], prefix: str) -> Iterator[Origin]:
    """Jumps from name to name, so that a page's long history costs nothing."""
    after = ""
    while found := next(kind.scan(store, prefix, after=after, page=1), None):
        yield found
        # A semicolon sorts right after the colon that ends the name.
        after = found.key.rpartition(":")[0] + ";"
