"""Finding one row's undo records, and walking back through them from the row as it is now."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal

from psycopg import sql
from psycopg.rows import class_row

from apps.core.errors import NotFound
from apps.core.postgres import Connection
from apps.tables.catalog import Column, Label, Table

#: By the name that a column has now, its value's text. A column that is left out is not known.
Cells = dict[str, str | None]

_FIELD = r'"(?:[^"]|"")*"|[^,"]*'
_SHAPES = "SELECT DISTINCT attributes, key FROM bulkhead.chunk WHERE relation_id = %s"
# The chunks are sorted before they are opened, so a LIMIT spares the older ones.
_EVENTS = """
    SELECT change_id, statement, skipped, n, operation, attributes, key IS NOT NULL, side, line
    FROM (SELECT *, CASE {patterns} END AS patterns FROM bulkhead.chunk
          WHERE relation_id = {table} AND statement < {below} AND side = ANY ({sides})
          ORDER BY statement DESC OFFSET 0) c,
         LATERAL (SELECT line, n FROM unnest(lines) WITH ORDINALITY AS each (line, n)
                  WHERE CASE WHEN line LIKE patterns[1] THEN line ~ patterns[2] END OFFSET 0) found
    WHERE patterns IS NOT NULL
    ORDER BY statement DESC LIMIT {most}
"""
_LINE = """
    SELECT lines[%s::integer] FROM bulkhead.chunk
    WHERE (change_id, statement, skipped, side) = (%s, %s, %s, %s)
"""
_BREAKS = """
    SELECT change_id AS change, phase AS position, known_id AS attribute,
           CASE WHEN before IS NULL THEN 'added' WHEN after IS NULL THEN 'dropped'
                ELSE 'rewritten' END AS kind
    FROM bulkhead.alteration a JOIN bulkhead.object o ON o.id = object_id
    WHERE a.relation_id = %(table)s AND o.kind = 'column'
      -- An undo that brings a column back fills it by a rewrite, with the values that it had.
      AND (before IS NULL OR after IS NULL OR is_rewritten AND NOT EXISTS (
          SELECT FROM bulkhead.alteration
          WHERE (change_id, object_id) = (a.change_id, a.object_id) AND before IS NULL))
      AND NOT EXISTS (SELECT FROM bulkhead.alteration
                      WHERE (phase, object_id) = (a.phase, o.parent_id)
                        AND (before IS NULL OR after IS NULL))
    UNION ALL
    SELECT change_id, phase, NULL, 'made' FROM bulkhead.step
    WHERE (relation_id, action) = (%(table)s, 'made')
    ORDER BY position DESC
"""
_ERASED = "SELECT id, erased FROM bulkhead.change WHERE %s = ANY (erased_from) ORDER BY id DESC"
# The table that gave up the name last, before this one took it.
_PREDECESSOR = """
    WITH named AS (
        SELECT relation_id, object_id, phase, before ->> 'spelled' = %(name)s AS had,
               after ->> 'spelled' = %(name)s AS has
        FROM bulkhead.alteration WHERE object_id IN (
            SELECT id FROM bulkhead.object WHERE kind = 'table'))
    SELECT relation_id, ARRAY(
        SELECT ARRAY[known_id::text, o.name, coalesce(a.label::text, known ->> 'label')]
        FROM bulkhead.object o LEFT JOIN bulkhead.attribute a ON a.id = known_id
        WHERE (parent_id, kind) = (object_id, 'column') AND known_id IS NOT NULL ORDER BY o.id)
    FROM named WHERE had AND has IS NOT TRUE AND relation_id < %(table)s
      AND phase <= (SELECT min(phase) FROM named WHERE has AND relation_id = %(table)s)
    ORDER BY phase DESC LIMIT 1
"""

#: How many of a row's records are fetched at a time.
BATCH = 1_000
#: How many tables that had the name before are searched. One that a job rebuilds has hundreds.
MAX_TABLES = 10
#: Later than any change or statement.
NOW = 2**63 - 1

RowAction = Literal[
    "inserted",
    "updated",
    "deleted",
    "column added",
    "column rewritten",
    "table made",
    "replaced",
    "earlier",
]


@dataclass(frozen=True)
class RowWrite:
    """What one statement did to one row. A side is None where the row did not exist."""

    change: int
    position: int
    before: Cells | None
    after: Cells | None


@dataclass(frozen=True)
class SchemaBreak:
    """A change of the table's schema, across which values are not carried."""

    change: int
    position: int
    attribute: int | None
    kind: Literal["added", "dropped", "rewritten", "made"]


