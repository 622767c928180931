from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone


class Destination(models.Model):
    """Gets notices, or one table's changes. Its address is in the secret store."""

    class Kind(models.TextChoices):
        SLACK = "slack", "Slack"
        TEAMS = "teams", "Microsoft Teams"
        NTFY = "ntfy", "ntfy"
        WEBHOOK = "webhook", "Webhook"
        EMAIL = "email", "E-mail"

    name = models.CharField(max_length=63, unique=True)
    kind = models.CharField(max_length=10, choices=Kind)
    host = models.CharField(max_length=300)
    #: What its form shows again. None of it is secret.
    options = models.JSONField(default=dict)
    #: APP.NAME, for a webhook that follows a table, and the id of the latest table of that name.
    table = models.CharField(max_length=300, blank=True)
    table_id = models.BigIntegerField(null=True, blank=True)
    created_by = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)

    #: When the table's changes were last queued, and the oldest transaction that was open then.
    looked_at = models.DateTimeField(default=timezone.now)
    oldest_xid = models.BigIntegerField(default=0)
    #: Nothing is tried before this: after a failure, and while a task is sending.
    due_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True, blank=True)
    #: In a row, and the latest one's cause.
    failures = models.PositiveIntegerField(default=0)
    fault = models.TextField(blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["kind"], condition=Q(kind="email"), name="one_mailer")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("notices:show", args=[self.name])

    @property
    def gets(self) -> str:
        if self.kind == self.Kind.EMAIL:
            return "Each person's notices and login links"
        return f"The changes of {self.table}" if self.table else "The admins' notices"

    @property
    def waiting(self) -> "models.QuerySet[QueuedMessage]":
        return self.messages.filter(sent_at=None).order_by("pk")


class QueuedMessage(models.Model):
    """A notice, or a change, whose rows are read only as it is sent."""

    destination = models.ForeignKey(Destination, models.CASCADE, related_name="messages")
    at = models.DateTimeField()
    headline = models.CharField(max_length=200, blank=True)
    link = models.CharField(max_length=2000)
    change = models.BigIntegerField(null=True, blank=True)
    table_id = models.BigIntegerField(null=True, blank=True)
    #: Whether all the rows that the change moved were on record when it was queued.
    is_complete = models.BooleanField(default=True)
    failed_reads = models.PositiveIntegerField(default=0)
    sent_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["destination", "change", "at"], name="queued_once")
        ]
        indexes = [
            models.Index(fields=["destination", "id"], condition=Q(sent_at=None), name="unsent")
        ]

    def __str__(self) -> str:
        return self.headline or f"Change {self.change}"
