"""Where data came from: a file or connector, then a table, then a page.

Both the Console and the agent may record, and a record commits with the caller's transaction.
To link to what is known, use `reverse("store:lineage", args=[table_name_or_slug])`.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from apps.core.actors import Actor
from apps.store import installation
from apps.store.credentials import redact
from apps.store.ids import LineageId
from apps.store.namespaces import Namespace
from apps.store.provider import StorageProvider
from apps.store.records import Moment, Name, Record, now

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
SOURCE_LENGTH = 500


class TableOrigin(Record):
    id: LineageId
    table: Name
    kind: Literal["file", "connector"]
    source: Annotated[str, Field(max_length=SOURCE_LENGTH)]
    sha256: Digest
    rows: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    by: Name

    @property
    def key(self) -> str:
        return prefix("table", self.table) + self.id


class PageOrigin(Record):
    id: LineageId
    slug: Name
    tables: Annotated[tuple[Name, ...], Field(max_length=1000)]
    #: When the tables were read, which may be long before the page was approved.
    computed_at: Moment
    sha256: Digest
    by: Name

    @property
    def key(self) -> str:
        return prefix("page", self.slug) + self.id


def record_table(
    table: object,
    *,
    source: str,
    sha256: str,
    by: Actor,
    kind: Literal["file", "connector"] = "file",
    rows: int | None = None,
    store: StorageProvider | None = None,
) -> TableOrigin:
    """Record that rows of `table` ("crm.customers") came from `source`.

    `source` is a file's name, or a connector's name and path. `sha256` is of its bytes, in hex.
    """
    # A file's name on Linux need not be Unicode.
    named = redact(source.encode(errors="replace").decode())[:SOURCE_LENGTH]
    origin = TableOrigin(
        id=LineageId.new(),
        table=str(table),
        kind=kind,
        source=named,
        sha256=sha256,
        rows=rows,
        by=by.name,
    )
    return origin.save(store or installation.current())


def record_page(
    slug: str,
    *,
    tables: Iterable[object],
    sha256: str,
    by: Actor,
    computed_at: datetime | None = None,
    store: StorageProvider | None = None,
) -> PageOrigin:
    """Record that the page was published from `tables`. `sha256` is the page's hash, in hex."""
    origin = PageOrigin(
        id=LineageId.new(),
        slug=slug,
        tables=tuple(sorted({str(table) for table in tables})),
        computed_at=computed_at or now(),
        sha256=sha256,
        by=by.name,
    )
    return origin.save(store or installation.current())


def prefix(kind: Literal["table", "page"], name: str) -> str:
    """Where the records of one table or page are, newest first."""
    return f"{Namespace.LINEAGE}{kind}:{name.replace('%', '%25').replace(':', '%3A')}:"
