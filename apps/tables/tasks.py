from collections.abc import Iterator

from django.db import connections

from apps.console import jobs
from apps.console.models import JobRun
from apps.core import ticks
from apps.core.surfaces import Database
from apps.core.text import counted
from apps.tables import erasing, proposals, rises, safeguard, screening, uploads


@ticks.every(15)
def adopt_strays() -> None:
    """Guard any table that was made in a way that fires no event trigger, and screen all."""
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute("SELECT bulkhead.adopt_strays()")
    screening.screen(catch_up=True)


@ticks.every(2)
def announce_rises() -> None:
    """Take down what read a column whose label the agent, or plain SQL, has raised."""
    rises.announce()


@ticks.every(600)
def thin_out_rebuilds() -> None:
    erasing.thin_out_rebuilds()


@ticks.every(5)
def announce_losses() -> None:
    safeguard.announce()


def expiry() -> Iterator[jobs.Job]:
    yield jobs.Job(
        "expire-undo", "Erase undo records past their grace period", "20 * * * *", _expire
    )
    yield jobs.Job("expire-uploads", "Delete uploads that were not imported", "25 3 * * *", _clear)


def _expire(run: JobRun) -> str:
    proposals.expire()
    expired = erasing.expire()
    return f"Erased {counted(expired, 'change')}." if expired else "Nothing was old enough."


def _clear(run: JobRun) -> str:
    cleared = uploads.discard_stale()
    return f"Deleted {counted(cleared, 'upload')}." if cleared else "Nothing was old enough."
