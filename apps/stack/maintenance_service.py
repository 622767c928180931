"""The maintenance service. It runs as the operator, and only the Console can reach its socket."""

import pkgutil
import threading
from collections.abc import Callable

import django

from apps.core.home import Home
from apps.stack import maintenance, watchdog


def find(name: str) -> Callable[..., object] | None:
    """A procedure's code is loaded when it is first called."""
    return pkgutil.resolve_name(name) if name in maintenance.PROCEDURES.paths else None


def main() -> None:
    django.setup()
    home = Home.current()
    threading.Thread(target=watchdog.watch, args=[home], name="watchdog", daemon=True).start()
    maintenance.ENDPOINT.server(home, find).serve_forever()


if __name__ == "__main__":
    main()
