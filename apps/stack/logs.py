"""Reading the services' logs, which supervisor writes and rotates."""

import subprocess
from collections import deque
from collections.abc import Sequence

from apps.core.errors import NotFound
from apps.core.home import Home
from apps.stack.services import SERVICES

NAMES = (*(service.name for service in SERVICES), "supervisor")


def select(service: str | None) -> Sequence[str]:
    if service is not None and service not in NAMES:
        raise NotFound(f"There is no service {service!r}. Choose from {', '.join(NAMES)}.")
    return [service] if service else NAMES


def tail(home: Home, name: str, lines: int) -> list[str]:
    path = home.logs / f"{name}.log"
    if not path.exists():
        return []
    with path.open(errors="replace") as file:
        return [line.rstrip("\n") for line in deque(file, lines)]


def follow(home: Home, names: Sequence[str], lines: int) -> None:
    """Print the logs as they grow, across rotations, until interrupted."""
    files = [f"{name}.log" for name in names]
    subprocess.run(["tail", "-F", f"--lines={lines}", *files], cwd=home.logs, check=False)
