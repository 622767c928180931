"""What the Console knows of the backups. Only the maintenance service can look at their files."""

from django.conf import settings

from apps.backups import errands, ledger
from apps.backups.ledger import FileState, Listed
from apps.core.errors import Refusal
from apps.stack.maintenance import as_operator

LOOK_SECONDS = 5
CHECKSUM_SECONDS = 3600


def backups() -> list[Listed]:
    """The newest first. If the service does not answer, the state of their files is unknown."""
    if not (known := ledger.entries(settings.HOME)):
        return []
    try:
        return as_operator(ledger.listing, seconds=LOOK_SECONDS)(settings.HOME)
    except Refusal:
        return [Listed(**dict(each), file=FileState.UNKNOWN) for each in known]


def held_trash(wanted: set[int]) -> set[int]:
    """Those of these trash entries that are in a backup which passed its check and is undamaged."""
    held: set[int] = set()
    for backup in ledger.entries(settings.HOME):
        if backup.passed and (found := wanted & backup.trash_ids - held):
            test = as_operator(errands.is_undamaged, seconds=CHECKSUM_SECONDS)
            if test(settings.HOME, backup.number):
                held |= found
    return held
