from datetime import datetime
from zoneinfo import ZoneInfo

from django.db import models
from django.urls import reverse
from django.utils import timezone

from apps.core import schedules


class Sync(models.Model):
    """An approved import from a connector, with a schedule. `SyncSettings` explains the fields."""

    connector = models.CharField(max_length=200)
    path = models.TextField()
    paging = models.JSONField(default=dict)
    #: The name that it had when last looked up.
    table = models.CharField(max_length=300)
    key = models.JSONField()
    reading = models.JSONField(default=dict)
    add_columns = models.BooleanField()
    widen = models.BooleanField()
    delete_missing = models.BooleanField()
    schedule = models.CharField(max_length=200)
    cron = models.CharField(max_length=200)
    timezone = models.CharField(max_length=100)

    #: A `SyncBinding`: which API, table and columns those names stood for.
    binding = models.JSONField()
    #: Counts the saves, so that none overwrites another that its author has not seen.
    version = models.PositiveIntegerField(default=1)
    request = models.OneToOneField(
        "approvals.Request", models.SET_NULL, null=True, related_name="+"
    )
    approved_by = models.CharField(max_length=150)
    saved_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"Sync {self.table} from {self.connector}"

    def get_absolute_url(self) -> str:
        return reverse("connectors:sync", args=[self.pk])

    @property
    def job_key(self) -> str:
        return f"sync:{self.pk}"

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def next_runs(self) -> list[datetime]:
        return schedules.next_slots(self.cron, self.zone, timezone.now(), 3)


class SyncRunResult(models.TextChoices):
    DONE = "done"
    UNCHANGED = "unchanged"
    #: It would have deleted most of the table.
    HELD = "held"
    FAILED = "failed"


class SyncRun(models.Model):
    sync = models.ForeignKey(Sync, models.CASCADE, related_name="runs")
    #: The background run that did it. A command does it in place, with none.
    background_run = models.ForeignKey("console.Run", models.SET_NULL, null=True, related_name="+")
    by = models.CharField(max_length=150)
    started_at = models.DateTimeField(default=timezone.now)
    result = models.CharField(max_length=10, choices=SyncRunResult)
    added = models.PositiveBigIntegerField(default=0)
    changed = models.PositiveBigIntegerField(default=0)
    deleted = models.PositiveBigIntegerField(default=0)
    #: The table's rows that the reply lacked. It is not counted if nothing changed.
    missing = models.PositiveBigIntegerField(null=True, blank=True)
    change = models.BigIntegerField(null=True, blank=True, unique=True)
    #: Anyone may read this.
    message = models.TextField()
    #: The import's notes or its refusal, which may quote values. See `syncs.StoredHints`.
    details = models.TextField(blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Run {self.pk} of sync {self.sync_id}"

    @property
    def is_success(self) -> bool:
        return self.result in (SyncRunResult.DONE, SyncRunResult.UNCHANGED)
