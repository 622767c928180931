"""Judging what has been written, before a report or a masked reader can read it.

PostgreSQL queues evidence of each write and each new column (sql/1_evidence.sql). This judges it:
with the detector of personal data, by what the statement read, and by comparing values.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import limits, rises
from apps.tables.names import TableName
from apps.tables.screening import evidence
from apps.tables.screening.evidence import ScreeningResult

ATTEMPTS = 5

_BEGIN = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ WRITE; "
    "SELECT bulkhead.rises_if_unscreened({})"
)
_READ = """
    SELECT relation FROM pg_catalog.pg_locks
    WHERE pid = pg_catalog.pg_backend_pid() AND relation = ANY (%s::oid[])
"""


def screen(needed: Collection[str] = (), *, catch_up: bool = False) -> ScreeningResult:
    """Judge all that waits. Refuse if a table whose name is among `needed` cannot be judged now.

    A name may be with its app or without. To `catch_up` is also to compare values with the tables
    that were locked at the time.
    """
    with evidence.connected() as connection:
        outcome = ScreeningResult()
        if ids := evidence.waiting(connection, catch_up=catch_up):
            from apps.tables.screening import screener  # The detector takes a while to load.

            outcome = screener.judge(connection, ids, needed)
        outcome.rises, is_unannounced = rises.count(connection)
    if is_unannounced:
        rises.announce()
    for held in outcome.held:
        if held.table.is_among(needed):
            raise held.refusal()
    return outcome


def notes_since(
    mark: int, table: TableName | None = None, *, by: Actor | None = None, wait: float = 0
) -> list[str]:
    """Screen, and tell a writer what has come of it since `rises.latest()` gave this mark."""
    screen()
    risen = rises.since(mark, table, wait=wait)
    if by and by.is_limited:  # The pages that were taken down may be other apps'.
        own = (each for each in risen if each.reason and by.may_use(each.column.name.table.app))
        return [str(replace(e, reason=limits.label_reason(e.reason, by=by))) for e in own]
    return [*(str(each) for each in risen if each.reason), *rises.consequences(risen)]


@contextmanager
def transaction(connection: Connection, needed: Collection[str]) -> Iterator[None]:
    """A transaction that sees only what has been screened, and the labels that came of that.

    It is rolled back. It can write until the caller says otherwise, for temporary views.
    """
    for _ in range(ATTEMPTS):
        with connection.transaction(force_rollback=True):
            cursor = connection.execute(_BEGIN.format(evidence.is_agent()), prepare=False)
            cursor.nextset()
            (rises_seen,) = next(cursor)
            # The snapshot stays, so what is written from now on cannot keep this reader waiting.
            outcome = ScreeningResult() if rises_seen is None else screen(needed)
            if rises_seen is None or outcome.rises == rises_seen:
                yield
                _require_unread(connection, outcome)
                return
    raise Refusal("Labels kept changing while the tables were being screened. Try again.")


def _require_unread(connection: Connection, outcome: ScreeningResult) -> None:
    """Refuse if the transaction read an unscreened table, which SQL can do without naming it."""
    for held in outcome.held:
        if connection.execute(_READ, [held.table.oids]).rowcount:
            raise held.refusal()
