"""Where data came from: a file or connector, then a table, then a page.

Both the Console and the agent may record, and a record commits with the caller's transaction.
To link to what is known, use `reverse("store:lineage", args=[table_name_or_slug])`.
`apps.tables.ancestry` works out which records still hold.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field

from apps.core.actors import Actor
from apps.store import installation
from apps.store.credentials import redact
from apps.store.namespaces import Namespace
from apps.store.provider import StorageProvider
from apps.store.records import LineageId, Moment, Name, Number, Record, Timestamped, now

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
SOURCE_LENGTH = 500
Origin = TypeVar("Origin", bound=Record)


class TableOrigin(Record):
    id: LineageId
    table: Name
    kind: Literal["file", "connector"]
    source: Annotated[str, Field(max_length=SOURCE_LENGTH)]
    sha256: Digest
    rows: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    by: Name
    #: Outlasts renaming. With `change`, it is None in ClickHouse and in a record from 0.1.0.
    table_id: Number | None = None
    change: Number | None = None
    in_clickhouse: bool = False
    made_table: bool = False
    #: No row from before it is left.
    replaces: bool = False
    #: The table that went to the trash, for this one to take its place.
    replaced_id: Number | None = None

    @property
    def key(self) -> str:
        return prefix("table", self.table) + self.id


class TableMove(Record):
    """A table went between PostgreSQL and ClickHouse, where it has no id.

    With neither id, it was dropped from ClickHouse.
    """

    id: LineageId = Field(default_factory=LineageId.new)
    table: Name
    from_id: Number | None = None
    to_id: Number | None = None

    @property
    def key(self) -> str:
        return prefix("move", self.table) + self.id


class TablesRead(BaseModel, frozen=True):
    """A page's tables as it was computed. It is empty for a page from 0.1.0."""

    ids: dict[Name, Number] = {}
    #: The changes of the imports into them that were undone at the time.
    undone: tuple[Number, ...] = ()
    #: When each had last been truncated, if ever.
    truncated_at: dict[Name, Moment] = {}


class PageOrigin(Record):
    id: LineageId
    slug: Name
    tables: Annotated[tuple[Name, ...], Field(max_length=1000)]
    #: When the tables were read, which may be long before the page was approved.
    computed_at: Moment
    read: TablesRead = TablesRead()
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
    **effect: Any,
) -> TableOrigin:
    """Record that rows of `table` ("crm.customers") came from `source`.

    `source` is a file's name, or a connector's name and path. `sha256` is of its bytes, in hex.
    `effect` has the fields of `TableOrigin` from `table_id` on.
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
        **effect,
    )
    # The few imports that end or move a table's history are found without reading the rest.
    kinds = ["replacing"] * origin.replaces + ["swaps"] * (origin.replaced_id is not None)
    entry = Timestamped(at=origin.at).model_dump_json()
    index = {prefix(kind, origin.table) + origin.id: entry for kind in kinds}
    installation.current().set_many({origin.key: origin.to_json()} | index)
    return origin


def record_page(
    slug: str,
    *,
    tables: Iterable[object],
    sha256: str,
    by: Actor,
    computed_at: datetime | None = None,
    read: TablesRead | None = None,
) -> PageOrigin:
    """Record that the page was published from `tables`. `sha256` is the page's hash, in hex."""
    origin = PageOrigin(
        id=LineageId.new(),
        slug=slug,
        tables=tuple(sorted({str(table) for table in tables})),
        computed_at=computed_at or now(),
        read=read or TablesRead(),
        sha256=sha256,
        by=by.name,
    )
    return origin.save(installation.current())


def record_move(table: object, *, from_id: int | None = None, to_id: int | None = None) -> None:
    TableMove(table=str(table), from_id=from_id, to_id=to_id).save(installation.current())


def imports(
    store: StorageProvider, table: str, *, until: datetime | None = None, limit: int = 100
) -> list[TableOrigin]:
    """The newest that had been made under this name by then."""
    under = prefix("table", table)
    after = under + LineageId.as_of(until) if until else ""
    return TableOrigin.load_many(store, store.list(under, after=after, limit=limit))


def replacements(store: StorageProvider, table: str, *, limit: int) -> list[TableOrigin]:
    """The newest imports under this name that left no earlier row."""
    return _indexed(store, store.list(prefix("replacing", table), limit=limit))


def swaps(store: StorageProvider) -> list[TableOrigin]:
    """The imports that put a new table in another's place, the oldest first."""
    found = _indexed(store, store.keys(f"{Namespace.LINEAGE}swaps:"))
    return sorted(found, key=lambda origin: origin.at)


def imported_names(store: StorageProvider) -> list[str]:
    return [origin.table for origin in _newest_of_each_name(store, TableOrigin, "table")]


def moves(store: StorageProvider) -> Iterator[TableMove]:
    return TableMove.scan(store, f"{Namespace.LINEAGE}move:")


def last_publication(store: StorageProvider, slug: str) -> PageOrigin | None:
    return next(PageOrigin.scan(store, prefix("page", slug)), None)


def publications(store: StorageProvider) -> list[PageOrigin]:
    """Each page's last."""
    return list(_newest_of_each_name(store, PageOrigin, "page"))


def prefix(kind: str, name: str) -> str:
    """Where the records of one table or page are, newest first."""
    return f"{Namespace.LINEAGE}{kind}:{name.replace('%', '%25').replace(':', '%3A')}:"


def _newest_of_each_name(
    store: StorageProvider, model: type[Origin], kind: str
) -> Iterator[Origin]:
    """It jumps from name to name, so a long history costs nothing."""
    under, after = f"{Namespace.LINEAGE}{kind}:", ""
    while found := next(model.scan(store, under, after=after, page=1), None):
        yield found
        # A semicolon sorts right after the colon that ends the name.
        after = found.key.rpartition(":")[0] + ";"


def _indexed(store: StorageProvider, entries: Iterable[str]) -> list[TableOrigin]:
    keys = (f"{Namespace.LINEAGE}table:{entry.split(':', 2)[2]}" for entry in entries)
    return TableOrigin.load_many(store, keys)