@dataclass
class TableRecords:
    connection: Connection
    relation_id: int
    #: By attribute, the column that it is now, or that has taken its place.
    columns: dict[int, Column]
    #: The lists of attributes that lines were recorded with, and the key of those that are sparse.
    shapes: list[tuple[list[int], list[int] | None]] = field(init=False)

    def __post_init__(self) -> None:
        self.shapes = self.connection.execute(_SHAPES, [self.relation_id]).fetchall()

    def events(self, key: Cells, *, below: int, most: int, keyless: bool) -> list[RowWrite]:
        """The newest writes of rows that had this key before or after. With none, all cells do."""
        cases = [
            sql.SQL("WHEN attributes = {}::bigint[] THEN {}::text[]").format(attributes, patterns)
            for attributes in map(list, {tuple(each) for each, _ in self.shapes})
            if (patterns := self._patterns(attributes, key, keyless))
        ]
        if not cases:
            return []
        query = sql.SQL(_EVENTS).format(
            patterns=sql.SQL(" ").join(cases),
            table=self.relation_id,
            below=below,
            sides=["new"] if keyless else ["old", "new"],
            most=most,
        )
        # Both sides of an UPDATE match, unless it changed the key.
        sides: dict[tuple[Any, ...], dict[str, str]] = {}
        for *place, attributes, is_sparse, side, line in self.connection.execute(query):
            sides.setdefault((*place, tuple(attributes), is_sparse), {})[side] = line
        found = []
        for (change, position, skipped, n, operation, ids, is_sparse), lines in sides.items():
            for side in {"old", "new"} - lines.keys() if operation == "UPDATE" else ():
                other = self.connection.execute(_LINE, [n, change, position, skipped, side])
                (lines[side],) = next(other)
            before, after = self.cells(lines.get("old"), ids), self.cells(lines.get("new"), ids)
            if is_sparse and before is not None and after is not None:
                for name in [name for name in before if before[name] is after[name] is None]:
                    del before[name], after[name]
            found.append(RowWrite(change, position, before, after))
        return found

    def cells(self, line: str | None, attributes: Sequence[int]) -> Cells | None:
        if line is None:
            return None
        pairs = zip(attributes, _parse(line), strict=False)
        return {self.columns[id].name: text for id, text in pairs if id in self.columns}

    def lacks(self, key: Cells) -> bool:
        """Whether some rows were recorded without these columns, and so cannot be found by them."""
        return any(
            not key.keys() <= {self.columns[id].name for id in sparse if id in self.columns}
            for _, sparse in self.shapes
            if sparse
        )

    def breaks(self) -> list[SchemaBreak]:
        """Newest first."""
        cursor = self.connection.cursor(row_factory=class_row(SchemaBreak))
        found = cursor.execute(_BREAKS, {"table": self.relation_id})
        return [each for each in found if each.attribute in (None, *self.columns)]

    def erased(self) -> dict[int, bool]:
        """The erased changes, newest first. False means that only deleted rows were erased."""
        return dict(self.connection.execute(_ERASED, [self.relation_id]).fetchall())

    def predecessor(self, table: Table) -> "TableRecords | None":
        """The table that had the name before. Columns match by name, unless more closed then."""
        query = "SELECT format('%%I.%%I', %s::text, %s::text)"
        (name,) = next(self.connection.execute(query, [table.name.app, table.name.name]))
        wanted = {"name": name, "table": self.relation_id}
        for relation_id, attributes in self.connection.execute(_PREDECESSOR, wanted):
            now = {column.name: column for column in self.columns.values()}
            columns = {
                int(id): now[name]
                for id, name, label in attributes
                if name in now and label and not _is_more_closed(Label(label), now[name])
            }
            return TableRecords(self.connection, relation_id, columns)
        return None

    def _patterns(self, attributes: list[int], key: Cells, keyless: bool) -> list[str] | None:
        """For LIKE, which passes over most lines quickly, and a regular expression for the rest."""
        names = [self.columns[id].name if id in self.columns else "" for id in attributes]
        fields = [_as_field(key[name]) if name in key else None for name in names]
        if not (key.keys() & names if keyless else key.keys() <= set(names)):
            return None
        if keyless and None not in fields:
            return [f"({','.join(_for_like(each or '') for each in fields)})", ""]
        while fields[-1] is None:
            fields.pop()
        end = ")" if len(fields) == len(names) else ",%"
        like = ",".join("%" if each is None else _for_like(each) for each in fields)
        exact = ",".join(
            f"(?:{_FIELD})" if each is None or len(each) > 200 else re.escape(each)
            for each in fields
        )
        return [f"({like}{end}", rf"^\({exact}[,)]"]


