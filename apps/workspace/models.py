from pathlib import PurePath
from urllib.parse import quote

from django.conf import settings
from django.db import models

from apps.core.errors import NotFound


class Download(models.Model):
    """A file in the workspace's `downloads/` that may be served. The agent writes these rows."""

    path = models.CharField(max_length=1000, unique=True)
    added_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.path

    @property
    def name(self) -> str:
        return PurePath(self.path).name

    @property
    def url(self) -> str:
        """Spelled out, so that a command need not load the Console's pages to print it."""
        return f"{settings.CONSOLE_URL}/downloads/{self.pk}/{quote(self.name)}"


class Approved(models.Model):
    """Code as an admin approved it. Only the Console writes these rows."""

    name = models.CharField(primary_key=True, max_length=60)
    request = models.ForeignKey("approvals.Request", models.PROTECT, "+")
    approved_by = models.CharField(max_length=150)
    approved_at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class Job(Approved):
    script = models.JSONField()
    #: When it was last switched on, or None while it is paused.
    on_since = models.DateTimeField(null=True, blank=True)

    @classmethod
    def named(cls, name: str) -> "Job":
        if found := cls.objects.filter(name=PurePath(name).stem).first():
            return found
        raise NotFound(f"No job {name} has been approved. `bulkhead job list` shows the jobs.")
