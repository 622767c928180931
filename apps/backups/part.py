"""Backups' place in the stack."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from threading import Event, Thread
from typing import Any

from apps.backups import checking, creating, ledger, restoring
from apps.backups.databases.scratch import Scratch
from apps.backups.ledger import Reason
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.progress import Progress
from apps.core.surfaces import Account
from apps.stack.drift import Drift
from apps.stack.layout import Place
from apps.stack.parts import Part
from apps.stack.verification import attempts

logger = logging.getLogger(__name__)


class Backups(Part):
    name = "backups"

    def folders(self, home: Home) -> Iterator[Place]:
        yield Place(ledger.shelf(home), Account.OPERATOR, Account.OPERATOR, 0o700)
        yield Place(ledger.records(home), Account.OPERATOR, Account.CONSOLE, 0o750)
        yield Place(Scratch(home.root).socket_dir, Account.DB, Account.DB, 0o700)

    def drift(self, home: Home) -> Iterable[Drift]:
        restoring.refuse_unfinished(home)
        return ()

    def attempts(self, home: Home, account: Account) -> Iterator[attempts.Attempt]:
        if home.isolated:
            yield attempts.on_path(account, "enter", ledger.shelf(home))
            yield attempts.on_path(account, "enter", Scratch(home.root).socket_dir)
            yield attempts.on_path(account, "write", ledger.records(home))

    def verbs(self) -> dict[str, Callable[[Home], Any]]:
        return {
            "backup": _back_up_and_check,
            "start-backup": lambda home: _start(partial(creating.create, home, Reason.CONSOLE)),
            "start-backup-check": lambda home: _start(partial(checking.check, home, None)),
        }


def _back_up_and_check(home: Home) -> ledger.Entry:
    entry = creating.create(home, Reason.SCHEDULE)
    # Every member of staff can read why a job failed, and the problems may quote data.
    if not checking.check(home, entry.path).ok:
        raise Refusal(f"{entry.path.name} does not restore in full. The Backups page says why.")
    return entry


def _start(work: Callable[[Progress], object]) -> None:
    """Return once it is under way. The Console follows it in the activity record."""
    begun = Event()

    def perform() -> None:
        try:
            work(lambda step, done, total: begun.set())
        except Refusal as refusal:
            logger.warning("%s", refusal)
        finally:
            begun.set()

    Thread(target=perform, daemon=True).start()
    begun.wait()
