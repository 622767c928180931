"""The engines are imported late, to keep their libraries out of an idle worker."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from django.db import InterfaceError, OperationalError

from apps.analytics.models import Choice, EngineName, Flow, Follower, Rollup, StaleDay
from apps.bridge.models import VisitSignal
from apps.console.jobs import ScheduledJob
from apps.console.models import Run
from apps.core import channels
from apps.core.actors import SCHEDULER
from apps.core.channels import Channel
from apps.core.errors import Refusal
from apps.store import notifications


@channels.on(Channel.SIGNALS)
def flow_signals() -> None:
    """The signals wait in the bridge through any outage, which the job below reports."""
    with suppress(OperationalError, InterfaceError):
        if _has_signals_waiting():
            from apps.analytics import engines, signals
            from apps.analytics.clickhouse.connection import ClickHouseDown

            with suppress(engines.Busy, ClickHouseDown):
                signals.flow(wait=False)


def _has_signals_waiting() -> bool:
    return (
        VisitSignal.objects.filter(pk__gt=Flow.current().arrived).exists()
        or StaleDay.objects.exists()
    )


@channels.on(Channel.LABELS, Channel.RISES)
def pass_on_labels() -> None:
    if (chosen := Choice.objects.last()) and chosen.engine == EngineName.CLICKHOUSE:
        from apps.analytics import engines

        with suppress(Refusal):  # The columns stay masked until ClickHouse answers.
            if notes := engines.judge_waiting():
                notifications.notify(
                    "Labels of event tables were raised",
                    "\n".join(notes),
                    headline="Labels were raised",
                )
    if Rollup.objects.exclude(target="").exists():
        from apps.analytics import rollups

        rollups.pass_on_all_labels(by=SCHEDULER)


def analytics() -> Iterator[ScheduledJob]:
    yield ScheduledJob("signals", "Check that signals reach analytics", "*/15 * * * *", _flow)
    for follower in Follower.objects.all():
        title = f"Have {follower.name} follow {follower.source}"
        yield ScheduledJob(f"sync:{follower}", title, "* * * * *", partial(_follow, follower.name))
    for rollup in Rollup.objects.exclude(target=""):
        title = f"Copy the roll-up {rollup.name} into {rollup.target}"
        yield ScheduledJob(f"rollup:{rollup}", title, rollup.cron, partial(_copy, rollup.name))


def _flow(run: Run) -> str:
    from apps.analytics import engines, signals

    try:
        signals.flow(wait=False)
    except engines.Busy:
        return "The signals are being written just now."
    return "Every signal has arrived."


def _follow(name: str, run: Run) -> str:
    from apps.analytics import followers

    return followers.follow(name, by=SCHEDULER).summary


def _copy(name: str, run: Run) -> str:
    from apps.analytics import rollups

    return rollups.copy_rollup(name, by=SCHEDULER).summary
