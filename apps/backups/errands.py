"""What the maintenance service does with backups when the Console asks."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from threading import Thread

from apps.backups import activity, checking, creating, ledger, retention, single_table
from apps.backups.ledger import Reason
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.progress import Progress
from apps.tables.names import TableName

logger = logging.getLogger(__name__)


def start_table_restore(
    home: Home, backup: int, table: str, new_name: str, trash_id: int | None = None, *, by: Actor
) -> None:
    """`backup` is its number in the ledger."""
    by.require(StaffRole.ADMIN, "restore a table")
    path, name = ledger.numbered(home, backup).path, TableName.parse(table)
    renamed = TableName.parse(new_name) if new_name else None
    _start(partial(single_table.restore, home, path, name, renamed, by=by, trash_id=trash_id))


def is_undamaged(home: Home, backup: int) -> bool:
    return checking.is_undamaged(home, ledger.numbered(home, backup))


def back_up_and_check(home: Home) -> ledger.Entry:
    entry = creating.create(home, Reason.SCHEDULE)
    # Every member of staff can read why a job failed, and the problems may quote data.
    if not checking.check(home, entry.path).ok:
        raise Refusal(f"{entry.path.name} does not restore in full. The Backups page says why.")
    with activity.refusing(), activity.turn(home):
        retention.prune(home)
    return entry


def start_backup(home: Home) -> None:
    _start(partial(creating.create, home, Reason.CONSOLE))


def start_check(home: Home) -> None:
    _start(partial(checking.check, home, None))


def _start(work: Callable[[Progress], object]) -> None:
    """Return once it is under way, or refuse. The Console follows it in the activity record."""
    begun: Future[None] = Future()

    def report(step: str, done: int, total: int) -> None:
        if not begun.done():
            begun.set_result(None)

    def perform() -> None:
        try:
            work(report)
        except Exception as error:
            if not begun.done():
                begun.set_exception(error)
            logger.warning("%s", error, exc_info=not isinstance(error, Refusal))

    Thread(target=perform, daemon=True).start()
    begun.result()
