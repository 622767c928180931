from datetime import timedelta

from django.db import models
from django.utils import timezone

KEPT_FOR = timedelta(days=1)


class IdempotentCall(models.Model):
    """A call that was sent with an `Idempotency-Key`. Without its token it tells nothing."""

    #: Hashes of the key and of the request, both keyed with the token.
    key = models.CharField(max_length=64, primary_key=True)
    fingerprint = models.CharField(max_length=64)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    #: The change that it was about to commit, and the process of PostgreSQL's that had it open.
    change = models.BigIntegerField(null=True, blank=True)
    backend_pid = models.IntegerField(null=True, blank=True)
    sealed_answer = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.key
