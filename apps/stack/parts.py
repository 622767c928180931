"""How an app above the stack adds to it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from apps.core.home import Home
from apps.core.hooks import Hook
from apps.core.surfaces import Account
from apps.stack import layout
from apps.stack.checks import AccessAttempt, CheckResult
from apps.stack.drift import Drift
from apps.stack.layout import ManagedPath
from apps.stack.services import SERVICES, Service, worker


@dataclass(frozen=True)
class SafeguardStatus:
    """A line of `bulkhead status`: how something that protects the data stood, and when."""

    name: str
    state: str
    at: datetime | None
    detail: str


class StackPart:
    """All of it runs as the operator, whose settings install no app with models."""

    #: What `verify` calls this part if its checks cannot be run.
    name: str

    def services(self, home: Home) -> Iterable[Service]:
        """What to run just now. `up` and `provision` start what appears and stop what goes."""
        return ()

    def folders(self, home: Home) -> Iterable[ManagedPath]:
        """Parents first."""
        return ()

    def drift(self, home: Home) -> Iterable[Drift]:
        """Other files. It is repaired once the folders exist, and before any service starts."""
        return ()

    def nginx(self, home: Home) -> Mapping[Literal["http", "console", "site"], str]:
        """Configuration for the `http` block, and for the two `server` blocks."""
        return {}

    def attempts(self, home: Home, account: Account) -> Iterable[AccessAttempt]:
        """What `verify` tries as `account`, in either mode."""
        return ()

    def checks(self, home: Home) -> Iterable[CheckResult]:
        return ()

    def safeguards(self, home: Home) -> Iterable[SafeguardStatus]:
        """For `status`, so it must work while nothing runs."""
        return ()


STACK_PARTS = Hook[type[StackPart]]("STACK_PARTS")


def installed() -> list[StackPart]:
    return [part() for part in STACK_PARTS]


def all_services(home: Home) -> list[Service]:
    workers = (worker(f"worker-{number}") for number in range(2, home.config.workers + 1))
    return [*SERVICES, *workers, *(each for part in installed() for each in part.services(home))]


def folder_drift(home: Home) -> Iterator[Drift]:
    added = [folder for part in installed() for folder in part.folders(home)]
    return layout.folder_drift(home, added)