def _is_more_closed(label: Label, column: Column) -> bool:
    return label.is_above(Label.INTERNAL) and label.is_above(column.label or Label.PUBLIC)


def agrees(cells: Cells | None, known: Cells) -> bool:
    """Whether the two have the same values in the columns that both have."""
    return cells is not None and all(cells.get(name, text) == text for name, text in known.items())


def _parse(line: str) -> Iterator[str | None]:
    """The fields of a line, as PostgreSQL's record_out spelled them."""
    for text in re.findall(r'("(?:[^"]+|"")*+"|[^,"]*),', f"{line[1:-1]},"):
        yield re.sub(r'(["\\])\1', r"\1", text[1:-1]) if text[:1] == '"' else text or None


def _as_field(text: str | None) -> str:
    if text is None or re.fullmatch(r'[^"\\(),\s]+', text, re.A):
        return text or ""
    return '"' + re.sub(r'["\\]', r"\g<0>\g<0>", text) + '"'


def _for_like(text: str) -> str:
    return re.sub(r"[\\%_]", r"\\\g<0>", text)


@dataclass(frozen=True)
class RowStep:
    """What one change did to the row. A side is None where it did not exist, or is not known."""

    change: int
    action: RowAction
    before: Cells | None
    after: Cells | None
    #: The columns that have been rewritten since, so that these values may mean something else.
    stale: frozenset[str] = frozenset()


