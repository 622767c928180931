"""Reading lineage: the chain from a source through a table to a page.

The records say what happened. Which of them still hold is worked out here, from what has been
renamed, replaced, truncated and undone since.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from apps.store import installation, lineage
from apps.store.lineage import PageOrigin, TableMove, TableOrigin, TablesRead
from apps.store.provider import StorageProvider
from apps.store.records import now
from apps.tables import connections, history
from apps.tables.identities import Identities

IMPORTS_SHOWN = 20

#: A table's id. One that has none, as in ClickHouse, is known by its name.
Identity = int | str
Loss = Literal["", "undone", "replaced", "truncated"]
State = Literal["live", "trashed", "gone"]
#: No table has this id. It stands for one that was dropped from ClickHouse.
_DROPPED = 0


@dataclass(frozen=True)
class Source:
    origin: TableOrigin
    #: For a page: why the table no longer has these rows, if that is so.
    since: Loss = ""


@dataclass(frozen=True)
class Chain:
    #: The newest first.
    sources: list[Source]
    #: Its name now, or the last that it had.
    table: str
    pages: list[PageOrigin]
    has_older: bool
    state: State
    #: The name that was read or asked for, if that is another.
    former_name: str = ""
    #: Imports since the page was computed, which it therefore does not show.
    newer: int = 0
    #: Imports whose rows the table no longer has, which are therefore not among the sources.
    withdrawn: int = 0


class Ancestry:
    """The imports on record, by table. With `only`, just those of the tables of these names."""

    def __init__(self, store: StorageProvider, *, only: Collection[str] | None = None) -> None:
        self.store = store
        with connections.reading() as connection:
            self.known = Identities.load(connection)
            self._truncations = self.known.truncations(connection)
            self._origins = sorted(self._read_origins(only), key=lambda each: each.at, reverse=True)
            changes = {origin.change for origin in self._origins if origin.change}
            changes |= {each.change for some in self._truncations.values() for each in some}
            self._undone = set(history.undone_among(connection, [*changes]))
        self._moves = _moves(store)
        self._imports = self._by_table(now())
        #: The imports that put a new table in another's place, by the new table, oldest first.
        self._swaps = {
            each.table_id: each for each in reversed(self._origins) if each.replaced_id is not None
        }

    def of_table(self, name: str) -> Chain:
        """The imports whose rows it has, and the pages whose last publication read it."""
        table, publications = self._named(name), list(lineage.publications(self.store))
        if table is None:
            reads = (self._read(page, name) for page in publications if name in page.tables)
            table = next(reads, name)
        readers = [page for page in publications if self._reads(page, table)]
        sources = [Source(origin) for origin in self._standing_now(table)]
        withdrawn = len(self._imports.get(table, ())) - len(sources)
        return self._chain(table, name, sources, readers, withdrawn=withdrawn)

    def of_page(self, page: PageOrigin) -> list[Chain]:
        """The imports whose rows each table had when the page was computed."""
        then = self._by_table(page.computed_at)
        return [self._leading_to(page, name, then) for name in page.tables]

    def tables(self) -> dict[str, datetime]:
        """By its name now, when each table last got rows that it still has from an import."""
        last = {}
        for table, origins in self._imports.items():
            name, state = self._whereabouts(table, origins[0].table)
            if state == "live" and (standing := self._standing_now(table)):
                last[name] = standing[0].at
        return dict(sorted(last.items()))

    def as_read(self, names: Collection[str]) -> TablesRead:
        """What a page must keep of this moment, since a rename or a redo leaves no trace of it."""
        ids = {name: self.known.live[name].id for name in names if name in self.known.live}
        changes = {each.change for table in ids.values() for each in self._imports.get(table, ())}
        return TablesRead(
            ids=ids,
            undone=tuple(sorted(self._undone.intersection(changes))),
            truncated_at={name: at for name in ids if (at := self._truncated_at(ids[name]))},
        )

    def successor(self, table_id: int, since: datetime) -> int:
        """The table that stands in this one's place, by the `--replace` imports since then."""
        for swap in self._swaps_behind(table_id):
            is_followed = swap.at > since or not self.known.is_live(table_id)
            if not (swap.change in self._undone and is_followed and swap.replaced_id):
                break
            table_id = swap.replaced_id
        for new_id, swap in self._swaps.items():
            if swap.replaced_id == table_id and swap.at > since and swap.change not in self._undone:
                table_id = new_id or table_id
        # It may have been dropped, and the one that it replaced restored in its place.
        last = self.known.by_id.get(table_id)
        if last and (namesake := self.known.live.get(last.name)):
            earlier = {swap.replaced_id for swap in self._swaps_behind(table_id)}
            later = {swap.replaced_id for swap in self._swaps_behind(namesake.id)}
            if namesake.id in earlier or table_id in later:
                return namesake.id
        return table_id

    def _leading_to(
        self, page: PageOrigin, name: str, then: dict[Identity, list[TableOrigin]]
    ) -> Chain:
        at, table = page.computed_at, self._in_its_place(page, name)
        read = self._identify(name, page.read.ids.get(name), at, until=at)
        present = self._standing_now(table)
        kept = {origin.id for origin in present}
        standing = _standing(then.get(read, []), page.read.undone, page.read.truncated_at.get(name))
        sources = [
            Source(origin, "" if origin.id in kept else self._loss_of(origin, table))
            for origin in standing
        ]
        newer = sum(origin.at > at for origin in present)
        return self._chain(table, name, sources, [page], newer=newer)

    def _standing_now(self, table: Identity) -> list[TableOrigin]:
        origins = self._imports.get(table, [])
        is_live = not isinstance(table, int) or self.known.is_live(table)
        # Before a move to ClickHouse and back, the table had another id.
        ids = {table, *(origin.table_id for origin in origins)}
        truncated_at = max(filter(None, map(self._truncated_at, ids)), default=None)
        return _standing(origins, self._undone, truncated_at, is_live=is_live)

    def _truncated_at(self, table: Identity | None) -> datetime | None:
        truncations = self._truncations.get(table, ()) if isinstance(table, int) else ()
        return max((t.at for t in truncations if t.change not in self._undone), default=None)

    def _loss_of(self, origin: TableOrigin, table: Identity) -> Loss:
        if origin.change in self._undone:
            return "undone"
        if (self._truncated_at(table) or origin.at) > origin.at:
            return "truncated"
        return "replaced"

    def _chain(
        self,
        table: Identity,
        name: str,
        sources: list[Source],
        pages: list[PageOrigin],
        **counts: int,
    ) -> Chain:
        current, state = self._whereabouts(table, name)
        shown, former = sources[:IMPORTS_SHOWN], name if name != current else ""
        return Chain(shown, current, pages, len(sources) > len(shown), state, former, **counts)

    def _whereabouts(self, table: Identity, name: str) -> tuple[str, State]:
        if isinstance(table, str):
            return table, "gone" if table in self.known.live else "live"
        if known := self.known.by_id.get(table):
            return known.name, "live" if known.is_live else "trashed"
        return name, "gone"

    def _named(self, name: str) -> Identity | None:
        """The table of this name, or else the last that was imported into under it."""
        if name in self.known.live:
            return self.known.live[name].id
        origins = (each for each in self._origins if each.table == name)
        return next((self._table_of(origin, now()) for origin in origins), None)

    def _reads(self, page: PageOrigin, table: Identity) -> bool:
        return any(
            table in (self._read(page, name), self._in_its_place(page, name))
            for name in page.tables
        )

    def _read(self, page: PageOrigin, name: str) -> Identity:
        return self._identify(name, page.read.ids.get(name), page.computed_at, until=now())

    def _in_its_place(self, page: PageOrigin, name: str) -> Identity:
        table = self._read(page, name)
        return self.successor(table, page.computed_at) if isinstance(table, int) else table

    def _by_table(self, until: datetime) -> dict[Identity, list[TableOrigin]]:
        imports = defaultdict(list)
        for origin in self._origins:
            if origin.at <= until:
                imports[self._table_of(origin, until)].append(origin)
        return imports

    def _table_of(self, origin: TableOrigin, until: datetime) -> Identity:
        table = origin.table if origin.in_clickhouse else origin.table_id
        return self._identify(origin.table, table, origin.at, until=until)

    def _identify(
        self, name: str, table: Identity | None, at: datetime, *, until: datetime
    ) -> Identity:
        """The table of a record from `at`, as it was known later. Those of 0.1.0 have no id."""
        table = table or self.known.holder(name, at) or name
        for move in self._moves:
            if at < move.at <= until and table == (move.from_id or move.table):
                table = move.to_id or (move.table if move.from_id else _DROPPED)
        return table

    def _swaps_behind(self, table_id: int | None) -> Iterator[TableOrigin]:
        """The swap that made the table, the one that made the table before it, and so on."""
        seen = set()
        while table_id in self._swaps and table_id not in seen:
            seen.add(table_id)
            yield self._swaps[table_id]
            table_id = self._swaps[table_id].replaced_id

    def _read_origins(self, only: Collection[str] | None) -> Iterator[TableOrigin]:
        if only is None:
            yield from lineage.imports(self.store)
            return
        tables = (self.known.live[name] for name in only if name in self.known.live)
        for name in {name for table in tables for name in table.names}:
            yield from lineage.imports(self.store, name)


def as_read(names: Collection[str]) -> TablesRead:
    """For a page that has just read these tables."""
    return Ancestry(installation.current(), only=names).as_read(names) if names else TablesRead()


def _standing(
    origins: list[TableOrigin],
    undone: Collection[int],
    truncated_at: datetime | None,
    *,
    is_live: bool = True,
) -> list[TableOrigin]:
    """Those of one table's imports, the newest first, whose rows it has."""
    standing = []
    for origin in origins:
        if truncated_at and origin.at < truncated_at:
            break
        # Undoing the import that made a table trashes it with the rows, and it can be restored.
        if origin.change not in undone or (origin.made_table and is_live):
            standing.append(origin)
            if origin.replaces:
                break
    return standing


def _moves(store: StorageProvider) -> list[TableMove]:
    """The oldest first. The agent cannot move a table, so its word for it does not count."""
    moves = list(lineage.moves(store))
    forged = installation.added_by_agent([each.key for each in moves])
    return sorted((each for each in moves if each.key not in forged), key=lambda each: each.at)
