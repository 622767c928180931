"""Backups on a schedule: the Console decides when, and the maintenance service makes them."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.backups import errands
from apps.backups.models import Schedule
from apps.console import jobs
from apps.core import schedule_words, schedules
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.stack.maintenance import as_operator

JOB = "backup"
MAX_WORDS_LENGTH = 200
MAX_BACKUP_SECONDS = 12 * 3600


@dataclass(frozen=True)
class Plan:
    words: str | None
    cron: str | None
    timezone: str
    #: Empty if there is no schedule, or its job is switched off.
    next_runs: list[datetime]


def current() -> Plan:
    schedule, zone = Schedule.objects.first(), ZoneInfo(settings.TIME_ZONE)
    if schedule is None:
        return Plan(None, None, zone.key, [])
    count = 3 if jobs.is_on(JOB) else 0
    after = max(timezone.now(), schedule.starts_at)
    next_runs = schedules.next_slots(schedule.cron, zone, after, count)
    return Plan(schedule.words, schedule.cron, zone.key, next_runs)


def last_due(before: datetime) -> datetime | None:
    """The latest time before this at which a backup should have been started."""
    return next((slot for job, slot in jobs.latest_slots(before) if job.key == JOB), None)


def set_to(words: str, *, by: Actor) -> None:
    by.require(StaffRole.ADMIN, "schedule backups")
    if len(words) > MAX_WORDS_LENGTH:
        raise Refusal(f"A schedule may have {MAX_WORDS_LENGTH} characters. Say it more briefly.")
    values = {"words": words.strip(), "cron": schedule_words.parse(words), "by": by.name}
    with transaction.atomic(using=Database.CONSOLE.alias):
        Schedule.objects.update_or_create(id=1, defaults=values)
        jobs.record_switch(JOB, on=True, by=by)


def remove(*, by: Actor) -> None:
    by.require(StaffRole.ADMIN, "stop scheduled backups")
    Schedule.objects.all().delete()


def run() -> str:
    entry = as_operator(errands.back_up_and_check, seconds=MAX_BACKUP_SECONDS)(settings.HOME)
    saved = f"Saved {entry.rows:,} rows to {entry.path.name}, and checked that it restores."
    return f"{saved} It lacks {entry.lacks}." if entry.missing else saved
