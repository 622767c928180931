"""Judging the queued evidence, and raising the labels of the columns that it speaks against."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from textwrap import shorten

import psycopg
from django.utils import timezone
from psycopg import errors

from apps.core import lock_waits
from apps.core.postgres import Connection
from apps.core.surfaces import Role
from apps.tables import connections, personal_data, screening, sql_text
from apps.tables.catalog import Label, highest
from apps.tables.names import ColumnName
from apps.tables.screening import copies, evidence, samples, statements
from apps.tables.screening.copies import PossibleCopy
from apps.tables.screening.evidence import (
    Evidence,
    LockedColumn,
    ScreenedColumn,
    ScreenedTable,
    ScreeningResult,
    UnscreenedTable,
)

BATCH = 5_000
#: How long to wait for a table that the reader does not need.
SHORT_WAIT = "100ms"
#: An app's code runs as PostgreSQL plans a query on its table, and may never return.
STATEMENT_SECONDS = 300
#: Fewer new values than this are judged together with those that the column has already.
FEW = 50

_CLOSE = "SELECT bulkhead.close_column(%s, %s, %s, %s::bigint[], %s)"
_RAISED = """
    SELECT id, label FROM bulkhead.attribute WHERE label > 'internal'
    UNION ALL SELECT id, label FROM bulkhead.former_attribute
