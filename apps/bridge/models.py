from django.db import models
from django.db.models.functions import Now

AUTHOR_LENGTH = 80
BODY_LENGTH = 4000
SLUG_LENGTH = 200
HOST_LENGTH = 253


class CommentStatus(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"


class Comment(models.Model):
    """A comment on a page.

    The site's role may insert the first five columns and nothing else, so the others have their
    defaults in PostgreSQL.
    """

    slug = models.CharField("page", max_length=SLUG_LENGTH)
    author = models.CharField(max_length=AUTHOR_LENGTH, blank=True)
    email = models.EmailField("e-mail", blank=True)
    body = models.CharField("comment", max_length=BODY_LENGTH)
    #: A day's hash of the visitor and the comment, so that one that is sent twice is stored once.
    key = models.BigIntegerField(null=True, blank=True, unique=True)

    status = models.CharField(
        max_length=10, choices=CommentStatus, db_default=CommentStatus.PENDING
    )
    created_at = models.DateTimeField("received", db_default=Now())
    #: The member of staff who wrote it. Empty for a visitor's.
    queued_by = models.CharField(max_length=150, blank=True, db_default="")
    decided_by = models.CharField(max_length=150, blank=True, db_default="")
    decided_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        db_table = "bridge_entry"
        indexes = [models.Index(name="bridge_entry_thread", fields=["status", "slug", "id"])]
        constraints = [
            models.CheckConstraint(
                name="bridge_entry_status", condition=models.Q(status__in=CommentStatus.values)
            )
        ]

    def __str__(self) -> str:
        return f"Comment {self.pk} on {self.slug}"


class ApprovedComment(models.Model):
    """A view of the comments, and all that the site's role can read of them."""

    slug = models.CharField(max_length=SLUG_LENGTH)
    author = models.CharField(max_length=AUTHOR_LENGTH)
    body = models.CharField(max_length=BODY_LENGTH)
    created_at = models.DateTimeField()
    by_staff = models.BooleanField()

    class Meta:
        managed = False
        db_table = "bridge_approved_entry"

    def __str__(self) -> str:
        return f"Comment {self.pk} on {self.slug}"


class SignalKind(models.TextChoices):
    VIEW = "view"
    HELPFUL = "helpful"
    UNHELPFUL = "unhelpful"


class VisitSignal(models.Model):
    """One thing that a visitor did. Rows never change.

    Ids rise in the order of commit, so a reader that remembers the last id it saw misses none.
    """

    #: Chosen by the site, so that a batch that is sent twice is stored once.
    key = models.UUIDField(unique=True)
    occurred_at = models.DateTimeField(db_index=True)
    kind = models.CharField(max_length=10, choices=SignalKind)
    slug = models.CharField(max_length=SLUG_LENGTH)
    #: A hash that means nothing outside its day.
    visitor = models.BigIntegerField()
    #: The host that the visitor came from, if it was another site.
    referrer = models.CharField(max_length=HOST_LENGTH, blank=True)

    class Meta:
        db_table = "bridge_signal"
        constraints = [
            models.CheckConstraint(
                name="bridge_signal_kind", condition=models.Q(kind__in=SignalKind.values)
            )
        ]

    def __str__(self) -> str:
        return f"{self.kind} of {self.slug}"
