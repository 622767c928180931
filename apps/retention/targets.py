"""What a policy can clean, and the bridge's tables. Other apps add theirs by a hook."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches
from enum import Enum, auto
from typing import Any

from django.db.models import QuerySet
from pydantic import BaseModel

from apps.bridge.models import Comment, CommentStatus, VisitSignal
from apps.core.actors import SCHEDULER, Actor
from apps.core.errors import InvalidInput, NotFound, Outdated, Refusal
from apps.core.hooks import Hook
from apps.core.progress import Progress
from apps.tables.catalog import Label

BATCH_ROWS = 5_000

#: For an app that reads the signals. It is given the cutoff, and may refuse.
BEFORE_DELETING_SIGNALS = Hook[Callable[[str], None]]("BEFORE_DELETING_SIGNALS")


class TimeKind(Enum):
    DATE = auto()
    #: A time with no zone, which is taken to be in the policy's.
    LOCAL_TIME = auto()
    MOMENT = auto()
    #: A whole number that rises, such as an id. It tells the newest rows, but not their age.
    COUNTER = auto()


@dataclass(frozen=True)
class TimeColumn:
    name: str
    kind: TimeKind
    label: Label = Label.INTERNAL
    #: As in `catalog.Column`, for an app table.
    id: int | None = None
    identity: int | None = None

    def literal(self, moment: datetime) -> str:
        """The moment as text that the column's type reads."""
        if self.kind is TimeKind.DATE:
            return moment.date().isoformat()
        value = moment if self.kind is TimeKind.MOMENT else moment.replace(tzinfo=None)
        return value.isoformat(" ")


class Forecast(BaseModel, frozen=True, defer_build=True):
    """What a run would do. Each dictionary counts rows by table."""

    #: How many rows the policy's own table has.
    total: int
    deleted: dict[str, int]
    #: Rows that stay, but whose reference to a deleted row is cleared.
    detached: dict[str, int] = {}
    #: Rows that stay, and whose foreign key forbids deleting what they refer to.
    blocking: dict[str, int] = {}

    def exceeds(self, shown: "Forecast") -> bool:
        """Whether it deletes or detaches more rows of any table than `shown` does."""
        pairs = ((self.deleted, shown.deleted), (self.detached, shown.detached))
        return any(rows > then.get(name, 0) for now, then in pairs for name, rows in now.items())


@dataclass(frozen=True)
class Deletion:
    """What a run asks of its target: delete the rows whose `column` is before `cutoff`."""

    column: str
    cutoff: str
    by: Actor
    summary: str
    progress: Progress
    expected: int
    #: Someone agreed to the `expected` rows, so no more may go.
    is_limited: bool
    #: The change of an interrupted run, to go on with.
    change: int | None
    #: To be called with the change's id before any row is deleted.
    on_change: Callable[[int], None]
    #: From `cascade_ids`: the tables of whose rows no undo copy is kept.
    forget: Sequence[int]

    def require_allowed(self, rows: int) -> None:
        """Call it with the run's total so far, before the last of those rows are gone for good."""
        if self.is_limited and rows > self.expected:
            raise Outdated("More rows became old during the run than were shown, so it stopped.")


class CleanupTarget(ABC):
    #: Such as crm.runs.
    name: str
    #: `catalog.Table.id`, for an app table.
    id: int | None = None
    #: Only an app table has one. The rest is for those who may use every app.
    app: str | None = None
    #: Other names that a sentence may use.
    aliases: Sequence[str] = ()
    columns: Sequence[TimeColumn]
    has_undo = False

    def column(self, name: str) -> TimeColumn:
        matches = [each for each in self.columns if each.name == name] or [
            each for each in self.columns if each.name.lower() == name.lower()
        ]
        if len(matches) != 1:
            choices = ", ".join(each.name for each in self.columns) or "none"
            message = f"{self.name} has no time column {name}. It has {choices}."
            raise InvalidInput(message, field="column")
        return matches[0]

    @abstractmethod
    def nth_newest(self, column: str, n: int) -> str | None:
        """That row's value as a cutoff, or None if there are fewer rows."""

    @abstractmethod
    def forecast(self, column: str, cutoff: str | None) -> Forecast:
        """Count, and change nothing. With no cutoff, nothing would be deleted."""

    @abstractmethod
    def delete(self, deletion: Deletion) -> dict[str, int]:
        """Delete in short batches, and count by table. It must be safe to run again."""

    def cascade_ids(self) -> list[int]:
        """Ids, which outlast renaming, of this table and those that its deletions cascade to."""
        return []

    def is_open_to(self, by: Actor) -> bool:
        """Whether they may use every table that a deletion counts or changes."""
        return not by.is_limited


