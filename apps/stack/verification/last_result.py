"""The result of the last `verify`, whoever ran it. The operator writes it; the Console reads it.

It is a file, so that it can be written while PostgreSQL is down, and is in no backup: a result says
nothing of an installation that is restored elsewhere.
"""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from django.utils import timezone
from pydantic import BaseModel, ValidationError

from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import layout
from apps.stack.verification.checks import Check

#: The Console has it run every hour.
STALE_AFTER = timedelta(hours=2)

logger = logging.getLogger(__name__)


class Result(BaseModel, frozen=True):
    at: datetime
    checks: list[Check]

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if not check.ok]

    @property
    def state(self) -> Literal["failed", "stale", "intact"]:
        if self.failed:
            return "failed"
        return "stale" if timezone.now() - self.at > STALE_AFTER else "intact"


def read(home: Home) -> Result | None:
    try:
        return Result.model_validate_json(file(home).read_bytes())
    except (OSError, ValidationError):
        return None


def save(home: Home, result: Result) -> None:
    """If it cannot be written, as on a full disk, the one before must not stand for it."""
    place = layout.Place(file(home), Account.OPERATOR, Account.CONSOLE, 0o640)
    try:
        layout.write(home, place, result.model_dump_json())
    except OSError as error:
        logger.warning("The result of `verify` could not be kept for the Console: %s", error)
        with suppress(OSError):
            place.path.unlink()


def file(home: Home) -> Path:
    return home.root / "var" / "verification" / "last.json"
