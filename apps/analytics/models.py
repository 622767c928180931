from django.db import models
from django.db.models.functions import Now


class EngineName(models.TextChoices):
    POSTGRES = "postgresql", "PostgreSQL"
    CLICKHOUSE = "clickhouse", "ClickHouse"


class Choice(models.Model):
    """A change of engine, and why. The latest is in force, and with none PostgreSQL is."""

    engine = models.CharField(max_length=10, choices=EngineName)
    reason = models.TextField()
    by = models.CharField(max_length=150)
    at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return self.get_engine_display()


class StoredSignal(models.Model):
    """The bridge's signals, while PostgreSQL is the engine. Its schema is open to the reader."""

    id = models.BigIntegerField(primary_key=True)
    occurred_at = models.DateTimeField()
    kind = models.TextField()
    slug = models.TextField()
    visitor = models.BigIntegerField()
    referrer = models.TextField()

    class Meta:
        db_table = '"bulkhead_analytics"."signals"'
        indexes = [models.Index(name="signals_occurred_at", fields=["occurred_at"])]

    def __str__(self) -> str:
        return f"{self.kind} of {self.slug}"


class Flow(models.Model):
    """How far the signals have come. There is one row."""

    #: The last id that is known to have arrived. The engine may hold later ones.
    arrived = models.BigIntegerField(default=0)
    #: Cleanup may have deleted ids up to this one, so they are never sent again.
    cleaned_through = models.BigIntegerField(default=0)
    #: Days before this one have lost their signals, so their roll-ups are final.
    final_before = models.DateField(null=True)

    def __str__(self) -> str:
        return f"Signals up to {self.arrived}"

    @classmethod
    def current(cls) -> "Flow":
        return cls.objects.first() or cls(pk=1)


class StaleDay(models.Model):
    """A day that may have signals which its roll-ups lack."""

    day = models.DateField(primary_key=True)

    def __str__(self) -> str:
        return str(self.day)


class TrafficCounts(models.Model):
    day = models.DateField(db_index=True)
    views = models.BigIntegerField(default=0)
    visitors = models.BigIntegerField(default=0)
    helpful = models.BigIntegerField(default=0)
    unhelpful = models.BigIntegerField(default=0)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.views} views on {self.day}"


class SiteDay(TrafficCounts):
    pass


class SiteHour(TrafficCounts):
    hour = models.DateTimeField()


class PageDay(TrafficCounts):
    slug = models.TextField()


class ReferrerDay(TrafficCounts):
    referrer = models.TextField()


class PageReferrerDay(TrafficCounts):
    slug = models.TextField(db_index=True)
    referrer = models.TextField()


class Follower(models.Model):
    """An event table that follows an app table."""

    name = models.CharField(primary_key=True, max_length=63)
    source = models.TextField()
    #: What the source was like when it was last copied.
    mark = models.JSONField(null=True)
    by = models.CharField(max_length=150)

    def __str__(self) -> str:
        return self.name


class Rollup(models.Model):
    name = models.CharField(primary_key=True, max_length=63)
    definition = models.JSONField()
    by = models.CharField(max_length=150)

    #: The app table that it is copied into, if any, and when.
    target = models.TextField(blank=True)
    cron = models.TextField(blank=True)
    #: The labels that the target's columns were last given.
    labels = models.JSONField(default=dict)
    #: The latest day on which the table's oldest event has been seen to lie.
    horizon = models.DateField(null=True)

    def __str__(self) -> str:
        return self.name
