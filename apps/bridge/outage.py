"""The rest of the Console works while the bridge or site_db is down."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import InterfaceError, OperationalError

from apps.core import hints
from apps.core.errors import Refusal

_DOWN = (InterfaceError, OperationalError)


def ignored() -> suppress:
    return suppress(*_DOWN)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except _DOWN as error:
        raise Refusal(
            "One of the site's databases, site_db or console_site_db, does not answer. "
            f"See {hints.command('logs', 'postgres')}, then try again."
        ) from error
