from dataclasses import dataclass

from django.dispatch import Signal

from apps.tables.catalog import Label
from apps.tables.names import ColumnName

#: Sent with `change` and `by` once an undo has committed. A receiver may return a note for `by`.
change_undone = Signal()

#: Sent with `columns`, a list of `RaisedColumn`, once their labels have risen by any route. It is
#: sent in the Console's role and in a transaction, and sent again if that fails. A receiver may
#: return a list of notes, which go to whoever raised the labels and to the admins.
labels_raised = Signal()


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