"""


@dataclass(frozen=True)
class LabelVerdict:
    evidence: Evidence
    attribute: int
    label: Label
    reason: str
    sources: tuple[int, ...] = ()
    #: It holds even if a person has chosen the label.
    overrules: bool = True


def judge(connection: Connection, ids: list[int], needed: Collection[str]) -> ScreeningResult:
    held: dict[int, UnscreenedTable] = {}
    for start in range(0, len(ids), BATCH):
        if queued := evidence.load(connection, ids[start : start + BATCH]):
            with ExitStack() as exits:
                held |= _Screener(connection, exits, queued, needed).run()
    return ScreeningResult(list(held.values()))


class _Screener:
    def __init__(
        self,
        connection: Connection,
        exits: ExitStack,
        queued: list[Evidence],
        needed: Collection[str],
    ) -> None:
        self.connection, self.exits, self.queued, self.needed = connection, exits, queued, needed
        self.by_table: dict[int, list[Evidence]] = defaultdict(list)
        for each in queued:
            self.by_table[each.table_id].append(each)
        self.tables = evidence.tables(connection, self.by_table)
        self.columns = {each.id: each for table in self.tables.values() for each in table.columns}
        #: Of the closed columns, with the verdicts so far.
        self.labels = {id: Label(label) for id, label in connection.execute(_RAISED)}
        self.code = copies.AppCodeHistory(connection, min(e.schema_mark or 2**62 for e in queued))
        self.verdicts: dict[int, list[LabelVerdict]] = defaultdict(list)
        self.samples: list[tuple[Evidence, samples.ValueSample]] = []
        self.scripts: dict[tuple[int | None, datetime], str] = {}
        self.written: dict[tuple[int, int], set[int] | None] = {}
        #: By attribute, the open ones that it was filled from.
        self.fillings: dict[int, set[int]] = defaultdict(set)
        self.held: dict[int, UnscreenedTable] = {}
        #: The tables whose values could not be compared with one that is locked.
        self.uncompared: set[int] = set()

    def run(self) -> dict[int, UnscreenedTable]:
        self._follow_names()
        for table in self._written_tables():
            with self._holding(table):
                self._look_at_values(table)
        self._follow_statements()
        if self._compare_values():
            self._follow_statements()
        for table in self._written_tables():
            if table.id not in self.held:
                with self._holding(table):
                    self._close(table.id)
        # What was copied by way of a table that is gone is known only through its evidence.
        for table_id in () if self.held else self.by_table.keys() - self.tables.keys():
            self._close(table_id)
        return self.held

    def _written_tables(self) -> list[ScreenedTable]:
        return [self.tables[id] for id in self.by_table if id in self.tables]

    @cached_property
    def reader(self) -> Connection:
        reader = self.exits.enter_context(
            connections.connected(Role.READER, Role.READER, seconds=None)
        )
        reader.execute(f"SET statement_timeout = '{STATEMENT_SECONDS}s'; SET timezone = 'UTC'")
        return reader

    def _lock_timeout(self, table: ScreenedTable | None) -> str:
        is_needed = table and table.is_among(self.needed)
        return f"{lock_waits.TIMEOUT_SECONDS}s" if is_needed else SHORT_WAIT

    def _reader_of(self, table: ScreenedTable | None) -> Connection:
        self.reader.execute(
            "SELECT set_config('lock_timeout', %s, false)", [self._lock_timeout(table)]
        )
        return self.reader

    @contextmanager
    def _holding(self, table: ScreenedTable) -> Iterator[None]:
        """Record a table's error, so that it holds up only those who read that table."""
        try:
            yield
        except errors.LockNotAvailable:
            self.held[table.id] = UnscreenedTable(
                table, "Another transaction has it locked. End that first."
            )
        except psycopg.Error as error:
            # The message could quote a value.
            self.held[table.id] = UnscreenedTable(
                table, f"Reading it failed ({type(error).__name__})."
            )

    def _follow_names(self) -> None:
        """Give a column the label of an earlier one of its name, which likely held the same."""
        named = {
            column.id: each
            for table in self._written_tables()
            for each in self.by_table[table.id]
            if each.operation in ("found", "rename") and not (table.is_trashed or each.is_judged)
            for column in table.columns
            if self._is_about(each, column, table) and not column.decided
        }
        query = "SELECT * FROM bulkhead.labels_of_namesakes(%s::bigint[])"
        for id, label in self.connection.execute(query, [list(named)]) if named else ():
            reason = f"An earlier column of this name was {label}."
            self._add(LabelVerdict(named[id], id, Label(label), reason, overrules=False))

    def _look_at_values(self, table: ScreenedTable) -> None:
        """Run the detector, and keep the samples that are worth comparing."""
        queued = self.by_table[table.id]
        writes = {each.change: each for each in queued if each.writes_rows and each.change}
        recorded = samples.written(self.connection, table.id, writes)
        # A table's first rows, and what a command computes, leave no undo records.
        unrecorded = [
            each
            for each in queued
            if each.operation not in ("create", "copy")
            and not (each.writes_rows and each.change in recorded)
        ]
        new: samples.Values = defaultdict(list)
        for attribute, values in (pair for each in recorded.values() for pair in each.items()):
            new[attribute] += values
        judged = [each for each in table.columns if self._is_open(each.id)]
        is_thin = any(0 < len(new[each.id]) < FEW and not each.decided for each in judged)
        stored = samples.stored(self._reader_of(table), table) if unrecorded or is_thin else {}

        for column in judged:
            about = [each for each in unrecorded if self._is_about(each, column, table)]
            values = new[column.id]
            if (about or values) and not queued[-1].is_judged:
                old = stored.get(column.id, [])
                values = values + old if about or len(values) < FEW else values
                is_renamed = any(each.operation == "rename" for each in about)
                self._detect(queued[-1], table, column, values, is_renamed=is_renamed)

        parts = [(writes[change], values) for change, values in recorded.items()]
        parts += [(each, stored) for each in unrecorded if each.writes_rows][-1:]
        typed = [(each, values) for each, values in parts if self._may_quote(each)]
        self.samples += [
            (each, samples.Quotation(column, values[column.id], each.may_quote))
            for each, values in typed[-FEW:]
            for column in judged
            if values.get(column.id) and not each.is_undo
        ]
        # A masked writer could otherwise test guesses, by seeing which close its column.
        blind = {each.change for each in queued if each.clearance == Label.INTERNAL}
        parts = [(each, values) for each, values in parts if each.change not in blind]
        parts = [(each, values) for each, values in parts if not each.is_undo]
        for column in table.columns:
            own = [(each, values[column.id]) for each, values in parts if values.get(column.id)]
            if len(own) > 1:  # A client may commit each row by itself.
                own = [*own, (own[-1][0], [value for _, values in own for value in values])]
            found = [(each, samples.ValueSample(column, values)) for each, values in own]
            self.samples += [pair for pair in found if pair[1].is_distinctive][-FEW:]

    def _may_quote(self, each: Evidence) -> bool:
        return each.may_quote or (each.is_by_agent and self._has_reveals)

    @cached_property
    def _has_reveals(self) -> bool:
        return any(column.is_revealed for column in self.columns.values())

    def _is_open(self, attribute: int) -> bool:
        return attribute not in self.labels

    def _is_about(self, each: Evidence, column: ScreenedColumn, table: ScreenedTable) -> bool:
        return (
            each.attributes is None or column.id in each.attributes or each.relation_id != table.id
        )

    def _detect(
        self,
        latest: Evidence,
        table: ScreenedTable,
        column: ScreenedColumn,
        values: list[str],
        *,
        is_renamed: bool,
    ) -> None:
        names = [ColumnName.parse(name) for name in column.names]
        if not names or (column.decided and not is_renamed):
            return

        def kind_as(name: ColumnName) -> personal_data.DataKind | None:
            others = [each.name for each in table.columns if each is not column]
            return personal_data.classify(
                name.name, column.type, values, table=name.table.name, neighbours=others
            )

        # What was made as `salary` may have been renamed before it was screened.
        judged = names[::-1] if is_renamed and not column.decided else names[-1:]
        kind = next(filter(None, map(kind_as, judged)), None)
        # A person who judged `note` has not judged `salary`.
        earlier = [name for name in names[:-1] if name.name != column.name]
        if kind and (not column.decided or (earlier and kind not in map(kind_as, earlier))):
            reason = f"It looks like {kind.description}."
            self._add(
                LabelVerdict(latest, column.id, Label.CONFIDENTIAL, reason, (), column.decided)
            )

    def _follow_statements(self) -> None:
        """Find the copies that statements made, in order, since a copy may be copied again."""
        for each in (each for each in self.queued if each.locked and not each.is_judged):
            if each.is_undo and (each.writes_rows or each.operation in ("add", "rewrite")):
                self._follow_undo(each)
                continue
            finder = copies.CopyFinder(each, self._script(each), self.code, self._is_closed)
            for copy in finder.fillings():
                for target in [copy.target] if copy.target else self._written_by(each):
                    if target != copy.source and self._is_open(copy.source):
                        self.fillings[target] |= {copy.source, *self.fillings[copy.source]}
            by_target: dict[int, list[PossibleCopy]] = defaultdict(list)
            for copy in filter(lambda copy: self._source_label(each, copy), set(finder.copies())):
                for target in [copy.target] if copy.target else self._written_by(each):
                    if target != copy.source and not self._is_settled(target, copy):
                        by_target[target].append(copy)
            for target, found in by_target.items():
                self._add(self._verdict_on_copies(each, target, found))

    def _is_closed(self, column: LockedColumn) -> bool:
        return self._label_of(column) is not None

    def _label_of(self, column: LockedColumn) -> Label | None:
        """The higher of its labels then and now, if that is closed."""
        label = highest(column.label, self.labels.get(column.id, Label.PUBLIC))
        return label if label.is_above(Label.INTERNAL) else self._label_if_gone(column)

    def _label_if_gone(self, column: LockedColumn) -> Label | None:
        """A column that was dropped before it was screened can be judged by its name alone."""
        if column.id in self._gone and personal_data.classify(column.name, "text", []):
            return Label.CONFIDENTIAL
        return None

    @cached_property
    def _gone(self) -> set[int]:
        found = (each.attributes or () for each in self.queued if each.operation == "found")
        return {id for attributes in found for id in attributes} - self.columns.keys()

    def _source(self, each: Evidence, attribute: int) -> tuple[str, LockedColumn] | None:
        pairs = ((relation, column) for relation in each.locked for column in relation.columns)
        return next(((r.name_of(c), c) for r, c in pairs if c.id == attribute), None)

    def _source_label(self, each: Evidence, copy: PossibleCopy) -> Label | None:
        if source := self._source(each, copy.source):
            return self._label_of(source[1])
        return Label.UNLABELLED if self.labels else None

    def _is_settled(self, target: int, copy: PossibleCopy) -> bool:
        column = self.columns.get(target)
        return bool(
            column and copy.is_told_once and column.decided and copy.source in column.sources
        )

    def _written_by(self, each: Evidence) -> set[int]:
        """The columns that got new values, less those whose keys bind them to an open column."""
        written = None
        if each.writes_rows and each.change:
            key = each.relation_id, each.change
            if key not in self.written:
                self.written[key] = samples.written_columns(self.connection, *key)
            written = self.written[key]
        if written is None:
            written = {column.id for target in each.targets for column in target.columns}
        bound = (self.columns[id] for id in written if id in self.columns)
        return written - {c.id for c in bound if any(map(self._is_open, c.refers_to))}

    def _follow_undo(self, each: Evidence) -> None:
        """Raise a lowered label again if an undo puts back values from before it was lowered."""
        for column in self.tables[each.table_id].columns if each.table_id in self.tables else ():
            if not (
                column.lowered_at and each.undone_from and column.lowered_at > each.undone_from
            ):
                continue
            if column.lowered_from and column.id in self._written_by(each):
                reason = f"Values from when it was {column.lowered_from} were put back"
                label = _label_of_copy([column.lowered_from], is_plain=False)
                self._add(LabelVerdict(each, column.id, label, f"{reason} by {_change(each)}."))

    def _verdict_on_copies(
        self, each: Evidence, target: int, found: list[PossibleCopy]
    ) -> LabelVerdict:
        labels = [label for copy in found if (label := self._source_label(each, copy))]
        plain = [self._source_label(each, copy) for copy in found if copy.is_plain]
        is_plain = Label.CONFIDENTIAL in plain and each.operation not in ("query", "refresh")
        sources = sorted({copy.source for copy in found})
        names = [source[0] for id in sources if (source := self._source(each, id))]
        what = _listed(names) or "any closed column"
        if each.operation in ("create", "copy"):
            reason = f"It was made like {what}."
        else:
            reason = f"It may hold a copy of {what}, written by {self._described(each)}"
        label = _label_of_copy(labels, is_plain=is_plain and not self._was_decided(target))
        return LabelVerdict(each, target, label, reason, tuple(sources))

    def _was_decided(self, attribute: int) -> bool:
        """Whether a person chose its label. Then it becomes unlabelled, and not confidential."""
        column = self.columns.get(attribute)
        return bool(column and (column.decided or column.label is Label.PUBLIC))

    def _compare_values(self) -> bool:
        """Whether any sample was found in a confidential or restricted column."""
        is_found = False
        secret = [
            (table, column, label)
            for table in self.tables.values()
            for column in table.columns
            if table.is_readable and table.filled
            if (label := self.labels.get(column.id))
            if label.is_above(Label.UNLABELLED) or column.is_revealed
        ]
        # As they are before any match, so that a column is told of all its sources at once.
        locked, labels = set(), dict(self.labels)
        for table, source, label in secret:
            wanted = {
                sample: each
                for each, sample in self.samples
                if sample.may_come_from(source, label)
                and _would_rise(sample.column, labels.get(sample.column.id), source, label)
            }
            found = []
            try:
                if wanted and table.id not in locked:
                    reader = self._reader_of(None)
                    found = list(samples.copied_from(reader, table, source, list(wanted)))
            except psycopg.Error:
                locked.add(table.id)
            if table.id in locked:
                self.uncompared |= {each.table_id for each in wanted.values()}
            for sample in found:
                each, is_found = wanted[sample], True
                name = ColumnName(table.table_name, source.name)
                reason = f"It holds values of {name}, written by {self._described(each)}"
                is_plain = sample.is_whole and not self._was_decided(sample.column.id)
                closed = _label_of_copy([label], is_plain=is_plain)
                self._add(LabelVerdict(each, sample.column.id, closed, reason, (source.id,)))
        return is_found

    def _script(self, each: Evidence) -> str:
        if each.short_statement is not None:
            return each.short_statement
        if (key := (each.change, each.sent_at)) not in self.scripts:
            query = "SELECT statement FROM bulkhead.evidence WHERE id = %s"
            self.scripts[key] = "".join(
                text for (text,) in self.connection.execute(query, [each.id])
            )
        return self.scripts[key]

    def _described(self, each: Evidence) -> str:
        """The change, with the shape of its statement. The agent may read this."""
        names = {target.name for target in each.targets}
        script = statements.split(self._script(each))
        writing = [one for one in script if one.verb in statements.VERBS.get(each.operation, ())]
        chosen = [one for one in writing if one.names & names] or script
        shapes = dict.fromkeys(sql_text.without_values(one.text[:2000]) for one in chosen[:20])
        text = shorten("; ".join(shapes), 500, placeholder=" …")
        through = " through a trigger" if each.caller == "trigger" else ""
        return f"{_change(each)}{through}: {text}" if text else f"{_change(each)}{through}."

    def _add(self, verdict: LabelVerdict) -> None:
        self.verdicts[verdict.evidence.table_id].append(verdict)
        if verdict.label.is_above(self.labels.get(verdict.attribute, Label.INTERNAL)):
            self.labels[verdict.attribute] = verdict.label

    def _close(self, table_id: int) -> None:
        """Apply the verdicts in the transaction that removes their evidence, and so only once."""
        run, ids = self.connection.execute, [each.id for each in self.by_table[table_id]]
        with self.connection.transaction():
            timeout = self._lock_timeout(self.tables.get(table_id))
            passing = "SELECT bulkhead.pass_evidence(%s::bigint[], %s)"
            run("SELECT set_config('lock_timeout', %s, true)", [timeout])
            passed = {id for (id,) in run(passing, [ids, table_id not in self.uncompared])}
            for column in self.tables[table_id].columns if table_id in self.tables else ():
                if sources := self.fillings[column.id]:
                    run("SELECT bulkhead.note_filling(%s, %s::bigint[])", [column.id, [*sources]])
            latest = {
                (each.attribute, each.label, each.sources): each
                for each in self.verdicts[table_id]
                if each.evidence.id in passed
            }
            for each in latest.values():
                facts = [each.label.value, each.reason, list(each.sources), each.overrules]
                run(_CLOSE, [each.attribute, *facts])


