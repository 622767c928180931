"""What the stack asks of the program that keeps its services running."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from apps.core.home import Home

START_SECONDS = 180


@dataclass(frozen=True)
class Process:
    name: str
    #: In supervisord's words: stopped, starting, running, stopping, fatal and so on.
    state: str
    pid: int | None


class Supervisor(ABC):
    def __init__(self, home: Home) -> None:
        self.home = home

    @abstractmethod
    def is_running(self) -> bool: ...

    @abstractmethod
    def processes(self) -> list[Process]:
        """Those that it knows of."""

    @abstractmethod
    def update(self) -> None:
        """Write its files, take up new services, and stop those that changed or went."""

    @abstractmethod
    def start(self, names: Sequence[str]) -> None:
        """Return without waiting for them to answer."""

    @abstractmethod
    def hang_up(self, name: str) -> None:
        """Send SIGHUP to a service's main process."""

    @abstractmethod
    def stop(self) -> None:
        """Return once every service has gone."""

    def retire(self) -> None:
        """Make way for another supervisor."""
        self.stop()

    @abstractmethod
    def log_names(self) -> list[str]: ...

    @abstractmethod
    def tail(self, name: str, lines: int) -> list[str]:
        """The end of a log."""

    @abstractmethod
    def follow(self, names: Sequence[str], lines: int) -> None:
        """Print the logs as they grow, across rotations, until interrupted."""
