"""Which backups are kept: the last ten, one a day for a week, and one a week for a month."""

import shutil
from collections.abc import Callable, Hashable
from datetime import timedelta

from apps.backups import records
from apps.backups.records import BackupRecord
from apps.core.home import Home

LATEST_KEPT = 10
DAYS_KEPT = 7
MONTH = timedelta(days=31)


def prune(home: Home) -> None:
    """Delete the surplus in the installation's own folder. A file elsewhere is only forgotten.

    The caller holds `records.lock`.
    """
    known, folder = records.load(home), records.archive_folder(home)
    ours = [each for each in known if each.path.parent == folder and each.path.exists()]
    elsewhere = [each for each in known if each.path.parent != folder]
    # Backups may take half of the room that there would be without them.
    room = (shutil.disk_usage(folder).free + _size(ours)) // 2
    kept = fit(select(ours), room)
    for entry in ours:
        if entry not in kept:
            entry.path.unlink()
    records.save_all(home, kept + select(elsewhere))


def select(entries: list[BackupRecord]) -> list[BackupRecord]:
    """Those to keep. Here and below, lists have the newest first.

    The good ones are also thinned out among themselves, so that no worse one takes their place.
    """
    passed = [each for each in entries if each.passed]
    whole = [each for each in passed if not each.missing]
    kept = [*_essential(entries), *_thinned(entries), *_thinned(passed), *_thinned(whole)]
    for entry in passed:
        if _has_last_copy(entry, kept):
            kept.append(entry)
    return [each for each in entries if each in kept]


def fit(entries: list[BackupRecord], room: int) -> list[BackupRecord]:
    """Thin out further until they take at most `room` bytes, or only the essential are left."""
    kept, essential = list(entries), _essential(entries)
    passed = [each for each in entries if each.passed]
    weekly = _weekly(passed)
    for entry in sorted(entries, key=lambda each: (each.passed, each in weekly, each.created_at)):
        if _size(kept) <= room or (entry.passed and not entries[0].passed):
            break
        if entry not in (*essential, *passed[-1:]) and not _has_last_copy(entry, kept):
            kept.remove(entry)
    return kept


def _essential(entries: list[BackupRecord]) -> list[BackupRecord]:
    """The pinned ones, and the newest of each quality."""
    whole = [each for each in entries if not each.missing]
    good = [[each for each in some if each.passed] for some in (entries, whole)]
    newest = [some[0] for some in (entries, whole, *good) if some]
    return [*newest, *(each for each in entries if each.pinned)]


def _thinned(entries: list[BackupRecord]) -> list[BackupRecord]:
    daily = _first_of_each(entries, lambda each: each.created_at.date())
    return [*entries[:LATEST_KEPT], *daily[:DAYS_KEPT], *_weekly(entries)]


def _weekly(entries: list[BackupRecord]) -> list[BackupRecord]:
    """The first of each week, back to one that is a month older than the newest."""
    weekly = []
    for entry in _first_of_each(entries, lambda each: each.created_at.isocalendar()[:2]):
        weekly.append(entry)
        if entries[0].created_at - entry.created_at >= MONTH:
            break
    return weekly


def _first_of_each(
    entries: list[BackupRecord], period: Callable[[BackupRecord], Hashable]
) -> list[BackupRecord]:
    return list({period(each): each for each in entries}.values())


def _has_last_copy(entry: BackupRecord, kept: list[BackupRecord]) -> bool:
    """Whether it is less than a month old, and alone holds a table that was in the trash."""
    others = (each.trash_ids for each in kept if each.passed and each is not entry)
    is_recent = max(each.created_at for each in kept) - entry.created_at < MONTH
    return entry.passed and is_recent and bool(entry.trash_ids.difference(*others))


def _size(entries: list[BackupRecord]) -> int:
    return sum(each.bytes for each in entries)