def _would_rise(
    column: ScreenedColumn, closed: Label | None, source: ScreenedColumn, label: Label
) -> bool:
    """Whether a match with a source of this label would matter, if the column is `closed` so."""
    is_told = column.decided and source.id in column.sources
    is_higher = closed is None or (label is Label.RESTRICTED and closed is not label)
    return column is not source and is_higher and not is_told


def _label_of_copy(sources: Iterable[Label], *, is_plain: bool) -> Label:
    """Members see unlabelled columns, so a copy of a restricted column is restricted too."""
    if Label.RESTRICTED in sources:
        return Label.RESTRICTED
    return Label.CONFIDENTIAL if is_plain else Label.UNLABELLED


def _change(each: Evidence) -> str:
    return f"change {each.change} ({each.actor}, {timezone.localtime(each.sent_at):%Y-%m-%d %H:%M})"


def _listed(names: list[str]) -> str:
    more = [f"{len(names) - 3} more"] if len(names) > 3 else []
    return " or ".join([*names[:3], *more])


def judge_external(
    table: str, types: Mapping[str, str], values: Mapping[str, list[str]]
) -> dict[str, tuple[Label, str]]:
    """For a table outside PostgreSQL: the columns among `values` to close, with label and why."""
    screening.screen()
    verdicts = {}
    for name, sample in values.items():
        others = [other for other in types if other != name]
        kind = personal_data.classify(name, types[name], sample, table=table, neighbours=others)
        if kind:
            verdicts[name] = Label.CONFIDENTIAL, f"It looks like {kind.description}."
    columns = (
        ScreenedColumn(id=0, name=name, type=types[name], category="", label=Label.INTERNAL)
        for name in values
    )
    found = (samples.ValueSample(column, values[column.name]) for column in columns)
    wanted = [sample for sample in found if sample.is_distinctive]
    with evidence.connected() as connection:
        sources = evidence.tables(connection, ()).values() if wanted else ()
    with connections.reading(seconds=STATEMENT_SECONDS) as reader:
        for source in (each for each in sources if each.is_readable and each.filled):
            for column in (c for c in source.columns if c.label.is_above(Label.UNLABELLED)):
                reason = f"It holds values of {ColumnName(source.table_name, column.name)}."
                for copy in samples.copied_from(reader, source, column, wanted):
                    before = verdicts.get(copy.column.name)
                    if before is None or column.label.is_above(before[0]):
                        verdicts[copy.column.name] = column.label, reason
    return verdicts