@dataclass
class HistoryWalk:
    table: Table
    records: TableRecords
    #: What the row is known by, at the point that has been reached. Without a key, all its cells.
    key: Cells
    #: What is known of it at that point, or None while it did not exist.
    row: Cells | None
    keyless: bool
    #: What may be missing, and why.
    notes: list[str] = field(default_factory=list)
    #: Whether the row was there before the oldest step, so that its beginning is not known.
    is_open_ended: bool = True
    _stale: frozenset[str] = frozenset()
    _made_in: int | None = None

    def oldest(self) -> RowStep | None:
        """After `steps`: the row as it was before them all, as the version of change 0."""
        if not self.is_open_ended or self.row is None:
            return None
        return RowStep(0, "earlier", None, self.row, self._stale)

    def steps(self) -> Iterator[RowStep]:
        """One for each change, newest first."""
        last: RowStep | None = None
        for step in self._through_tables():
            if last and last.change == step.change:
                last = _as_one(step, last)
                continue
            if last and last.before != last.after:
                yield last
            last = step
        if last and last.before != last.after:
            yield last

    def _through_tables(self) -> Iterator[RowStep]:
        lacking = None
        for depth in range(MAX_TABLES):
            for step in self._through_table():
                if lacking and step.after is not None:
                    yield RowStep(lacking, "deleted", step.after, None)
                lacking = None
                yield step
            if (made := self._made_in) is None:
                return
            earlier = None if self.keyless else self.records.predecessor(self.table)
            if self.row is not None:
                action: RowAction = "replaced" if earlier else "table made"
                yield RowStep(made, action, None, self.row, stale=self._stale)
            self.is_open_ended = False
            if earlier is None:
                return
            lacking = made if self.row is None and not depth else None
            self.records, self.row, self._made_in = earlier, None, None

    def _through_table(self) -> Iterator[RowStep]:
        breaks, erased = self.records.breaks(), self.records.erased()
        if erased:
            listed = ", ".join(map(str, list(erased)[:5])) + " and others" * (len(erased) > 5)
            self.notes.append(f"What change {listed} did to the table is erased, and not shown.")
        if self.records.lacks(self.key):
            self.notes.append("Updates of many rows from when the key was another are not shown.")
        for found in self._newest_first(breaks):
            self._pass_erased(erased, found.change)
            if isinstance(found, RowWrite):
                if not self._is_keyed(found.after) and (self.row or found.after):
                    self._stop_at_other_row(found)
                    return
                yield self._undo(found)
            elif found.kind == "made":
                self._made_in = found.change
                return
            else:
                yield from self._cross(found)
        self._pass_erased(erased, 0)

    def _newest_first(self, breaks: list[SchemaBreak]) -> Iterator[RowWrite | SchemaBreak]:
        """The breaks, and the records under whichever key the row has by then."""
        waiting, below, is_all = list[RowWrite](), NOW, False
        while self.key and (self.row or not self.keyless):
            if not (waiting or is_all):
                waiting, is_all = self._fetch(below)
            found: RowWrite | SchemaBreak | None = self._choose(waiting)
            if breaks and (found is None or breaks[0].position > found.position):
                found = breaks.pop(0)
            if found is None:
                return
            key = self.key
            yield found
            waiting = [each for each in waiting if each.position != found.position]
            below = min(below, found.position)
            if self.key != key:
                waiting, below, is_all = [], found.position, False

    def _stop_at_other_row(self, event: RowWrite) -> None:
        """Another row had the key earlier. Refuse if that row is the one that was meant."""
        if self.row is None and self.is_open_ended:
            raise NotFound(
                f"Change {event.change} gave that row of {self.table.name} another key. Its "
                "history is under that one."
            )

    def _fetch(self, below: int) -> tuple[list[RowWrite], bool]:
        """The next records under the key, and whether those are all."""
        most = 1 if self.keyless else BATCH
        found = self.records.events(self.key, below=below, most=most, keyless=self.keyless)
        ours = [each for each in found if self._is_keyed(each.before) or self._is_keyed(each.after)]
        return ours, len(found) < most / 2

    def _is_keyed(self, cells: Cells | None) -> bool:
        return agrees(cells, self.key) and (self.keyless or self.key.keys() <= set(cells or ()))

    def _choose(self, waiting: list[RowWrite]) -> RowWrite | None:
        """The next write to take back. An AFTER trigger's is recorded before its cause."""
        for each in waiting if self.row else ():
            if each.change != waiting[0].change:
                break
            if self._is_keyed(each.after) and agrees(each.after, self.row or {}):
                return each
        latest = takewhile(lambda each: each.change == waiting[0].change, waiting)
        ours = (each for each in latest if not self.row or self._is_keyed(each.after))
        return next(ours, waiting[0] if waiting else None)

    def _undo(self, event: RowWrite) -> RowStep:
        after = None if event.after is None else (self.row or self.key) | event.after
        before = None if event.before is None else (after or {}) | event.before
        self.row, self.is_open_ended = before, before is not None
        if before is not None:
            self.key = {name: before[name] for name in self.key if name in before}
        action: RowAction = (
            "inserted" if before is None else "deleted" if after is None else "updated"
        )
        return RowStep(event.change, action, before, after, stale=self._stale)

    def _cross(self, found: SchemaBreak) -> Iterator[RowStep]:
        name, after = self.records.columns[found.attribute or 0].name, self.row
        if after is not None:
            self.row = {each: text for each, text in after.items() if each != name}
            if found.kind == "rewritten":
                yield RowStep(found.change, "column rewritten", self.row, after, self._stale)
            elif found.kind == "added" and after.get(name) is not None:
                yield RowStep(found.change, "column added", self.row, after, self._stale)
        if found.kind == "rewritten":
            self._stale |= {name}
        if name in self.key and self.keyless:
            self.key = {each: text for each, text in self.key.items() if each != name}
        elif name in self.key:
            self.key, self.is_open_ended = {}, False
            self.notes.append(
                f"Change {found.change} {found.kind} {name}, which is part of the key, so the row "
                "cannot be followed further back."
            )

    def _pass_erased(self, erased: dict[int, bool], change: int) -> None:
        """Forget all but the key on passing an erased change, which may have set any cell."""
        for later in [each for each in erased if each > change]:
            if erased.pop(later) and self.row is not None:
                self.row = dict(self.key)


def _as_one(first: RowStep, then: RowStep) -> RowStep:
    """Combine two steps of one change. A delete and an insert come to an update."""
    if then.action in ("table made", "replaced"):
        return then
    action: RowAction = first.action if first.action == then.action else "updated"
    if then.after is None:
        action = "deleted"
    elif first.before is None:
        action = first.action
    return RowStep(first.change, action, first.before, then.after, then.stale)
