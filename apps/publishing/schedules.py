"""The schedule of a page or a job, as someone typed it."""

from apps.core import schedule_words, schedules
from apps.core.errors import Refusal

LONGEST = 100


def as_cron(schedule: str) -> str:
    """It may be in words. Cron is tried first, as sentences take only its commoner forms."""
    cron = " ".join(schedule.split())
    try:
        schedules.validate(cron)
    except Refusal:
        cron = schedule_words.parse(cron)
    if len(cron) > LONGEST:
        raise Refusal(f"A schedule has at most {LONGEST} characters. Use ranges and steps.")
    return cron
