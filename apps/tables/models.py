"""App tables have no models: they are reached with SQL, under the narrow roles."""

import uuid
from pathlib import Path

from django.conf import settings
from django.db import models
from django.urls import reverse

from apps.core.surfaces import Account


class Upload(models.Model):
    """A file that staff have sent, waiting for them to check its preview and import it."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.CharField(max_length=255)
    by = models.CharField(max_length=150)
    created_at = models.DateTimeField(auto_now_add=True)
    #: An `importing.ImportOptions` for each table that it is to go into.
    orders = models.JSONField()
    #: An `importing.preview.ImportPreview` of those orders, once there is one.
    preview = models.JSONField(null=True)
    #: Rises whenever work on it begins, so that a page from before cannot act.
    revision = models.PositiveIntegerField(default=0)
    #: The latest preview or load.
    work = models.ForeignKey("console.Run", models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("tables:preview", args=[self.pk])

    @property
    def path(self) -> Path:
        folder: Path = settings.HOME.state(Account.CONSOLE)
        return folder / "uploads" / str(self.pk)


class Safeguard(models.Model):
    """The one row of apps.tables.safeguard. Without it, the safeguard is on."""

    is_on = models.BooleanField(default=True)
    #: A `pg_snapshot`. The changes that are visible in it have been looked at.
    snapshot = models.TextField(blank=True)
    looked_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"The safeguard is {'on' if self.is_on else 'off'}"


class Attachment(models.Model):
    """See apps.tables.attachments."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.CharField(max_length=255)
    content = models.BinaryField()
    #: When a cell was last found to hold it.
    used_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class MovedRows(models.Model):
    """See apps.tables.rows.places."""

    #: The number of the table's file. A table that is rewritten gets another.
    file = models.BigIntegerField(primary_key=True)
    #: By where a row lies, where it lay before it was first edited.
    origins = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"Rows that have moved in file {self.file}"