class BridgeRows(CleanupTarget):
    """What visitors left in console_site_db. Undo does not reach there."""

    def __init__(self, name: str, aliases: Sequence[str], rows: QuerySet[Any], column: str) -> None:
        self.name, self.aliases, self.rows = name, aliases, rows
        self.columns = [TimeColumn(column, TimeKind.MOMENT)]

    def nth_newest(self, column: str, n: int) -> str | None:
        times = self.rows.order_by(f"-{column}").values_list(column, flat=True)
        return next((moment.isoformat(" ") for moment in times[n - 1 : n]), None)

    def forecast(self, column: str, cutoff: str | None) -> Forecast:
        old = self._before(column, cutoff).count() if cutoff else 0
        return Forecast(total=self.rows.count(), deleted={self.name: old})

    def delete(self, deletion: Deletion) -> dict[str, int]:
        old, deleted = self._before(deletion.column, deletion.cutoff).order_by("pk").values("pk"), 0
        while size := min(BATCH_ROWS, deletion.expected - deleted):
            if not (rows := self.rows.filter(pk__in=old[:size]).delete()[0]):
                break
            deleted += rows
            deletion.progress("Deleting", deleted, deletion.expected)
        return {self.name: deleted}

    def _before(self, column: str, cutoff: str) -> QuerySet[Any]:
        return self.rows.filter(**{f"{column}__lt": cutoff})


class SignalRows(BridgeRows):
    def delete(self, deletion: Deletion) -> dict[str, int]:
        for reader in BEFORE_DELETING_SIGNALS:
            reader(deletion.cutoff)
        return super().delete(deletion)


def bridge_tables() -> Iterator[CleanupTarget]:
    names = ["signals", "bridge.signals", "analytics.signals"]
    yield SignalRows("bridge:signals", names, VisitSignal.objects.all(), "occurred_at")
    rejected = Comment.objects.filter(status=CommentStatus.REJECTED)
    names = ["rejected entries", "rejected comments", "rejected_entries", "bridge.rejected_entries"]
    yield BridgeRows("bridge:rejected_entries", names, rejected, "created_at")


CLEANUP_TARGETS = Hook[Callable[[], Iterable[CleanupTarget]]]("CLEANUP_TARGETS")


def all_targets(by: Actor = SCHEDULER) -> list[CleanupTarget]:
    found = (target for source in CLEANUP_TARGETS for target in source())
    return [each for each in found if by.apps is None or each.app in by.apps]


def named(name: str, by: Actor = SCHEDULER) -> list[CleanupTarget]:
    targets = all_targets(by)
    return [each for each in targets if each.name == name] or [
        each for each in targets if name.lower() in map(str.lower, (each.name, *each.aliases))
    ]


def find(name: str, by: Actor = SCHEDULER) -> CleanupTarget:
    """By its whole name, or by a short one that only it has."""
    matches = named(name, by)
    if len(matches) > 1:
        raise Refusal(f"{name} could be {' or '.join(each.name for each in matches)}. Say which.")
    if matches:
        return matches[0]
    if "audit" in name.lower():
        raise NotFound(f"There is no table {name}, and no policy can clean the audit log.")
    names = [each.name for each in all_targets(by)]
    nearest = get_close_matches(name, names, 10, cutoff=0)
    raise NotFound(f"There is no table {name}. A policy can clean {', '.join(nearest)}.")
