"""A daily cap on spending, and the notices that it gives. It never stops a request."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo

from apps.core.errors import Refusal
from apps.harness.files import state
from apps.harness.usage import report
from apps.harness.usage.tables import money

WARNING_SHARE = 0.8
#: The levels that give a notice, and where budget.json keeps the day of the last one.
NOTICE_KEYS = {"warning": "warnedOn", "critical": "criticalOn"}


@dataclass(frozen=True)
class BudgetStatus:
    date: str
    cap: float | None
    spent: float
    unpriced: int  #: Today's records whose cost is unknown, and so not in `spent`.
    level: str  #: `off`, `ok`, `warning` or `critical`.

    @property
    def message(self) -> str:
        spent = f"{'at least ' if self.unpriced else ''}{money(self.spent)}"
        unknown = (
            f" {self.unpriced} of today's records have no known price." if self.unpriced else ""
        )
        if self.cap is None:
            return f"pi has spent {spent} today, and has no daily budget.{unknown}"
        opening = {"warning": "Budget warning: ", "critical": "Budget reached: "}.get(
            self.level, ""
        )
        share = int(round(self.spent / self.cap * 100, 6))
        return f"{opening}pi has spent {spent} of {money(self.cap)} today ({share}%).{unknown}"


def dollars(text: str) -> float:
    """A comma is refused, since 1,500 is a different amount in Madrid and in Boston."""
    if not re.fullmatch(r"\$?(\d{1,9}(\.\d{0,6})?|\.\d{1,6})", text.strip(), re.ASCII):
        raise Refusal(f"{text} is not an amount of dollars. Write it like 5 or 2.50.")
    if not (amount := float(text.strip().removeprefix("$"))):
        raise Refusal("A budget must be above 0. `bulkhead pi budget off` ends it.")
    return amount


def set_cap(amount: float | None) -> None:
    with state.editing("budget.json") as saved:
        if saved.get("dailyMaxUsd") != amount:
            # A new cap has new thresholds, which have not been announced.
            for key in ("dailyMaxUsd", *NOTICE_KEYS.values()):
                saved.pop(key, None)
            saved.update({"dailyMaxUsd": amount} if amount else {})


def status(zone: tzinfo | None = None) -> BudgetStatus:
    today = datetime.now(zone).date()
    totals = report.report(zone=zone, since=today, until=today)["totals"]
    limit, spent = cap(), totals["cost"] or 0.0
    level = "off" if limit is None else "ok"
    if limit and spent >= round(limit * WARNING_SHARE, 9):
        level = "critical" if spent >= limit else "warning"
    return BudgetStatus(today.isoformat(), limit, spent, totals["unpriced"], level)


def take_notice(zone: tzinfo | None = None) -> BudgetStatus | None:
    """The notice that is due. It is given once for each level and day."""
    if cap() is None or (now := status(zone)).level not in NOTICE_KEYS:
        return None
    with state.editing("budget.json") as saved:
        if now.date in (saved.get(NOTICE_KEYS[now.level]), saved.get(NOTICE_KEYS["critical"])):
            return None
        saved[NOTICE_KEYS[now.level]] = now.date
    return now


def cap() -> float | None:
    amount = state.read("budget.json").get("dailyMaxUsd", 0)
    return amount if amount > 0 else None
