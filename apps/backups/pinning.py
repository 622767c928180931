"""Keeping a backup beyond the last ten."""

from pathlib import Path

from apps.backups import activity, ledger
from apps.backups.ledger import Entry
from apps.core.home import Home


def pin(home: Home, name: Path, *, pinned: bool) -> Entry:
    """One that is no longer pinned goes when the next backup is made, if it is not in the ten."""
    with activity.turn(home):
        entry = ledger.find(home, name)
        entry.pinned = pinned
        ledger.put(home, entry)
    return entry
