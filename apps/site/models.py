import secrets
import uuid

from django.conf import settings
from django.db import models

from apps.site import slugs

NAME_LENGTH = 80


class SiteMode(models.TextChoices):
    OFF = "off", "Off"
    LINK = "link", "Share link only"
    OPEN = "open", "Open"


def new_share_key() -> str:
    return secrets.token_hex(16)


class Site(models.Model):
    """The site as a whole. There is one row, from the first change on."""

    id = models.SmallIntegerField(primary_key=True, default=1)
    name = models.CharField(max_length=NAME_LENGTH, default="Reports")
    mode = models.CharField(max_length=10, choices=SiteMode, default=SiteMode.OPEN)
    share_key = models.CharField(max_length=32, default=new_share_key)
    #: New with every change to the site or a page. What was rendered under it stays right.
    edition = models.UUIDField(default=uuid.uuid4)
    mode_changed_by = models.CharField(max_length=150, blank=True)
    mode_changed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(name="site_is_one_row", condition=models.Q(id=1)),
            models.CheckConstraint(name="site_mode", condition=models.Q(mode__in=SiteMode.values)),
        ]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def current(cls) -> "Site":
        return cls.objects.first() or cls()

    @property
    def root(self) -> str:
        """The path that every page's own path starts with."""
        return f"/~{self.share_key}/" if self.mode == SiteMode.LINK else "/"

    @property
    def url(self) -> str:
        return f"{settings.SITE_URL}{self.root}"


class LivePage(models.Model):
    """A live page. Its fields are those of `PageCopy`."""

    slug = models.CharField(primary_key=True, max_length=slugs.MAX_LENGTH)
    title = models.TextField()
    description = models.TextField(blank=True)
    body = models.TextField()
    comments = models.BooleanField()
    navigation = models.JSONField(default=list)
    published_at = models.DateTimeField()

    class Meta:
        db_table = "site_page"

    def __str__(self) -> str:
        return self.slug


class PageFile(models.Model):
    page = models.ForeignKey(LivePage, models.CASCADE, related_name="downloads", db_index=False)
    name = models.CharField(max_length=100)
    content = models.TextField()

    class Meta:
        db_table = "site_download"
        constraints = [models.UniqueConstraint(name="site_download_name", fields=["page", "name"])]

    def __str__(self) -> str:
        return f"{self.page_id}/{self.name}"


class SlugVersion(models.Model):
    """The last change to a slug. It outlives the page, so a late copy cannot bring that back."""

    slug = models.CharField(primary_key=True, max_length=slugs.MAX_LENGTH)
    number = models.BigIntegerField()

    class Meta:
        db_table = "site_version"

    def __str__(self) -> str:
        return f"{self.slug} at {self.number}"
