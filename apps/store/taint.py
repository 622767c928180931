"""The highest label that a conversation has read.

Each label is a key of its own in a namespace that is only added to, so the highest only rises.
"""

from collections.abc import Iterator
from typing import Literal, get_args

from apps.store.namespaces import Namespace
from apps.store.provider import StorageProvider
from apps.store.records import Record, SessionId

Label = Literal["public", "internal", "confidential", "restricted"]
LABELS: tuple[Label, ...] = get_args(Label)


class TaintMark(Record):
    session: SessionId
    label: Label

    @property
    def key(self) -> str:
        return f"{Namespace.TAINT}{self.session}:{self.label}"


def mark(store: StorageProvider, session: SessionId, label: Label) -> None:
    TaintMark(session=session, label=label).add(store)


def highest(store: StorageProvider, session: SessionId) -> Label:
    """Only the keys count, so that a damaged value cannot lower it."""
    marked = {key.rpartition(":")[2] for key in store.keys(f"{Namespace.TAINT}{session}:")}
    return next((label for label in reversed(LABELS) if label in marked), LABELS[0])


def session_state(store: StorageProvider, mark: str) -> Iterator[tuple[str, str]]:
    """For `taint:ID` or `taint:ID:…`, what there is at `sessions:ID` and under `sessions:ID:`."""
    session = Namespace.SESSIONS + mark.split(":")[1]
    yield from store.get_many([session]).items()
    yield from store.items(f"{session}:")
