from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from django.db import InterfaceError, OperationalError

from apps.analytics import engines, followers, rollups, signals
from apps.analytics.clickhouse.connection import ClickHouseDown
from apps.analytics.models import Follower, Rollup
from apps.console import jobs
from apps.console.models import JobRun
from apps.core import ticks
from apps.core.actors import SCHEDULER
from apps.core.errors import Refusal
from apps.store import notifications


@ticks.every(10)
def flow_signals() -> None:
    """The signals wait in the bridge through any outage, which the job below reports."""
    with suppress(engines.Busy, ClickHouseDown, OperationalError, InterfaceError):
        if signals.is_due():
            signals.flow(wait=False)


@ticks.every(10)
def pass_on_labels() -> None:
    with suppress(Refusal):  # The columns stay masked until ClickHouse answers.
        if notes := engines.judge_waiting():
            notifications.notify("Labels of event tables were raised", "\n".join(notes))
    rollups.pass_on_all_labels(by=SCHEDULER)


def analytics() -> Iterator[jobs.Job]:
    yield jobs.Job("signals", "Check that signals reach analytics", "*/15 * * * *", _flow)
    for follower in Follower.objects.all():
        title = f"Have {follower.name} follow {follower.source}"
        yield jobs.Job(f"sync:{follower}", title, "* * * * *", partial(_follow, follower.name))
    for rollup in Rollup.objects.exclude(target=""):
        title = f"Copy the roll-up {rollup.name} into {rollup.target}"
        yield jobs.Job(f"rollup:{rollup}", title, rollup.cron, partial(_copy, rollup.name))


def _flow(run: JobRun) -> str:
    try:
        signals.flow(wait=False)
    except engines.Busy:
        return "The signals are being written just now."
    return "Every signal has arrived."


def _follow(name: str, run: JobRun) -> str:
    return followers.follow(name, by=SCHEDULER).summary


def _copy(name: str, run: JobRun) -> str:
    return rollups.copy(name, by=SCHEDULER).summary
