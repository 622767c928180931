from django.contrib.postgres.fields import ArrayField
from django.db import models


class Secret(models.Model):
    name = models.TextField(primary_key=True)
    type = models.TextField()
    parameter = models.TextField()
    surfaces = ArrayField(models.TextField())
    connectors = ArrayField(models.TextField())
    #: Which master key `sealed` was made with.
    key_id = models.TextField()
    sealed = models.BinaryField()
    version = models.PositiveIntegerField(default=0)
    set_by = models.TextField()
    set_at = models.DateTimeField()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class StoredConnector(models.Model):
    name = models.TextField(primary_key=True)
    secret = models.ForeignKey(Secret, models.PROTECT, null=True, related_name="users")
    #: The rest of an `api.connectors.Connector`.
    rules = models.JSONField()

    class Meta:
        db_table = "system_connector"
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class AuditRow(models.Model):
    """A link of the audit chain. Only `AuditLog` adds one, and nothing changes one."""

    id = models.BigIntegerField(primary_key=True)
    at = models.DateTimeField(db_index=True)
    event = models.TextField()
    who = models.TextField()
    surface = models.TextField()
    connector = models.TextField()
    method = models.TextField()
    path = models.TextField()
    status = models.IntegerField(null=True)
    duration_ms = models.IntegerField(null=True)
    request_bytes = models.BigIntegerField(null=True)
    reply_bytes = models.BigIntegerField(null=True)
    detail = models.TextField()
    #: With no constraint, so that a log that has lost an entry can still be added to.
    call = models.OneToOneField(
        "self", models.DO_NOTHING, null=True, db_constraint=False, related_name="result"
    )
    previous = models.TextField()
    hash = models.TextField()

    class Meta:
        db_table = "system_entry"
        indexes = [models.Index(fields=["connector", "id"], name="entry_connector")]

    def __str__(self) -> str:
        return f"Entry {self.pk}"
