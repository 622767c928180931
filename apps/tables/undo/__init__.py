"""Taking changes back. An undo is a change itself, so it can be undone too."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import groupby

import psycopg
from psycopg import errors

from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import InvalidInput, Refusal
from apps.core.hooks import Hook
from apps.core.postgres import Connection
from apps.core.text import counted
from apps.tables import connections, history, masks, objects, schema_restore, screening
from apps.tables.history import HistoryPoint
from apps.tables.masks import exposure
from apps.tables.masks.exposure import Exposure
from apps.tables.undo import phases, rewinds, rows
from apps.tables.undo.plan import Conflict, StatementRange

_STATEMENTS = "SELECT DISTINCT statement FROM bulkhead.chunk WHERE change_id = %s"
_ONLY_ROWS = """
    SELECT min(statement), max(statement) FROM bulkhead.chunk
    JOIN bulkhead.change c ON c.id = change_id AND has_alterations WHERE c.id = %s
    HAVING bool_and(relation_id <> ALL (%s::bigint[]))
"""
_REMAINS = "SELECT id FROM bulkhead.reversal WHERE (undo_id, change_id) = (%s, %s)"
_FINISH = """
    SELECT bulkhead.finish_undo({}, ARRAY(
        SELECT ROW(l.*)::bulkhead.leftover FROM pg_temp.left_alone l));
    TRUNCATE pg_temp.left_alone
"""
_ALTERED_SINCE = """
    SELECT position, ARRAY(SELECT object_id FROM bulkhead.alteration WHERE phase > position)
    FROM bulkhead.position_of(%s) AS position
"""
_UNRECORDED = """
    SELECT has_alterations, ARRAY(
        SELECT DISTINCT command || ' ' || object FROM bulkhead.schema_change
        WHERE change_id = c.id AND command !~ '^(TRASH|RESTORE|CREATE (SCHEMA|SEQUENCE)|LABEL)$'
          AND object NOT IN (SELECT name FROM bulkhead.step WHERE change_id = c.id)
          AND object !~ '_copy_\\d+$')
    FROM bulkhead.change c WHERE id = %s
