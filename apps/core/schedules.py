"""When a cron expression is due. Celery's own crontab differs from cron, so it is not used."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from apps.core.errors import Refusal


def validate(cron: str) -> None:
    if len(cron.split()) != 5:
        raise Refusal(f"{cron!r} is not a cron expression of five fields, such as '0 3 * * 0'.")
    try:
        ways = [CronSim(cron, datetime.now(UTC), reverse=reverse) for reverse in (False, True)]
    except CronSimError as error:
        raise Refusal(f"{cron!r} is not a cron expression: {error}.") from error
    if not all(next(slots, None) for slots in ways):
        raise Refusal(f"No day in the calendar fits {cron!r}, so it would never run.")


def next_slots(cron: str, zone: ZoneInfo, after: datetime, count: int = 1) -> list[datetime]:
    return list(islice(CronSim(cron, after.astimezone(zone)), count))


def latest_slot(cron: str, zone: ZoneInfo, now: datetime) -> datetime:
    """The last time that `cron` was due, up to and including `now`, in UTC."""
    start = (now.astimezone(UTC).replace(microsecond=0) + timedelta(seconds=1)).astimezone(zone)
    return next(CronSim(cron, start, reverse=True)).astimezone(UTC)
