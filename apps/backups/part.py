"""Backups' place in the stack."""

from collections.abc import Iterable, Iterator

from apps.backups import ledger, restoring
from apps.backups.databases.scratch import Scratch
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import checks
from apps.stack.drift import Drift
from apps.stack.layout import ManagedPath
from apps.stack.parts import SafeguardStatus, StackPart


class Backups(StackPart):
    name = "backups"

    def folders(self, home: Home) -> Iterator[ManagedPath]:
        yield ManagedPath(ledger.shelf(home), Account.OPERATOR, Account.OPERATOR, 0o700)
        yield ManagedPath(ledger.records(home), Account.OPERATOR, Account.CONSOLE, 0o750)
        yield ManagedPath(Scratch(home.root).socket_dir, Account.DB, Account.DB, 0o700)

    def drift(self, home: Home) -> Iterable[Drift]:
        restoring.refuse_unfinished(home)
        return ()

    def attempts(self, home: Home, account: Account) -> Iterator[checks.AccessAttempt]:
        if home.isolated:
            yield checks.on_path(account, "enter", ledger.shelf(home))
            yield checks.on_path(account, "enter", Scratch(home.root).socket_dir)
            yield checks.on_path(account, "write", ledger.records(home))

    def safeguards(self, home: Home) -> Iterator[SafeguardStatus]:
        if last := next(iter(ledger.listing(home)), None):
            lacks = f" It lacks {last.lacks}." if last.missing else ""
            yield SafeguardStatus(
                "backup", last.status, last.created_at, f"{last.path.name}.{lacks}"
            )
        else:
            yield SafeguardStatus("backup", "none", None, "`bulkhead backup create` makes one now.")
