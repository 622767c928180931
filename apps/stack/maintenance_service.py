"""The maintenance service. It runs as the operator, and only the Console can reach its socket."""

import logging.config
import pkgutil
import threading
from collections.abc import Callable

from django.conf import settings

from apps.core.home import Home
from apps.stack import maintenance, watchdog


def find(name: str) -> Callable[..., object] | None:
    """A procedure's code is loaded when it is first called."""
    return pkgutil.resolve_name(name) if name in maintenance.PROCEDURES.paths else None


def main() -> None:
    # No procedure uses a model, and `django.setup` would load a fifth more for nothing.
    logging.config.dictConfig(settings.LOGGING)
    home = Home.current()
    threading.Thread(target=watchdog.watch, args=[home], name="watchdog", daemon=True).start()
    maintenance.ENDPOINT.server(home, find).serve_forever()


if __name__ == "__main__":
    main()
