from collections.abc import Iterator

from apps.console import jobs
from apps.console.models import Run
from apps.core import channels
from apps.core.channels import Channel
from apps.core.text import counted
from apps.tables import (
    attachments,
    erasing,
    labels,
    proposals,
    rises,
    safeguard,
    screening,
    uploads,
)
from apps.tables.connections import platform_rows
from apps.tables.rows import places


@channels.on(Channel.CHANGES)
def adopt_strays() -> None:
    """Guard any table that was made in a way that fires no event trigger, and screen all."""
    platform_rows("SELECT bulkhead.adopt_strays()")
    screening.screen(catch_up=True)


@channels.on(Channel.RISES)
def announce_rises() -> None:
    """Take down what read a column whose label the agent, or plain SQL, has raised."""
    rises.announce()


@channels.on(sweep_minutes=10)
def thin_out_rebuilds() -> None:
    erasing.thin_out_rebuilds()


@channels.on(Channel.CHANGES)
def announce_losses() -> None:
    safeguard.announce()


@channels.on(Channel.CHANGES)
def withdraw_obsolete_requests() -> None:
    """Any client can drop a table, so no action could do this as it drops one."""
    labels.withdraw_obsolete()
    proposals.withdraw_obsolete()


def expiry() -> Iterator[jobs.ScheduledJob]:
    yield jobs.ScheduledJob(
        "expire-undo", "Erase undo records past their grace period", "20 * * * *", _expire
    )
    yield jobs.ScheduledJob(
        "expire-uploads", "Delete uploads and files that no table has", "25 3 * * *", _clear
    )


def _expire(run: Run) -> str:
    proposals.expire()
    expired = erasing.expire()
    return f"Erased {counted(expired, 'change')}." if expired else "Nothing was old enough."


def _clear(run: Run) -> str:
    places.forget_rewritten()
    cleared = uploads.discard_stale() + attachments.delete_unused()
    return f"Deleted {counted(cleared, 'upload')}." if cleared else "Nothing was old enough."
