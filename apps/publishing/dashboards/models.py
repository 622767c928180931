from typing import ClassVar

from django.db import models
from django.db.models.functions import Now
from django.urls import reverse

from apps.core.actors import Actor
from apps.site.slugs import MAX_LENGTH


class DashboardManager(models.Manager["Dashboard"]):
    def newest(self) -> models.QuerySet["Dashboard"]:
        """The last version of each, deleted ones included."""
        return self.order_by("slug", "-number").distinct("slug")


class Dashboard(models.Model):
    """One version of a dashboard. A save adds another, so each can be taken back."""

    slug = models.CharField(max_length=MAX_LENGTH)
    number = models.PositiveIntegerField()
    title = models.TextField()
    #: Empty in the version that deletes it.
    text = models.TextField(blank=True)
    is_deleted = models.BooleanField(default=False)
    #: Those that its reports and filters name.
    apps = models.JSONField(default=list)
    by = models.CharField(max_length=150)
    at = models.DateTimeField(db_default=Now())

    objects: ClassVar[DashboardManager] = DashboardManager()

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["slug", "number"], name="dashboard_number")]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("dashboards:show", args=[self.slug])

    def is_for(self, reader: Actor) -> bool:
        """Words that name no app may be about any."""
        return self.by == reader.name or reader.has_apps(self.apps or None)
