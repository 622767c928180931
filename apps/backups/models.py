from datetime import datetime, timedelta

from django.db import models

#: The key of the scheduled job. The keys of checks and restores begin with it.
JOB = "backup"
#: The default schedule leaves a new installation this long to itself.
FIRST_DELAY = timedelta(hours=1)


class Schedule(models.Model):
    """When backups are made. There is one row, which a migration makes, or none if they are off."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    words = models.CharField(max_length=200)
    cron = models.CharField(max_length=200)
    #: Empty for the default.
    by = models.CharField(max_length=150)
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_backup_schedule")]

    def __str__(self) -> str:
        return self.words

    @property
    def starts_at(self) -> datetime:
        return self.changed_at if self.by else self.changed_at + FIRST_DELAY
