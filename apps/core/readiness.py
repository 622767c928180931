"""How a service with no socket of its own tells `bulkhead up` that it is at work."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from apps.core.files import write_atomically
from apps.core.surfaces import Account

if TYPE_CHECKING:
    from apps.core.home import Home  # Beat does without the configuration and its libraries.


def note(home: "Home", service: str) -> Path:
    return home.state(Account.CONSOLE) / f"{service}.ready"


def announce(path: Path) -> None:
    write_atomically(path, str(os.getpgid(0)), mode=0o600)


def has_announced(home: "Home", service: str, pid: int) -> bool:
    """Whether this very run of the service has announced itself, and not an earlier one."""
    path = note(home, service)
    return path.is_file() and path.read_text() == str(pid)
