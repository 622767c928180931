from typing import ClassVar

from django.db import models
from django.db.models.functions import Now
from django.urls import reverse

from apps.core import hints
from apps.core.errors import NotFound
from apps.site.slugs import MAX_LENGTH


class PublicationManager(models.Manager["Publication"]):
    def named(self, slug: str) -> "Publication":
        slug = slug.strip("/")
        if found := self.filter(slug=slug).first():
            return found
        if folder := self.filter(live_slugs__has_key=slug).first():
            raise NotFound(f"{slug} is a page of the folder {folder}. Name the folder instead.")
        raise NotFound(f"{slug} has never been published. See {hints.command('page list')}.")


class Publication(models.Model):
    """A page, or a folder of pages, that is live or has been."""

    slug = models.CharField(primary_key=True, max_length=MAX_LENGTH)
    title = models.TextField()
    is_folder = models.BooleanField()
    #: The number of its newest revision, and the same again while that is live.
    last = models.PositiveIntegerField(default=0)
    live = models.PositiveIntegerField(null=True, blank=True)
    #: The pages of that revision, in reading order.
    live_slugs = models.JSONField(default=list)
    changed_by = models.CharField(max_length=150)
    changed_at = models.DateTimeField(auto_now=True)
    #: Why a raised label has taken it down, and the way back.
    taken_down = models.TextField(blank=True)

    #: When it is refreshed, as a cron expression.
    schedule = models.CharField(max_length=100, blank=True)
    scheduled_at = models.DateTimeField(null=True, blank=True)

    objects: ClassVar[PublicationManager] = PublicationManager()

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.slug

    def get_absolute_url(self) -> str:
        return reverse("publishing:page", args=[self.slug])

    def save_as_unpublished(self, by: str) -> None:
        self.live, self.live_slugs, self.schedule, self.changed_by = None, [], "", by
        self.save()

    def revision(self, number: int) -> "Revision":
        if found := self.revisions.filter(number=number).first():
            return found
        history = hints.command("page history", self)
        raise NotFound(f"{self} has no revision {number}. See {history}.")


class RevisionCause(models.TextChoices):
    APPROVAL = "approval", "Approved"
    REFRESH = "refresh", "Refreshed"
    ROLLBACK = "rollback", "Rolled back"


class RevisionManager(models.Manager["Revision"]):
    def get_queryset(self) -> models.QuerySet["Revision"]:
        return super().get_queryset().defer("rendition")


class Revision(models.Model):
    """What went live, once. It never changes."""

    publication = models.ForeignKey(Publication, models.CASCADE, "revisions", db_index=False)
    number = models.PositiveIntegerField()
    rendition = models.JSONField()
    sha256 = models.CharField(max_length=64)
    cause = models.CharField(max_length=10, choices=RevisionCause)
    #: None for a refresh that went live by itself.
    request = models.ForeignKey("approvals.Request", models.PROTECT, "+", null=True, blank=True)
    by = models.CharField(max_length=150)
    at = models.DateTimeField(db_default=Now())

    objects: ClassVar[RevisionManager] = RevisionManager()

    class Meta:
        ordering = ["-number"]
        constraints = [
            models.UniqueConstraint(fields=["publication", "number"], name="revision_number")
        ]

    def __str__(self) -> str:
        return f"revision {self.number} of {self.publication_id}"


class Delivery(models.Model):
    """A row of the outbox: a change that site_db may not have yet. Its id is its version."""

    publication = models.ForeignKey(Publication, models.CASCADE, "deliveries")
    #: What to put on the site, and which slugs to take off it.
    revision = models.ForeignKey(Revision, models.PROTECT, "deliveries", null=True, blank=True)
    removed = models.JSONField(default=list)
    queued_at = models.DateTimeField(db_default=Now())
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{'Publish' if self.revision_id else 'Unpublish'} {self.publication_id}"


class Draft(models.Model):
    """What someone has saved in the Console's editor."""

    slug = models.CharField(primary_key=True, max_length=MAX_LENGTH)
    title = models.TextField()
    text = models.TextField()
    edited_by = models.CharField(max_length=150)
    edited_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-edited_at"]

    def __str__(self) -> str:
        return self.slug

    def get_absolute_url(self) -> str:
        return reverse("publishing:edit", args=[self.slug])
