"""Taking a change back. An undo is a change itself, so it can be undone too."""

from dataclasses import dataclass

from psycopg import errors

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.wording import counted
from apps.tables import history, screening, sessions
from apps.tables.signals import change_undone
from apps.tables.undo import rows, whole_tables
from apps.tables.undo.plan import Conflict

__all__ = ["Conflict", "Undone", "undo"]


@dataclass(frozen=True)
class Undone:
    #: How many rows are as they were before the change.
    restored: int
    tables: dict[str, int]
    #: How many rows were left alone because they have changed since, and the first of them.
    skipped: int
    conflicts: list[Conflict]
    notes: list[str]
    change: int

    @property
    def summary(self) -> str:
        skipped = (
            f" {self.skipped:,} had changed since, and were left alone." if self.skipped else ""
        )
        return f"Undone: {counted(self.restored, 'row')}.{skipped}"


def undo(change_id: int, *, by: Actor) -> Undone:
    screening.screen()  # The keys of conflicting rows are named only where they are open.
    with sessions.reading() as connection:
        _require_undoable(history.change(connection, change_id))
    try:
        with sessions.changing(by, f"Undo change {change_id}", undoes=change_id) as change:
            # Tables come back before their rows, and go away before rows that they refer to.
            moved = whole_tables.reverse(change, change_id)
            reversal = rows.reverse(change, change_id)
            tables = moved.tables | reversal.tables
            if reversal.skipped and not tables:
                raise Refusal(
                    f"Nothing was undone: every row of change {change_id} has changed since. "
                    f"{reversal.conflicts[0]} Undo the later change first."
                )
    except sessions.QueryFailed as failure:
        if isinstance(failure.error, errors.IntegrityError | errors.DataError):
            raise Refusal(
                f"Change {change_id} no longer fits the data, so nothing was undone: {failure} "
                "Undo the later changes first."
            ) from failure
        if isinstance(failure.error, errors.DependentObjectsStillExist):
            raise Refusal(
                f"Nothing was undone, because a table would have to go to the trash: {failure}"
            ) from failure
        raise
    restored = sum(tables.values())
    notes = moved.notes + [
        note for _, note in change_undone.send(None, change=change_id, by=by) if note
    ]
    return Undone(restored, tables, reversal.skipped, reversal.conflicts, notes, change.id)


def _require_undoable(past: history.PastChange) -> None:
    if past.erased:
        raise Refusal(f"What change {past.id} removed has been erased for good.")
    if past.undone_by:
        raise Refusal(f"Change {past.id} has been undone already, by change {past.undone_by}.")
    if not past.effects:
        raise Refusal(
            f"Change {past.id} changed no row and moved no table: there is nothing to undo."
        )
