"""What follows when labels rise: the Console takes down what read the columns, and says so.

PostgreSQL records each rise, whoever caused it, since the agent's role can take nothing down.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

from django.conf import settings
from django.db import transaction

from apps.core.hooks import Hook
from apps.core.postgres import Connection
from apps.core.surfaces import Account, Database
from apps.core.text import counted
from apps.tables.catalog import Label
from apps.tables.connections import platform_rows
from apps.tables.names import ColumnName, TableName

#: How many seconds to wait for the Console to act.
PATIENCE = 6
MAX_LISTED = 30

_COLUMNS = "id, names, origin, before::text, label::text, reason, notes"


@dataclass(frozen=True)
class RaisedColumn:
    name: ColumnName
    #: Every name that it has had, this one included.
    names: frozenset[ColumnName]
    #: `Column.identity`, which outlasts renaming.
    identity: int
    before: Label
    #: It may be any label above `before`, such as internal.
    label: Label


#: Called once labels have risen by any route, in the Console's role and in a transaction, and again
#: if that fails. Its notes go to whoever raised the labels and to the admins.
AFTER_LABELS_RAISED = Hook[Callable[[list[RaisedColumn]], list[str]]]("AFTER_LABELS_RAISED")


@dataclass(frozen=True)
class Rise:
    id: int
    names: list[str]
    identity: int
    before: str
    label: str
    #: Why screening raised it. Empty if someone chose to.
    reason: str
    #: What was taken down. None until the Console has acted.
    notes: list[str] | None

    @property
    def column(self) -> RaisedColumn:
        names = [ColumnName.parse(name) for name in self.names]
        labels = Label(self.before), Label(self.label)
        return RaisedColumn(names[-1], frozenset(names), self.identity, *labels)

    def __str__(self) -> str:
        return f"{self.column.name} is now {self.label}. {self.reason}".strip()


def count(connection: Connection) -> tuple[int, bool]:
    """How many there have been, and whether the Console has yet to act on any."""
    query = "SELECT count(*), coalesce(bool_or(notes IS NULL), false) FROM bulkhead.rise"
    total, is_waiting = next(connection.execute(query))
    return total, is_waiting


def latest() -> int:
    """The id of the latest rise, to pass to `since` later."""
    return int(platform_rows("SELECT coalesce(max(id), 0) FROM bulkhead.rise")[0][0])


def since(mark: int, table: TableName | None = None, *, wait: float = PATIENCE) -> list[Rise]:
    """The rises after `mark`, once the Console has acted on them or `wait` seconds have passed."""
    announce()
    deadline = time.monotonic() + wait
    while True:
        found = _select("id > %s ORDER BY id", mark)
        found = [each for each in found if table in (None, each.column.name.table)]
        if all(each.notes is not None for each in found) or time.monotonic() >= deadline:
            return found
        time.sleep(0.1)


def consequences(found: list[Rise]) -> list[str]:
    """What was taken down, for whoever raised the labels."""
    return list(dict.fromkeys(note for each in found for note in each.notes or ()))


def announce() -> None:
    """Act on the rises that nobody has acted on. The agent's processes leave it to the worker."""
    if settings.SURFACE is Account.AGENT:
        return
    with transaction.atomic(using=Database.CONSOLE.alias):
        if not (found := _select("notes IS NULL ORDER BY id FOR UPDATE SKIP LOCKED")):
            return
        columns = [each.column for each in found]
        notes = [note for react in AFTER_LABELS_RAISED for note in react(columns)]
        query = "UPDATE bulkhead.rise SET notes = %s::text[] WHERE id = ANY (%s)"
        platform_rows(query, notes, [each.id for each in found])
        if notes or any(each.reason for each in found):
            _notify(found, notes)


def _notify(found: list[Rise], notes: list[str]) -> None:
    last = list({each.column.name: each for each in found}.values())
    title = f"The labels of {counted(len(last), 'column')} were raised"
    if len(last) == 1:
        title = f"{last[0].column.name} is now {last[0].label}"
    lines = [*notes, *map(str, last[:MAX_LISTED])]
    lines += [f"… and {len(last) - MAX_LISTED} more."] if len(last) > MAX_LISTED else []
    if any(each.reason for each in last):
        lines.append("If a label is too high, lower it on the table's Columns page.")
    from apps.store import notifications  # The operator's process has no models.

    notifications.notify(title, "\n".join(lines), headline="Labels were raised")


def _select(condition: str, *arguments: int) -> list[Rise]:
    query = f"SELECT {_COLUMNS} FROM bulkhead.rise WHERE {condition}"
    return [Rise(*row) for row in platform_rows(query, *arguments)]
