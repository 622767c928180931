"""Which table is which through renaming and the trash, and the chain from its sources to its pages.

Lineage records say what happened. Which of them still hold is worked out here, from what has been
renamed, replaced, truncated and undone since.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.store import installation, lineage
from apps.store.lineage import PageOrigin, TableMove, TableOrigin, TablesRead
from apps.store.provider import StorageProvider
from apps.store.records import now
from apps.tables import connections, history
from apps.tables.names import ColumnName, respell

_TABLES = Path(__file__).with_name("identities.sql").read_text()
# The log has a table's name after the command, and not its id.
_NAMINGS = r"""
    SELECT object, at, id, command = 'RESTORE' FROM bulkhead.schema_change
    WHERE command = 'RESTORE'
       OR (command = 'ALTER TABLE' AND statement ~* '\m(rename\s+to|set\s+schema)\M')
"""
_TRUNCATIONS = """
    SELECT object, at, id, change_id FROM bulkhead.schema_change WHERE command = 'TRUNCATE'
"""

IMPORTS_SHOWN = 20
#: Under each name, so that a table that is synced every hour costs no more as it ages.
IMPORTS_READ = 100

#: A table's id. One that has none, as in ClickHouse, is known by its name.
Identity = int | str
WhyGone = Literal["", "undone", "replaced", "truncated"]
State = Literal["live", "trashed", "gone"]
#: No table has this id. It stands for one that was dropped from ClickHouse.
_DROPPED = 0


@dataclass(frozen=True)
class KnownTable:
    id: int
    #: In the trash, the name that it had last.
    name: str
    trashed_at: datetime | None
    made_at: datetime | None
    first_name: str | None
    #: Every name that it is known to have had.
    names: frozenset[str]

    @property
    def is_live(self) -> bool:
        return self.trashed_at is None

    def was_live_at(self, moment: datetime) -> bool:
        return (self.made_at or moment) <= moment <= (self.trashed_at or moment)


@dataclass(frozen=True)
class Truncation:
    at: datetime
    change: int


class Identities:
    """The tables that are live or in the trash, as one transaction of the reader saw them."""

    def __init__(
        self, tables: list[KnownTable], namings: list[tuple[str, datetime, int, bool]]
    ) -> None:
        self.by_id = {table.id: table for table in tables}
        self.live = {table.name: table for table in tables if table.is_live}
        self._by_name: dict[str, list[KnownTable]] = defaultdict(list)
        for table in tables:
            for name in table.names:
                self._by_name[name].append(table)
        #: By name, when a table last came to have it by being renamed, and by being restored.
        self._taken = {
            (name, is_restore): (at, position) for name, at, position, is_restore in sorted(namings)
        }

    @classmethod
    def load(cls, connection: Connection) -> Self:
        tables = []
        for table_id, spelled, trashed_at, made_at, first, columns in connection.execute(_TABLES):
            name, first = respell(spelled), first and respell(first)
            names = {name, first or name, *(str(ColumnName.parse(each).table) for each in columns)}
            tables.append(KnownTable(table_id, name, trashed_at, made_at, first, frozenset(names)))
        namings = connection.execute(_NAMINGS)
        return cls(tables, [(_table_in(name), at, n, how) for name, at, n, how in namings])

    def is_live(self, table_id: int | None) -> bool:
        return table_id in self.by_id and self.by_id[table_id].is_live

    def holder(self, name: str, at: datetime, position: int = 0) -> int | None:
        """The table that had the name then, for a record that has no id. None if it is gone.

        `position` is the record's id in bulkhead.schema_change, which orders one transaction.
        """

        def is_taken_since(is_restore: bool) -> bool:
            return self._taken.get((name, is_restore), (at, position)) > (at, position)

        tables = [each for each in self._by_name.get(name, ()) if each.was_live_at(at)]
        if (present := self.live.get(name)) and present in tables:
            if not (is_taken_since(False) or is_taken_since(True)):
                return present.id
            came_later = is_taken_since(False) and present.first_name not in (None, name)
            if came_later or len(tables) > 1:
                tables.remove(present)
        return max((each.id for each in tables), default=None)

    def truncations(self, connection: Connection) -> dict[int, list[Truncation]]:
        """By table, those that were undone too."""
        found = defaultdict(list)
        for name, at, position, change in connection.execute(_TRUNCATIONS):
            if table_id := self.holder(_table_in(name), at, position):
                found[table_id].append(Truncation(at, change))
        return found


def _table_in(logged: str) -> str:
    """A logged table's name in Bulkhead's quoting. A column's or constraint's is left as it is."""
    try:
        return respell(logged)
    except Refusal:
        return logged


@dataclass(frozen=True)
class ChainImport:
    origin: TableOrigin
    #: For a page: why the table no longer has these rows, if that is so.
    since: WhyGone = ""


@dataclass(frozen=True)
class Chain:
    #: The newest first.
    sources: list[ChainImport]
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
    #: Not all imports were read, so those two counts may be too low.
    is_partial: bool = False


class Ancestry:
    """Answers each question from the newest imports under the names that it concerns."""

    def __init__(self, store: StorageProvider) -> None:
        self.store = store
        with connections.reading() as connection:
            self.known = Identities.load(connection)
            self._truncations = self.known.truncations(connection)
        self._moves = _moves(store)
        #: The imports that put a new table in another's place, by the new table, oldest first.
        self._swaps = {each.table_id: each for each in lineage.swaps(store)}
        self._load(())

    def of_table(self, name: str) -> Chain:
        """The imports whose rows it has, and the pages whose last publication read it."""
        live = self.known.live.get(name)
        self._load(self._names_behind({name: live.id if live else None}))
        table, publications = self._named(name), lineage.publications(self.store)
        if table is None:
            reads = (self._read(page, name) for page in publications if name in page.tables)
            table = next(reads, name)
        readers = [page for page in publications if self._reads(page, table)]
        sources = [ChainImport(origin) for origin in self._in_effect_now(table)]
        withdrawn = len(self._imports.get(table, ())) - len(sources)
        return self._chain(table, name, sources, readers, withdrawn=withdrawn)

    def of_page(self, page: PageOrigin) -> list[Chain]:
        """The imports whose rows each table had when the page was computed."""
        read = {name: page.read.ids.get(name) for name in page.tables}
        self._load(self._names_behind(read), also_until=page.computed_at)
        then = self._by_table(page.computed_at)
        return [self._leading_to(page, name, then) for name in page.tables]

    def tables(self) -> dict[str, datetime]:
        """By its name now, when each table last got rows that it still has from an import."""
        self._load(lineage.imported_names(self.store), limit=IMPORTS_SHOWN)
        last = {}
        for table, origins in self._imports.items():
            name, state = self._name_and_state(table, origins[0].table)
            if state == "live" and (in_effect := self._in_effect_now(table)):
                last[name] = in_effect[0].at
        return dict(sorted(last.items()))

    def as_read(self, names: Collection[str]) -> TablesRead:
        """The tables' state, for a page to store. A rename or a redo would leave no trace of it."""
        ids = {name: self.known.live[name].id for name in names if name in self.known.live}
        self._load(self._names_behind(ids))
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
        present = self._in_effect_now(table)
        kept = {origin.id for origin in present}
        in_effect = _in_effect(
            then.get(read, []), page.read.undone, page.read.truncated_at.get(name)
        )
        sources = [
            ChainImport(origin, "" if origin.id in kept else self._loss_of(origin, table))
            for origin in in_effect
        ]
        newer = sum(origin.at > at for origin in present)
        return self._chain(table, name, sources, [page], newer=newer)

    def _in_effect_now(self, table: Identity) -> list[TableOrigin]:
        origins = self._imports.get(table, [])
        is_live = not isinstance(table, int) or self.known.is_live(table)
        # Before a move to ClickHouse and back, the table had another id.
        ids = {table, *(origin.table_id for origin in origins)}
        truncated_at = max(filter(None, map(self._truncated_at, ids)), default=None)
        return _in_effect(origins, self._undone, truncated_at, is_live=is_live)

    def _truncated_at(self, table: Identity | None) -> datetime | None:
        truncations = self._truncations.get(table, ()) if isinstance(table, int) else ()
        return max((t.at for t in truncations if t.change not in self._undone), default=None)

    def _loss_of(self, origin: TableOrigin, table: Identity) -> WhyGone:
        if origin.change in self._undone:
            return "undone"
        if (self._truncated_at(table) or origin.at) > origin.at:
            return "truncated"
        return "replaced"

    def _chain(
        self,
        table: Identity,
        name: str,
        sources: list[ChainImport],
        pages: list[PageOrigin],
        newer: int = 0,
        withdrawn: int = 0,
    ) -> Chain:
        current, state = self._name_and_state(table, name)
        shown, former = sources[:IMPORTS_SHOWN], name if name != current else ""
        has_older = len(sources) > len(shown)
        return Chain(
            shown, current, pages, has_older, state, former, newer, withdrawn, self._is_partial
        )

    def _name_and_state(self, table: Identity, name: str) -> tuple[str, State]:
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

    def _names_behind(self, tables: Mapping[str, int | None]) -> Collection[str]:
        """Under which these tables, each with its id, may have had imports."""
        is_moved = any(move.table in tables for move in self._moves)
        if is_moved or not all(table in self.known.by_id for table in tables.values()):
            return lineage.imported_names(self.store)  # Its earlier names are not known.
        related = (
            each
            for each in self.known.by_id.values()
            if each.id in tables.values() or not each.names.isdisjoint(tables)
        )
        return {*tables, *(name for each in related for name in each.names)}

    def _load(
        self,
        names: Collection[str],
        *,
        also_until: datetime | None = None,
        limit: int = IMPORTS_READ,
    ) -> None:
        found, self._is_partial = [], False
        for name in names:
            found += (newest := lineage.imports(self.store, name, limit=limit))
            self._is_partial |= len(newest) == limit
            if also_until and len(newest) == limit:
                found += lineage.imports(self.store, name, until=also_until, limit=limit)
                found += lineage.replacements(self.store, name, limit=limit)
        self._origins = sorted(set(found), key=lambda each: each.at, reverse=True)
        changes = {origin.change for origin in (*found, *self._swaps.values())}
        changes |= {each.change for some in self._truncations.values() for each in some}
        with connections.reading() as connection:
            self._undone = set(history.undone_among(connection, [*changes]))
        self._imports = self._by_table(now())


def as_read(names: Collection[str]) -> TablesRead:
    """For a page that has just read these tables."""
    return Ancestry(installation.current()).as_read(names) if names else TablesRead()


def _in_effect(
    origins: list[TableOrigin],
    undone: Collection[int],
    truncated_at: datetime | None,
    *,
    is_live: bool = True,
) -> list[TableOrigin]:
    """Those of a table's imports, given newest first, whose rows it still has."""
    in_effect = []
    for origin in origins:
        if truncated_at and origin.at < truncated_at:
            break
        # Undoing the import that made a table trashes it with the rows, and it can be restored.
        if origin.change not in undone or (origin.made_table and is_live):
            in_effect.append(origin)
            if origin.replaces:
                break
    return in_effect


def _moves(store: StorageProvider) -> list[TableMove]:
    """The moves between engines, oldest first. The agent makes none, so its records are ignored."""
    moves = list(lineage.moves(store))
    forged = installation.added_by_agent([each.key for each in moves])
    return sorted((each for each in moves if each.key not in forged), key=lambda each: each.at)
