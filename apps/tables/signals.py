from collections.abc import Callable
from dataclasses import dataclass

from apps.core.hooks import Hook
from apps.tables.catalog import Label
from apps.tables.names import ColumnName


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


#: Called as `(change, by=)` once an undo has committed. It may return a note for `by`.
AFTER_UNDO = Hook[Callable[..., str | None]]("AFTER_UNDO")
#: Called once labels have risen by any route, in the Console's role and in a transaction, and again
#: if that fails. Its notes go to whoever raised the labels and to the admins.
AFTER_LABELS_RAISED = Hook[Callable[[list[RaisedColumn]], list[str]]]("AFTER_LABELS_RAISED")
