"""What the Console knows of the backups. Only the maintenance service can look at their files."""

from django.conf import settings

from apps.backups import ledger
from apps.backups.errands import ChecksumTest
from apps.backups.ledger import FileState, Listed
from apps.core.errors import Refusal
from apps.stack import maintenance

LOOK_SECONDS = 5
CHECKSUM_SECONDS = 3600


def backups() -> list[Listed]:
    """The newest first. If the service does not answer, the state of their files is unknown."""
    if not (known := ledger.entries(settings.HOME)):
        return []
    try:
        reply = maintenance.ask(settings.HOME, "list-backups", seconds=LOOK_SECONDS)
    except Refusal:
        return [Listed(**dict(each), file=FileState.UNKNOWN) for each in known]
    return [Listed.model_validate(each) for each in reply]


def held_trash(wanted: set[int]) -> set[int]:
    """Those of these trash entries that are in a backup which passed its check and is undamaged."""
    held: set[int] = set()
    for backup in ledger.entries(settings.HOME):
        if backup.passed and (found := wanted & backup.trash_ids - held):
            test = ChecksumTest(backup=backup.number)
            if maintenance.ask(settings.HOME, "test-checksum", test, seconds=CHECKSUM_SECONDS):
                held |= found
    return held
