"""Reading the services' logs, which supervisor writes and rotates."""

import subprocess
from collections import deque
from collections.abc import Sequence

from apps.core.errors import NotFound
from apps.core.home import Home
from apps.stack import services


def select(home: Home, service: str | None) -> Sequence[str]:
    names = [*(each.name for each in services.of(home)), "supervisor"]
    if service is not None and service not in names:
        raise NotFound(f"There is no service {service!r}. Choose from {', '.join(names)}.")
    return [service] if service else names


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
