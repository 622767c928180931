from calendar import monthrange
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

from django.db import models
from django.urls import reverse
from django.utils import timezone
from pydantic import BaseModel, Field

from apps.core import schedules
from apps.core.errors import Refusal


class Unit(StrEnum):
    MINUTES = "minutes"
    HOURS = "hours"
    DAYS = "days"
    WEEKS = "weeks"
    MONTHS = "months"
    YEARS = "years"
    ROWS = "rows"


class KeepRule(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """Which rows a policy keeps: those younger than an age, or the newest so many."""

    amount: int = Field(ge=1, le=10**12)
    unit: Unit

    def __str__(self) -> str:
        amount = f"{self.amount:,} {self.unit.removesuffix('s' * (self.amount == 1))}"
        return (
            f"all but the newest {amount}"
            if self.unit is Unit.ROWS
            else f"rows older than {amount}"
        )

    def cutoff(self, now: datetime) -> datetime:
        """The age's cutoff. Days and longer go by the calendar in the time zone of `now`."""
        try:
            if self.unit in (Unit.MONTHS, Unit.YEARS):
                return _months_before(now, self.amount * (12 if self.unit is Unit.YEARS else 1))
            age = timedelta(**{self.unit.value: self.amount})
            if self.unit in (Unit.MINUTES, Unit.HOURS):
                return (now.astimezone(UTC) - age).astimezone(now.tzinfo)
            return now - age
        except (OverflowError, ValueError):
            raise Refusal(f"There can be no {self}: that is before the year 1.") from None


def _months_before(now: datetime, months: int) -> datetime:
    year, month = divmod(now.year * 12 + now.month - 1 - months, 12)
    return now.replace(year, month + 1, min(now.day, monthrange(year, month + 1)[1]))


class Policy(models.Model):
    """An approved rule for deleting old rows. It is removed and added again, never edited."""

    #: The names that they had when last looked up. See `binding`.
    table = models.CharField(max_length=300)
    column = models.CharField(max_length=300)
    #: `catalog.Table.id` of what was approved. None outside app tables, where the name counts.
    table_id = models.BigIntegerField(null=True, blank=True)
    column_id = models.BigIntegerField(null=True, blank=True)
    #: `catalog.Column.identity`, which finds the column again in a table that `--replace` made.
    column_identity = models.BigIntegerField(null=True, blank=True)
    amount = models.PositiveBigIntegerField()
    unit = models.CharField(max_length=10, choices=[(unit.value, unit.value) for unit in Unit])
    #: Empty for a policy that is only run by hand.
    cron = models.CharField(max_length=200, blank=True)
    timezone = models.CharField(max_length=100)
    #: A run that would delete more than this percentage of the table stops and asks.
    max_share = models.PositiveSmallIntegerField()
    keeps_undo = models.BooleanField()
    #: With no undo: the ids of the tables that the admin was shown. Only theirs is not kept.
    forgettable = models.JSONField(default=list)
    request = models.OneToOneField(
        "approvals.Request", models.SET_NULL, null=True, related_name="+"
    )
    approved_by = models.CharField(max_length=150)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
        verbose_name_plural = "policies"

    def __str__(self) -> str:
        return f"Delete {self.rule} from {self.table}"

    def get_absolute_url(self) -> str:
        return reverse("retention:policy", args=[self.pk])

    @property
    def rule(self) -> KeepRule:
        return KeepRule(amount=self.amount, unit=Unit(self.unit))

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def job_key(self) -> str:
        return f"cleanup:{self.pk}"

    @property
    def request_subject(self) -> str:
        """Of the requests to run it above its cap."""
        return f"cleanup-run:{self.pk}"

    def unfinished_run(self) -> "CleanupRun | None":
        """A run that begins ends the one before it, so there is at most one."""
        return self.runs.filter(result__in=UNFINISHED).first()

    def next_runs(self) -> list[datetime]:
        return schedules.next_slots(self.cron, self.zone, timezone.now(), 3) if self.cron else []


class CleanupResult(models.TextChoices):
    WAITING = "waiting"
    #: Set under the policy's lock. If that is free, the run was interrupted.
    RUNNING = "running"
    DELETED = "deleted"
    NOTHING = "nothing to do"
    HELD = "held"
    FAILED = "failed"


UNFINISHED = (CleanupResult.WAITING, CleanupResult.RUNNING)


class CleanupRun(models.Model):
    policy = models.ForeignKey(Policy, models.CASCADE, related_name="runs")
    #: The background run that did it. A command does it in place, with none.
    background_run = models.ForeignKey("console.Run", models.SET_NULL, null=True, related_name="+")
    by = models.CharField(max_length=150)
    started_at = models.DateTimeField(auto_now_add=True)
    #: The scheduled time that it was for, unless someone started it.
    slot = models.DateTimeField(null=True, blank=True)
    #: Fixed once, as text that the column's type reads. Rows before it go.
    cutoff = models.CharField(max_length=100, blank=True)
    result = models.CharField(max_length=20, choices=CleanupResult, default=CleanupResult.WAITING)
    message = models.TextField(blank=True)
    #: By table, how many rows went.
    deleted = models.JSONField(default=dict)
    change = models.BigIntegerField(null=True, blank=True, unique=True)
    undone = models.BooleanField(default=False)
    #: If someone agreed to a preview: what is left of its `Forecast`. The run deletes no more.
    limit = models.JSONField(null=True, blank=True)

    #: How many rows are to go, in the process that has counted them.
    expected: int | None = None

    class Meta:
        db_table = "retention_run"
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Run {self.pk} of policy {self.policy_id}"
