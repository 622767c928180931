"""What surrounds the first migration by a new release: a backup before, and `verify` after."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.hooks import Hook
from apps.core.progress import Progress
from apps.stack import releases
from apps.stack.releases import Upgrade
from apps.stack.verification.report import verify

#: What `up` calls before a new release migrates the data.
BACKUP_BEFORE_UPGRADE = Hook[Callable[[Home, str, Progress], Any]]("BACKUP_BEFORE_UPGRADE")


def is_due(home: Home) -> bool:
    data = releases.of_data(home)
    return data is not None and releases.of_code().is_ahead_of(data)


@contextmanager
def guarded(home: Home, progress: Progress) -> Iterator[Upgrade | None]:
    """Surround provisioning. An upgrade that failed is taken up again, with its first backup."""
    data = releases.of_data(home)
    upgrade = data.upgrade if data else None
    if data and is_due(home):
        (back_up,) = BACKUP_BEFORE_UPGRADE
        backup = back_up(home, data.version, progress)
        upgrade = upgrade or Upgrade(from_version=data.version, backup=backup.path)
        # Before migrating, so that the old release refuses data that is half migrated.
        releases.record(home, upgrade)
    try:
        yield upgrade
    except Refusal as refusal:
        if upgrade is None:
            raise
        raise _unfinished(upgrade, str(refusal)) from refusal


def finish(home: Home, upgrade: Upgrade, progress: Progress) -> None:
    progress("Verifying", 0, 0)
    if failed := [f"{each.name}: {each.detail}" for each in verify(home).checks if not each.ok]:
        raise _unfinished(upgrade, "\n".join(["It is running, but `verify` failed.", *failed]))
    releases.record(home)


def _unfinished(upgrade: Upgrade, cause: str) -> Refusal:
    return Refusal(
        f"The upgrade is not finished. {cause}\nPut that right and run `bulkhead up` again, or "
        f"go back to {upgrade.from_version} by restoring {upgrade.backup} with that release."
    )
