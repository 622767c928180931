from dataclasses import replace

from django.db import models
from django.utils import timezone

from apps.console.models import Staff
from apps.core.actors import OPERATOR, Actor, Clearance, StaffRole

MAX_TITLE_LENGTH = 100


class SpreadsheetAddress(models.Model):
    """It opens either a table or a query."""

    title = models.CharField(max_length=MAX_TITLE_LENGTH)
    table = models.TextField(blank=True)
    query = models.TextField(blank=True)
    #: Those that it had when it was made. It never gives another.
    columns = models.JSONField(default=list)
    shows_confidential = models.BooleanField(default=False)
    #: If so, the identities of the tables' columns that it could read when it was made.
    sources = models.JSONField(default=list)
    #: None is the operator.
    maker = models.ForeignKey(Staff, models.PROTECT, null=True, blank=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)
    #: How often it was fetched in the minute of its last use.
    recent_uses = models.PositiveIntegerField(default=0)
    #: Why its last fetch failed. It quotes no value.
    fault = models.TextField(blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.title

    @property
    def maker_name(self) -> str:
        return self.maker.username if self.maker else OPERATOR.name

    @property
    def state(self) -> str:
        if self.revoked_at or (self.maker and not self.maker.is_active):
            return "revoked"
        return "expired" if self.expires_at <= timezone.now() else "active"

    @property
    def actor(self) -> Actor:
        """A reader with no more than its maker sees now, and never a restricted column."""
        maker = self.maker.actor if self.maker else OPERATOR
        is_shown = self.shows_confidential and maker.clearance.reaches(Clearance.CONFIDENTIAL)
        unmasked = Clearance.CONFIDENTIAL if is_shown else Clearance.INTERNAL
        return replace(maker, rank=StaffRole.VIEWER, unmasked=unmasked, is_read_only=True)
