from django.db import models


class Schedule(models.Model):
    """When backups are made. There is one row, or none."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    words = models.CharField(max_length=200)
    cron = models.CharField(max_length=200)
    by = models.CharField(max_length=150)
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_backup_schedule")]

    def __str__(self) -> str:
        return self.words
