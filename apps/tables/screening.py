"""Judging what has been written, before a report or a masked reader can read it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from apps.core.postgres import Connection


def screen(needed: Collection[str] = ()) -> None:
    """Judge all that waits. Refuse if a table whose name is among `needed` cannot be judged now."""


@contextmanager
def transaction(connection: Connection, needed: Collection[str]) -> Iterator[None]:
    """A transaction that sees only what has been screened, and the labels that came of that.

    It is rolled back. It can write until the caller says otherwise, for temporary views.
    """
    with connection.transaction(force_rollback=True):
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ WRITE")
        yield