"""
#: These are about the change that is being undone. Any other is about the server.
_UNDO_ERRORS = (
    psycopg.IntegrityError,
    psycopg.DataError,
    psycopg.ProgrammingError,
    psycopg.NotSupportedError,
    errors.DependentObjectsStillExist,
    errors.ObjectNotInPrerequisiteState,
)


#: Called as `(change, by=)` once an undo has committed. It may return a note for `by`.
AFTER_UNDO = Hook[Callable[..., str | None]]("AFTER_UNDO")


@dataclass
class Undone:
    change: int
    #: The changes that were taken back, newest first.
    changes: list[int] = field(default_factory=list)
    #: How many rows are as they were before.
    restored: int = 0
    tables: dict[str, int] = field(default_factory=dict)
    #: How many tables, columns, views and so on are, not counting the parts of each.
    objects: int = 0
    #: How many rows were left alone, wholly or in some cells, and the first of them.
    skipped: int = 0
    conflicts: list[Conflict] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        done = [counted(self.restored, "row")] * bool(self.restored or not self.objects)
        done += [f"{counted(self.objects, 'change')} of the schema"] * bool(self.objects)
        if self.skipped:
            return (
                f"Partly undone: {' and '.join(done)}. {self.skipped:,} had changed since, and "
                f"that was left alone. Undoing change {self.changes[0]} again tries only those."
            )
        which = f" {counted(len(self.changes), 'change')}" if len(self.changes) > 1 else ""
        return f"Undone{which}: {' and '.join(done)}."

    @property
    def forecast(self) -> str:
        """What is about to happen, for a preview."""
        which = (
            f"{len(self.changes):,} changes" if self.changes[1:] else f"change {self.changes[0]}"
        )
        left = f", but leaves {counted(self.skipped, 'row')} alone, wholly or in part"
        return f"This takes back {which}{left * bool(self.skipped)}."

    def add(self, tables: dict[str, int], notes: Iterable[str] = ()) -> None:
        self.notes += notes
        self.restored += sum(tables.values())
        totals = Counter(self.tables)
        totals.update(tables)
        self.tables = dict(totals)


@action("change tables", role=StaffRole.MEMBER, limited=True)
def undo(change_id: int, *, by: Actor) -> Undone:
    """Put back all that has not changed since. What has is left alone, and can be undone later."""
    with connections.reading() as connection:
        history.change(connection, change_id, by=by)
    return _take_back(f"Undo change {change_id}", lambda _: [change_id], by=by, may_skip=True)


@action("change tables", role=StaffRole.MEMBER, limited=True)
def rewind(
    app: str | None = None,
    to: int | None = None,
    at: datetime | None = None,
    conversation: str | None = None,
    *,
    by: Actor,
    only: Collection[int] = (),
) -> Undone:
    """Take back many changes as one, all or none: an app's since a point, or a conversation's.

    `only` picks some of a conversation's.
    """
    if app:
        by.require_app(app)
    match app, to, at, conversation:
        case None, None, None, str():
            choose = partial(rewinds.changes_in, conversation, only)
            summary = f"Rewind {'part of ' * bool(only)}the conversation {conversation}"
            return _take_back(summary, choose, by=by)
        case str(), int(), None, None:
            point = rewinds.RewindPoint.after_change(app, to)
        case str(), None, datetime(), None:
            point = rewinds.RewindPoint.at_time(app, at)
        case _:
            points = f"{hints.option('to')} or {hints.option('at')}"
            raise InvalidInput(
                f"Give an app with {points}, or only {hints.option('conversation')}."
            )
    choose = partial(rewinds.changes_since, point)
    sparing = partial(rewinds.other_apps_tables, point)
    return _take_back(f"Rewind {app} to {point.name}", choose, by=by, sparing=sparing)


def _take_back(
    summary: str,
    choose: Callable[[Connection], list[int]],
    *,
    by: Actor,
    may_skip: bool = False,
    sparing: Callable[[Connection], Collection[int]] = lambda _: (),
) -> Undone:
    """Undo the chosen changes in their order, as one change. `sparing` gives tables to leave."""
    screening.screen()  # The keys of conflicting rows are named only where they are open.
    with connections.changing(by, summary) as change:
        connection, done = change.connection, Undone(change.id)
        change.reports.append(done)
        schema_restore.pin_settings(connection)
        connection.execute("CREATE TEMP TABLE left_alone (LIKE bulkhead.leftover)")
        connection.execute("ALTER TABLE pg_temp.left_alone ALTER reversal_id DROP NOT NULL")
        spared = sparing(connection)
        waiting: list[StatementRange] = []
        for change_id in choose(connection):
            connection.execute("SELECT bulkhead.begin_undo(%s)", [change_id])
            past = history.change(connection, change_id, by=by)
            if past.undone_by and not may_skip:
                continue  # Its undo had nothing to write, and so is not among those chosen.
            _require_undoable(past)
            run = None if may_skip else _as_one_run(change, past, spared)
            if run is None:
                _reverse_together(change, waiting, done)
            with _refusing(change, change_id), _checking_exposure(change, past):
                if run is None:
                    _reverse(change, past, done, may_skip, spared)
                connection.execute(_FINISH.format(change_id))
            waiting = [*waiting, run] if run else []
            done.changes.append(change_id)
        _reverse_together(change, waiting, done)
    for change_id in done.changes:
        done.notes += [note for react in AFTER_UNDO if (note := react(change_id, by=by))]
    return done


def _as_one_run(
    change: connections.OpenChange, past: history.PastChange, spared: Collection[int]
) -> StatementRange | None:
    """The change's statements as one range, if it wrote only rows and all are to go back."""
    found = change.connection.execute(_ONLY_ROWS, [past.id, list(spared)]).fetchone()
    if found is None or past.alters_schema or past.partly_undone_by:
        return None
    first, last = found
    return StatementRange([past.id], first, last, HistoryPoint(past.id, last, change.id))


def _reverse_together(
    change: connections.OpenChange, runs: list[StatementRange], done: Undone
) -> None:
    """Undo the ranges, given newest first, as one. That is far quicker, but may fail."""
    if runs[1:]:
        changes = [id for run in runs for id in run.changes]
        whole = StatementRange(
            changes, min(run.first for run in runs), runs[0].last, runs[-1].since
        )
        with suppress(Refusal):
            _reverse_whole(change, whole, done)
            return
    for run in runs:
        _reverse_whole(change, run, done)


def _reverse_whole(change: connections.OpenChange, run: StatementRange, done: Undone) -> None:
    with _refusing(change, run.changes[0]):
        reversal = rows.reverse(change, run)
        if reversal.skipped:
            raise reversal.refusal()
    done.add(reversal.tables)


