"""The agent's spending, budget and provider health as plain JSON values, for another process."""

from dataclasses import asdict
from datetime import datetime, timedelta, tzinfo
from typing import Any

from apps.harness import health
from apps.harness.usage import budget, report

PROBES = 200


def figures(days: int = 30, zone: tzinfo | None = None) -> dict[str, Any]:
    """The last `days` of the pi that `home` points at. It uses up no notice of pi's own.

    A notice is returned for as long as it holds, so a reply that gets lost loses nothing. Its
    `key` is the same for one level, cap and day: the receiver delivers each key once.
    """
    since = datetime.now(zone).date() - timedelta(days=days - 1)
    usage, standing = report.report(zone=zone, since=since), budget.status(zone)
    readings = health.history()
    return {
        "usage": {key: usage[key] for key in ("totals", "days", "models", "warnings")},
        "budget": asdict(standing),
        "notices": _notices(standing),
        "providers": [asdict(provider) for provider in health.by_provider(readings)],
        "probes": [asdict(reading) for reading in readings[-PROBES:]],
    }


def _notices(standing: budget.BudgetStatus) -> list[dict[str, str]]:
    if standing.level not in budget.NOTICE_KEYS:
        return []
    key = f"{standing.date}/{standing.level}/{standing.cap}"
    return [{"key": key, "level": standing.level, "message": standing.message}]
