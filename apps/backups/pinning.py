"""Keeping a backup for good."""

from pathlib import Path

from apps.backups import activity, ledger
from apps.backups.ledger import Entry
from apps.core.home import Home


def pin(home: Home, name: Path, *, pinned: bool) -> Entry:
    """One that is no longer pinned may go when the next backup is made."""
    with activity.turn(home):
        entry = ledger.find(home, name)
        entry.pinned = pinned
        ledger.put(home, entry)
    return entry
