"""`pi usage` and `pi budget`."""

import json
import os
from dataclasses import asdict
from datetime import date, datetime, tzinfo
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from apps.core import zones
from apps.core.errors import Refusal
from apps.core.terminal import warn
from apps.harness.commands.base import Invocation, command, remind_of_extension
from apps.harness.usage import budget, report, tables

app = Typer()

MAX_PROCESSES = 4
View = StrEnum("View", list(tables.VIEWS))  # type: ignore[misc]
Zone = Annotated[str | None, Option("--timezone", help="Whose days, if not this machine's.")]
Day = Annotated[datetime | None, Option(formats=["%Y-%m-%d"], help="Inclusive.")]


@command(app, "usage", "usage --by model --since 2026-01-01 --timezone Europe/Madrid")
def usage(
    run: Invocation,
    by: Annotated[list[View] | None, Option(help="Show only this table, in full.")] = None,
    since: Day = None,
    until: Day = None,
    zone: Zone = None,
    sessions: Annotated[
        list[Path] | None, Option(exists=True, resolve_path=True, help="Read these logs instead.")
    ] = None,
) -> None:
    """Report tokens and cost by day, model, project and session."""
    if since and until and since > until:
        raise Refusal("--since is after --until. Swap them.")
    document = report.report(
        zone=_zone(zone),
        since=_date(since),
        until=_date(until),
        folders=sessions,
        processes=min(os.cpu_count() or 1, MAX_PROCESSES),
    )
    if run.as_json:
        print(json.dumps(document))  # Plain already, and too large to walk again for nothing.
    else:
        tables.draw(document, [view.value for view in by or ()])
    for line in tables.caveats(document):
        warn(line)


@command(app, "budget", "budget 5")
def daily_budget(
    run: Invocation,
    words: Annotated[list[str] | None, Argument(metavar="[DOLLARS|off|check]")] = None,
    zone: Zone = None,
) -> None:
    """Show today's spending against the daily cap, or set the cap.

    `check` prints the notice that is due, once for each level and day, and otherwise nothing.
    """
    days = _zone(zone)
    match words or []:
        case ["check"]:
            notice = budget.take_notice(zone=days)
            if notice or run.as_json:
                run.show(
                    {"notice": notice and _described(notice)}, notice.message if notice else ""
                )
            return
        case ["off"]:
            budget.set_cap(None)
        case [] | ["status"]:
            pass
        case [amount] | ["set", amount]:
            budget.set_cap(budget.dollars(amount))
            remind_of_extension()
        case _:
            raise Refusal("Give one amount, `off` or `check`, as in `bulkhead pi budget 5`.")
    standing = budget.status(days)
    run.show(_described(standing), standing.message)


def _described(standing: budget.BudgetStatus) -> dict[str, object]:
    return asdict(standing) | {"message": standing.message}


def _zone(name: str | None) -> tzinfo | None:
    return None if name is None else zones.named(name)


def _date(moment: datetime | None) -> date | None:
    return moment.date() if moment else None
