"""Backups' place in the stack."""

from collections.abc import Iterable, Iterator

from apps.backups import records
from apps.backups.databases.scratch import ScratchCluster
from apps.core import hints
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import checks
from apps.stack.drift import Drift
from apps.stack.layout import ManagedPath
from apps.stack.parts import SafeguardStatus, StackPart


class BackupsPart(StackPart):
    name = "backups"

    def folders(self, home: Home) -> Iterator[ManagedPath]:
        yield ManagedPath(records.archive_folder(home), Account.OPERATOR, Account.OPERATOR, 0o700)
        yield ManagedPath(records.index_folder(home), Account.OPERATOR, Account.CONSOLE, 0o750)
        yield ManagedPath(ScratchCluster(home.root).socket_dir, Account.DB, Account.DB, 0o700)

    def drift(self, home: Home) -> Iterable[Drift]:
        records.refuse_unfinished_restore(home)
        return ()

    def attempts(self, home: Home, account: Account) -> Iterator[checks.AccessAttempt]:
        if home.isolated:
            yield checks.on_path(account, "enter", records.archive_folder(home))
            yield checks.on_path(account, "enter", ScratchCluster(home.root).socket_dir)
            yield checks.on_path(account, "write", records.index_folder(home))

    def safeguards(self, home: Home) -> Iterator[SafeguardStatus]:
        if last := next(iter(records.listing(home)), None):
            lacks = f" It lacks {last.lacks}." if last.missing else ""
            yield SafeguardStatus(
                "backup", last.status, last.created_at, f"{last.path.name}.{lacks}"
            )
        else:
            yield SafeguardStatus(
                "backup", "none", None, f"{hints.command('backup create')} makes one now."
            )
