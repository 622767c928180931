from django.dispatch import Signal

#: Sent with `change` and `by` once an undo has committed. A receiver may return a note for `by`.
change_undone = Signal()
