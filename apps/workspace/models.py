from pathlib import PurePath
from urllib.parse import quote

from django.conf import settings
from django.db import models

from apps.core import hints
from apps.core.actors import StaffRole
from apps.core.errors import NotFound
from apps.tables import masks
from apps.tables.catalog import Label

MAX_PATH_LENGTH = 1000


class Download(models.Model):
    """A file in the workspace's `downloads/` that may be served. The agent writes these rows."""

    path = models.CharField(max_length=MAX_PATH_LENGTH, unique=True)
    added_at = models.DateTimeField(auto_now_add=True)
    added_by = models.CharField(max_length=150, db_default="agent")
    #: The row stays, so that the file keeps its label.
    is_withdrawn = models.BooleanField(db_default=False)
    label = models.CharField(max_length=20, db_default=Label.UNLABELLED.value)
    #: The version of the file that has the label. Any other is unlabelled.
    version = models.CharField(max_length=50, blank=True, db_default="")
    #: Of an export: the `Column.identity` of each column that it may have read.
    sources = models.JSONField(db_default=[])
    #: Part of what a link signs, so that a change of it ends every link.
    salt = models.CharField(max_length=32, blank=True, db_default="")

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.path

    @property
    def name(self) -> str:
        return PurePath(self.path).name

    @property
    def rank(self) -> StaffRole:
        """The lowest that may fetch it."""
        return masks.lowest_rank(Label(self.label))

    @property
    def audience(self) -> str:
        return {StaffRole.VIEWER: "All staff", StaffRole.MEMBER: "Members and admins"}.get(
            self.rank, "Admins"
        )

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
    KEY_PREFIX = "agent:"

    script = models.JSONField()

    @property
    def key(self) -> str:
        """Its name among all the scheduled jobs."""
        return self.KEY_PREFIX + self.name

    @classmethod
    def named(cls, name: str) -> "Job":
        if found := cls.objects.filter(name=PurePath(name).stem).first():
            return found
        raise NotFound(f"No job {name} has been approved. See {hints.command('job list')}.")


class App(Approved):
    title = models.CharField(max_length=80)
    surface = models.CharField(max_length=10)
    #: As JSON text, since jsonb would reorder it and so change its digest.
    release = models.TextField()
    digest = models.CharField(max_length=64)
    #: Why it was stopped, or could not be loaded again. It then waits for a new approval.
    fault = models.TextField(blank=True)

    @classmethod
    def named(cls, name: str) -> "App":
        if found := cls.objects.filter(name=name).first():
            return found
        raise NotFound(f"No app {name} is deployed. See {hints.command('app list')}.")