def _reverse(
    change: connections.OpenChange,
    past: history.PastChange,
    done: Undone,
    may_skip: bool,
    spared: Collection[int],
) -> None:
    """Undo one change, by walking its phases and its ranges of statements backwards."""
    connection = change.connection
    _reverse_unrecorded(change, past, done, may_skip)
    by_phase = defaultdict(list)
    for each in objects.alterations_in(connection, [past.id]):
        by_phase[each.phase].append(each)
    # A TRUNCATE restarts sequences among its tables, whose rows must all come back at once.
    dividing = {n for n, some in by_phase.items() if any(e.changed != {"position"} for e in some)}
    remains = connection.execute(_REMAINS, [past.partly_undone_by, past.id]).fetchone()
    places = [*by_phase, *(place for (place,) in connection.execute(_STATEMENTS, [past.id]))]
    for _, group in groupby(sorted(places, reverse=True), dividing.__contains__):
        found = list(group)
        for phase in filter(by_phase.__contains__, found):
            outcome = phases.reverse(
                change, HistoryPoint(past.id, phase, change.id), by_phase[phase]
            )
            done.add(outcome.tables, outcome.notes)
        if statements := [place for place in found if place not in by_phase]:
            end = HistoryPoint(past.id, statements[0], change.id)
            run = StatementRange(
                [past.id], statements[-1], statements[0], end, remains and remains[0]
            )
            reversal = rows.reverse(change, run, spared)
            done.add(reversal.tables)
            done.skipped, done.conflicts = reversal.skipped, reversal.conflicts
            # What was left alone would not fit the schema that the change had found.
            if reversal.skipped and (dividing or not may_skip or not done.tables):
                raise reversal.refusal()
    done.objects += sum(bool(effect.object) for effect in past.effects)


def _reverse_unrecorded(
    change: connections.OpenChange, past: history.PastChange, done: Undone, may_skip: bool
) -> None:
    """For a change of release 0.1.0, which recorded no schemas: move its whole tables back."""
    has_alterations, commands = next(change.connection.execute(_UNRECORDED, [past.id]))
    if has_alterations or past.partly_undone_by:
        return
    if commands and not may_skip:
        raise Refusal(f"It is from before schema changes were recorded: {commands[0]}.")
    moved = phases.reverse_whole_tables(change, past.id)
    stays = [f"{each} stays, since it is from before those were recorded." for each in commands]
    done.add(moved.tables, moved.notes + stays)


@contextmanager
def _checking_exposure(change: connections.OpenChange, past: history.PastChange) -> Iterator[None]:
    """Refuse an undo that is out of order and lets old code see columns masked from its author."""
    connection = change.connection
    is_needed = past.alters_schema and not masks.sees_everything(change.by)
    if is_needed:
        position, since = next(connection.execute(_ALTERED_SINCE, [past.id]))
        moment = HistoryPoint(past.id, position, change.id)
        is_needed = bool(history.altered_since(connection, moment, since))
    known = exposure.fingerprints(Exposure.load(connection, change.by)) if is_needed else {}
    yield
    if is_needed:
        now = Exposure.load(connection, change.by)
        for fingerprint, each in exposure.fingerprints(now).items():
            is_altered = fingerprint not in known and fingerprint[:3] in {old[:3] for old in known}
            if is_altered and (seen := now.seen_by_definition(each)):
                raise exposure.would_expose(f"The {each.kind} {each.name}", seen)


@contextmanager
def _refusing(change: connections.OpenChange, change_id: int) -> Iterator[None]:
    """Turn an error into a refusal, in a savepoint, so that masked values can be left out of it."""

    def obstacle(why: object) -> Refusal:
        reason = f"{change_id} cannot be taken back now. {why}"
        message = f"Nothing was undone, because change {reason}"
        return Refusal(message, code="cannot_undo", reason=f"Change {reason}")

    try:
        with change.connection.transaction():
            change.connection.execute("SET CONSTRAINTS ALL DEFERRED")
            yield
            change.connection.execute("SET CONSTRAINTS ALL IMMEDIATE")
    except Refusal as refusal:
        raise obstacle(refusal) from refusal
    except errors.RaiseException as error:
        raise obstacle(error.diag.message_primary) from error
    except _UNDO_ERRORS as error:
        if isinstance(error, errors.InsufficientPrivilege):
            raise
        said = exposure.explain(change.connection, error, by=change.by)
        raise obstacle(f"{said} If a later change is why, undo that first.") from None


def _require_undoable(past: history.PastChange) -> None:
    if past.is_thinned:
        raise Refusal(
            f"Change {past.id} is one of many that rebuilt a table, and what it replaced is no "
            "longer kept. The first of each day and the latest are."
        )
    if past.erased:
        raise Refusal(f"What change {past.id} removed has been erased for good.")
    if past.undone_by:
        raise Refusal(f"Change {past.id} has been undone already, by change {past.undone_by}.")
    if not past.can_be_undone:
        raise Refusal(f"Change {past.id} changed no row and no schema: there is nothing to undo.")
