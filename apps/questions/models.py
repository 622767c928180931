from datetime import timedelta

from django.db import models
from django.urls import reverse

from apps.console.models import Staff
from apps.core.actors import Actor

MAX_TITLE_LENGTH = 100
HISTORY_KEPT_FOR = timedelta(days=30)


class Question(models.Model):
    title = models.CharField(max_length=MAX_TITLE_LENGTH)
    query = models.TextField()
    #: By name, those of a report's block, such as `chart`.
    options = models.JSONField(default=dict, blank=True)
    #: By name, the values that it opens with.
    parameters = models.JSONField(default=dict, blank=True)
    #: Those that it names.
    apps = models.JSONField(default=list)
    owner = models.ForeignKey(Staff, models.CASCADE, related_name="+")
    is_shared = models.BooleanField(default=False)
    #: Whose words these are, and a number that rises with each save.
    saved_by = models.CharField(max_length=150)
    revision = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["title", "pk"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("questions:show", args=[self.pk])

    def is_for(self, reader: Actor) -> bool:
        is_open = self.is_shared and reader.has_apps(self.apps or None)
        return is_open or self.owner.username == reader.name


class PastQuery(models.Model):
    """What someone has run on the SQL page. Only they are shown it."""

    person = models.ForeignKey(Staff, models.CASCADE, related_name="+")
    query = models.TextField()
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.query[:100]
