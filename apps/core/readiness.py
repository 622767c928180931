"""How a service with no socket of its own tells `bulkhead up` that it is at work."""

import os
from pathlib import Path

from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.surfaces import Account


def announce(home: Home, service: str) -> None:
    write_atomically(_note(home, service), str(os.getpgid(0)), mode=0o600)


def has_announced(home: Home, service: str, pid: int) -> bool:
    """Whether this very run of the service has announced itself, and not an earlier one."""
    note = _note(home, service)
    return note.is_file() and note.read_text() == str(pid)


def _note(home: Home, service: str) -> Path:
    return home.state(Account.CONSOLE) / f"{service}.ready"
