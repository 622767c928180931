"""What `verify` tries and reports, and its last report, which the operator saves for the Console.

That is a file, so that it can be written while PostgreSQL is down, and is in no backup: a report
says nothing of an installation that is restored elsewhere.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

from django.utils import timezone
from psycopg.conninfo import make_conninfo
from pydantic import BaseModel, ValidationError

from apps.core.home import PG_PORT, Home
from apps.core.surfaces import Account, Mode
from apps.stack import layout
from apps.stack.drift import Drift

MAX_PROBLEMS = 10
#: The Console has it run every hour.
STALE_AFTER = timedelta(hours=2)

logger = logging.getLogger(__name__)


class AccessResult(BaseModel, frozen=True):
    """Whether one surface could open a database, or the workspace."""

    surface: str
    place: str
    should_open: bool
    #: None if the attempt proved nothing.
    opened: bool | None


class CheckResult(BaseModel, frozen=True):
    name: str
    ok: bool
    detail: str
    doors: list[AccessResult] = []

    @classmethod
    def of(cls, name: str, problems: Iterable[str], when_fine: str) -> Self:
        found = list(problems)
        if len(found) > MAX_PROBLEMS:
            found[MAX_PROBLEMS:] = [f"And {len(found) - MAX_PROBLEMS} more."]
        return cls(name=name, ok=not found, detail=" ".join(found) or when_fine)

    @classmethod
    def of_drift(cls, name: str, drift: Iterable[Drift], when_fine: str) -> Self:
        return cls.of(name, (difference.problem for difference in drift), when_fine)


class VerifyReport(BaseModel, frozen=True):
    ok: bool
    mode: Mode
    checks: list[CheckResult]


@dataclass(frozen=True)
class AccessAttempt:
    topic: str
    #: Finishes the sentence "bulkhead_site can …".
    action: str
    allowed: bool
    probe: tuple[str, ...]
    #: Set if the Console's picture of the installation shows the outcome.
    place: str = ""


def on_path(account: Account, verb: str, path: Path, *allowed: Account) -> AccessAttempt:
    """`verb` is read, enter or write."""
    return AccessAttempt("files", f"{verb} {path}", account in allowed, (verb, str(path)))


def on_socket(home: Home, account: Account, name: str, *allowed: Account) -> AccessAttempt:
    probe = ("connect", str(home.socket(name)))
    return AccessAttempt("sockets", f"connect to the {name} socket", account in allowed, probe)


def sql_probe(home: Home, role: str, database: str, statement: str = "SELECT") -> tuple[str, ...]:
    address = make_conninfo(host=str(home.socket_dir), port=PG_PORT, user=role, dbname=database)
    return "run_sql", address, statement


class SavedReport(BaseModel, frozen=True):
    at: datetime
    checks: list[CheckResult]

    @property
    def failed(self) -> list[CheckResult]:
        return [check for check in self.checks if not check.ok]

    @property
    def state(self) -> Literal["failed", "stale", "intact"]:
        if self.failed:
            return "failed"
        return "stale" if timezone.now() - self.at > STALE_AFTER else "intact"


def last_report(home: Home) -> SavedReport | None:
    try:
        return _parsed_report(report_file(home).read_bytes())
    except (OSError, ValidationError):
        return None


@lru_cache(maxsize=1)
def _parsed_report(content: bytes) -> SavedReport:
    """Every page of the Console asks for it."""
    return SavedReport.model_validate_json(content)


def save_report(home: Home, result: SavedReport) -> None:
    """If it cannot be written, as on a full disk, the one before must not stand for it."""
    place = layout.ManagedPath(report_file(home), Account.OPERATOR, Account.CONSOLE, 0o640)
    try:
        layout.write(home, place, result.model_dump_json())
    except OSError as error:
        logger.warning("The result of `verify` could not be kept for the Console: %s", error)
        with suppress(OSError):
            place.path.unlink()


def report_file(home: Home) -> Path:
    return home.root / "var" / "verification" / "last.json"
